// `fairfeed submit`
#include <random>
#include <set>

#include <fmt/chrono.h>

#include "cli/flag.h"
#include "cli/input.h"
#include "cli/interrupt.h"
#include "cli/output.h"
#include "cli/queue/job_flags.h"
#include "cli/queue/pipeline.h"
#include "client/log_reader.h"
#include "client/upload.h"
#include "job/array.h"
#include "job/codec.h"
#include "slurm/commands.h"
#include "text/dates.h"
#include "text/numbers.h"
#include "text/say.h"
#include "workload/job_file.h"

namespace fairfeed::cli {
namespace {

// So many kinds of need are checked against the workers, after the jobs are stored.
constexpr std::size_t needs_checked = 4;

// A time from now can be read in only one way, so nothing is said of it.
void say_how_it_was_read(const std::string& written, double time) {
  if (!text::looks_like_date(written) && written.find(':') == std::string::npos) return;
  const double wait = time - job::seconds(job::wall_now());
  const std::string local = local_time(time);
  const std::string utc = fmt::format("{:%F %T} UTC", fmt::gmtime(static_cast<std::time_t>(time)));
  const std::string read = fmt::format("fairfeed: --at {} is {}", text::printable(written),
                                       local == utc ? utc : local + " (" + utc + ")");
  if (wait >= 0) return text::say(fmt::format("{}, in {}", read, time_cell(wait)));
  text::say(fmt::format("{}, which was {} ago, so the job does not wait", read, time_cell(-wait)),
            text::Severity::warning);
}

class Submitter {
 public:
  explicit Submitter(const QueueFlags& flags)
      : flags_(flags),
        job_(flags),
        session_(flags, flags.dry_run ? Session::IfAbsent::refuse : Session::IfAbsent::create) {
    if (const std::optional<job::Environment> environment = job_.environment())
      upload_.set_environment(*environment);
  }

  int forecast() {
    const Json reply = session_.post("/v1/forecast", job_.as_given());
    return print_either(flags_, reply, shown(reply.at("text")));
  }

  void add_one() { add(job_.as_given()); }

  void add_array(const job::Array& array) {
    if (array.indexes.size() > 1) check_output("%a");
    Json job = job_.as_given();
    job["batch"] = *batches_.insert(own_batch("array")).first;
    if (array.at_once > 0) job["max_running"] = array.at_once;
    os::Signals signals = watch_signals();
    for (const std::int64_t index : array.indexes) {
      job["env"]["FAIRFEED_ARRAY_INDEX"] = std::to_string(index);
      if (flags_.key) job["key"] = fmt::format("{}/{}", *flags_.key, index);
      if (upload_.is_full()) heed(signals);
      add(job);
    }
    add_hook();
  }

  void add_file(const std::string& path) {
    check_output("%j");
    os::Signals signals = watch_signals();
    Input input{path, &signals};
    file_ = input.name();
    workload::Problems problems;
    Pipeline pipeline{file_, [&](const Pipeline::Row& row) {
                        if (upload_.is_full()) {
                          heed(signals);
                          problems.throw_if_any();
                        }
                        rows_.emplace_back(row.number, row.line);
                        add(row.job);
                      }};
    std::size_t count = 0;
    workload::read_jobs({.name = file_,
                         .read = [&](std::span<char> buffer) { return input.read(buffer); },
                         .is_a_list = flags_.commands.has_value()},
                        problems, [&](const workload::JobRow& row) { pipeline.add(row_from(row, count++)); });
    problems.throw_if_any();
    pipeline.finish();
    add_hook();
  }

  // The ids are in the order of the file's rows.
  int finish() {
    with_lines([&] { upload_.finish(); });
    std::vector<Queue::Id> ids{upload_.ids().begin(), upload_.ids().begin() + count_};
    for (std::size_t sent = 0; sent < rows_.size(); ++sent) ids.at(rows_[sent].first) = upload_.ids()[sent];
    const std::int64_t added =
        std::max<std::int64_t>(upload_.added() - (std::ssize(upload_.ids()) - count_), 0);
    if (flags_.json) {
      Json result{{"ids", ids}, {"added", added}};
      if (!own_batch_.empty()) result["batch"] = own_batch_;
      print(result.dump() + '\n');
    } else if (!flags_.wait) {
      BufferedOutput output;
      for (const std::int64_t id : ids) output.write(std::to_string(id) + '\n');
      output.flush();
    }
    if (added < count_)
      text::say(fmt::format("fairfeed: the queue had {} with the same key already",
                            text::format_count(count_ - added, "job")));
    if (!ids.empty()) remark(added);
    return flags_.wait ? follow(ids) : exit_ok;
  }

 private:
  void check_output(const char* advised) const {
    const std::string output = flags_.output.value_or("%j");
    if (output.find("%j") == std::string::npos && output.find(advised) == std::string::npos &&
        !output.starts_with("/dev/"))
      refuse_flag("--output", output,
                  fmt::format("each job would overwrite the others' output; put {} in the name", advised));
  }

  // Returns --batch, or else makes up a name. With --key it is the same each time.
  const std::string& own_batch(std::string_view kind) {
    if (own_batch_.empty())
      own_batch_ = flags_.batch.value_or(fmt::format(
          "{}-{}", kind,
          flags_.key.value_or(fmt::format("{:06x}", std::random_device{}() >> 8U)).substr(0, 200)));
    return own_batch_;
  }

  // A row's own values win over the flags.
  [[nodiscard]] Pipeline::Row row_from(const workload::JobRow& row, std::size_t number) {
    Pipeline::Row made{job_.with_command(row.command), row.name, "", "", row.where.line, number};
    Json& job = made.job;
    if (flags_.key) job["key"] = fmt::format("{}/{}", *flags_.key, number + 1);
    if (!row.user.empty()) job["user"] = row.user;
    if (!row.batch.empty()) job["batch"] = row.batch;
    if (flags_.on_end)
      job["batch"] = *batches_.insert(row.batch.empty() ? own_batch("jobs") : row.batch).first;
    if (!row.name.empty()) job["labels"]["name"] = row.name;
    if (row.has_priority) job["priority"] = row.priority;
    if (row.has_retries) job["retries"] = row.retries;
    if (row.has_timeout) job["timeout"] = job::seconds(row.timeout);
    if (row.decimal_comma) job["decimal_comma"] = true;
    for (const auto& [name, value] : row.variables) job["env"][name] = value;
    for (const auto& [name, value] : row.labels) set_column(made, name, value);
    return made;
  }

  void set_column(Pipeline::Row& row, const std::string& name, const std::string& value) const {
    Json& job = row.job;
    if (name == "key") {
      job["key"] = value;
    } else if (name == "after" || name == "after_any") {
      (name == "after" ? row.after : row.after_any) = value;
    } else if (name == "after_batch" || name == "after_any_batch") {
      job[name] = Json::array({value});
    } else if (name == "at") {
      job["at"] = time_in(value, fmt::format("{}:{}: at", file_, row.line));
    } else if (name == "cpus" || name == "gpus" || name == "memory") {
      job["need"][name] = job["env"][name] = value;
    } else {
      job["labels"][name] = value;
    }
  }

  void add(const Json& job) {
    if (needs_.size() < needs_checked && job.contains("need")) needs_.try_emplace(job["need"], count_);
    ++count_;
    with_lines([&] { upload_.add(job); });
  }

  // The hook of many jobs comes after their batches.
  void add_hook() {
    if (!flags_.on_end || batches_.empty()) return;
    const Json whole = job_.with_command(*flags_.on_end);
    Json hook{{"after_any_batch", batches_}};
    for (const char* name : {"command", "folder", "user", "labels", "priority"}) {
      if (whole.contains(name)) hook[name] = whole[name];
    }
    if (flags_.key) hook["key"] = *flags_.key + "/on-end";
    with_lines([&] { upload_.add(hook); });
  }

  template <class Step>
  void with_lines(Step step) try {
    step();
  } catch (const QueueError& error) {
    const std::optional<std::size_t> index = error.index();
    if (!index || *index >= rows_.size()) throw;
    throw text::InputError(
        text::printable(fmt::format("{}:{}: {}", file_, rows_[*index].second, error.what())));
  }

  // Says what would otherwise come as a surprise later.
  void remark(std::int64_t added) try {
    if (!own_batch_.empty() && !flags_.batch && !flags_.json)
      text::say("fairfeed: these jobs are the batch " + text::printable(own_batch_));
    if (flags_.at) say_how_it_was_read(*flags_.at, job_.common().at("at"));
    if (upload_.is_paused())
      text::say(
          "fairfeed: stored, but the queue or this user is paused, so nothing starts until an admin runs "
          "`fairfeed resume`");
    if (!session_.is_served() && added > 0)
      text::say("fairfeed: stored; nothing runs until you start `fairfeed serve`");
    if (!session_.is_served()) return;
    for (const auto& [need, sent] : needs_) {
      const Queue::Id id = upload_.ids().at(static_cast<std::size_t>(sent));
      const Json why = session_.get(fmt::format("/v1/jobs/{}/why", id), {{"brief", "true"}});
      if (why.at("cause") == "no_worker" || why.at("cause") == "budget")
        text::say("fairfeed: " + shown(why.at("text")));
    }
  } catch (const QueueError&) {
    // The jobs are stored, and this was only a hint.
  }

  // Returns the exit code of the first job that did not succeed.
  int follow(const std::vector<Queue::Id>& ids) {
    if (ids.empty()) return exit_ok;
    for (const int signal : {SIGINT, SIGTERM, SIGHUP}) os::set_blocked(signal, false);
    text::say(
        ids.size() == 1
            ? fmt::format(
                  "fairfeed: job {0}; if you leave, it goes on, and `fairfeed logs -f {0}` follows it again",
                  ids[0])
            : fmt::format("fairfeed: jobs {} to {}, each one's output in turn; if you leave, they go on",
                          std::ranges::min(ids), std::ranges::max(ids)));
    session_.outlast_restarts(Session::for_ever);
    int code = exit_ok;
    for (const Queue::Id id : ids) {
      client::LogReader log{session_, id};
      log.follow(print);
      if (const int own = exit_code_of(log.job()); code == exit_ok) code = own;
    }
    return code;
  }

  const QueueFlags& flags_;
  JobFlags job_;
  Session session_;
  std::string file_;
  std::vector<std::pair<std::size_t, std::int64_t>> rows_;  // each job's place in the file, and its line
  std::int64_t count_ = 0;                                  // the jobs so far, without a hook
  std::map<Json, std::int64_t> needs_;                      // the first job that has each
  std::string own_batch_;
  std::set<std::string> batches_;
  client::Upload upload_{session_};
};

}  // namespace

int submit(const QueueFlags& flags) {
  const std::array given{!flags.command.empty(), flags.file.has_value(), flags.commands.has_value(),
                         flags.payload.has_value()};
  if (std::ranges::count(given, true) != 1) {
    throw text::InputError(
        "fairfeed: give one of -- COMMAND, --file JOBS, --commands FILE and --payload DATA; see fairfeed "
        "submit --help");
  }
  const std::optional<job::Array> array =
      flags.array ? std::optional{job::parse_array(*flags.array)} : std::nullopt;
  slurm::warn_of_directives(flags.command, flags.folder.value_or(""));
  Submitter submitter{flags};
  if (flags.dry_run) return submitter.forecast();
  if (const Word path = flags.file ? flags.file : flags.commands) {
    submitter.add_file(*path);
  } else {
    array ? submitter.add_array(*array) : submitter.add_one();
  }
  return submitter.finish();
}

}  // namespace fairfeed::cli
