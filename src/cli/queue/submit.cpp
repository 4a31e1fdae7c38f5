// `fairfeed submit`

#include <fmt/core.h>

#include "cli/flag.h"
#include "cli/input.h"
#include "cli/interrupt.h"
#include "cli/output.h"
#include "cli/queue/session.h"
#include "client/upload.h"
#include "job/codec.h"
#include "text/input_error.h"
#include "text/numbers.h"
#include "text/say.h"
#include "text/utf8.h"
#include "workload/job_file.h"

namespace fairfeed::cli {
namespace {

// Quotes a word for the shell. JSON carries only UTF-8, so any other byte is written as a call of printf.
std::string word_for_shell(std::string_view word) {
  std::string whole;
  std::string run;
  while (!word.empty()) {
    const text::Character next = text::take_character(word);
    if (next.valid) {
      text::append_utf8(run, next.code);
    } else {
      whole += text::shell_word(std::exchange(run, "")) +
               fmt::format(R"sh("$(printf '\{:o}')")sh", next.code & 0xFF);
    }
  }
  return whole + text::shell_word(run);
}

Words ids_listed(const Words& lists) {
  Words ids;
  for (const std::string& list : lists) {
    const Words listed = job::split_ids(list);
    if (listed.empty() && list != "[]") refuse_flag("--after", "''", "this is empty");
    ids.insert(ids.end(), listed.begin(), listed.end());
  }
  return ids;
}

double time_in(const std::string& value, const std::string& where) {
  if (const std::optional<job::WallTime> time = job::parse_start_time(value, job::wall_now()))
    return job::seconds(*time);
  throw text::InputError(
      text::printable(where) + " " + text::quote(value) + ": " +
      "write a date like 2027-01-31T09:30+01:00 (UTC if it has no zone), or a time from now like 90m");
}

class Submitter {
 public:
  explicit Submitter(const QueueFlags& flags)
      : flags_(flags),
        session_(flags, flags.dry_run ? Session::IfAbsent::refuse : Session::IfAbsent::create) {
    for (const auto& [name, value] : {std::pair{"user", &flags.user},
                                      {"batch", &flags.batch},
                                      {"priority", &flags.priority},
                                      {"timeout", &flags.timeout},
                                      {"retries", &flags.retries},
                                      {"grace", &flags.grace},
                                      {"key", &flags.key}}) {
      if (*value && (*value)->empty()) refuse_flag(fmt::format("--{}", name), "''", "this is empty");
      if (*value) common_[name] = **value;
    }
    if (flags.preemptible) common_["preemptible"] = true;
    if (!flags.labels.empty()) common_["labels"] = pairs_in("--label", flags.labels);
    if (!flags.needs.empty()) common_["need"] = pairs_in("--need", flags.needs);
    if (!flags.after.empty()) common_["after"] = ids_listed(flags.after);
    if (flags.at) common_["at"] = time_in(*flags.at, "fairfeed: --at");
    if (flags.payload) return;
    const std::string folder =
        flags.folder ? (flags.folder->empty() ? "" : std::filesystem::absolute(*flags.folder).string())
                     : std::filesystem::current_path().string();
    if (text::is_utf8(folder)) {
      common_["folder"] = folder;
    } else {
      enter_ = fmt::format("cd {} || exit 126\n", word_for_shell(folder));
    }
  }

  void add_one() { add(one_job(), 0); }

  int forecast() {
    const Json reply = session_.post("/v1/forecast", one_job());
    return print_either(flags_, reply, shown(reply.at("text")));
  }

  [[nodiscard]] Json one_job() const {
    Json job = common_;
    std::string command = enter_ + (flags_.shell ? "" : "exec ");
    for (const std::string& word : flags_.command)
      command += (&word == flags_.command.data() ? "" : " ") + (flags_.shell ? word : word_for_shell(word));
    job[flags_.payload ? "payload" : "command"] = flags_.payload.value_or(command);
    return job;
  }

  void add_file() {
    os::Signals signals = watch_signals();
    Input input{flags_.file.value_or(""), &signals};
    file_ = input.name();
    workload::Problems problems;
    std::int64_t count = 0;
    workload::read_jobs({file_, [&](std::span<char> buffer) { return input.read(buffer); }, {}, false},
                        problems, [&](const workload::JobRow& row) {
                          if (upload_.is_full()) {
                            heed(signals);
                            problems.throw_if_any();
                          }
                          add(job_from(row, ++count), row.where.line);
                        });
    problems.throw_if_any();
  }

  void finish() {
    with_lines([&] { upload_.finish(); });
    const std::vector<Queue::Id>& ids = upload_.ids();
    const std::int64_t added = upload_.added();
    if (flags_.json) {
      print(Json{{"ids", ids}, {"added", added}}.dump() + '\n');
    } else {
      BufferedOutput output;
      for (const std::int64_t id : ids) output.write(std::to_string(id) + '\n');
      output.flush();
    }
    if (added < std::ssize(ids))
      text::say(fmt::format("fairfeed: the queue had {} with the same key already",
                            text::format_count(std::ssize(ids) - added, "job")));
    if (!session_.is_served() && added > 0)
      text::say("fairfeed: stored; nothing runs until you start `fairfeed serve`");
    if (!session_.is_served() || flags_.needs.empty() || ids.empty()) return;
    try {
      const Json why = session_.get(fmt::format("/v1/jobs/{}/why", ids[0]), {{"brief", "true"}});
      if (why.at("cause") == "no_worker") text::say("fairfeed: " + shown(why.at("text")));
    } catch (const QueueError&) {
      // The jobs are stored, and this was only a hint.
    }
  }

 private:
  // A row's own values win over the flags.
  [[nodiscard]] Json job_from(const workload::JobRow& row, std::int64_t number) const {
    Json job = common_;
    job["command"] = enter_ + row.command;
    if (flags_.key) job["key"] = fmt::format("{}/{}", *flags_.key, number);
    if (!row.user.empty()) job["user"] = row.user;
    if (!row.batch.empty()) job["batch"] = row.batch;
    if (!row.name.empty()) job["labels"]["name"] = row.name;
    if (row.has_priority) job["priority"] = row.priority;
    if (row.has_retries) job["retries"] = row.retries;
    if (row.has_timeout) job["timeout"] = job::seconds(row.timeout);
    if (row.decimal_comma) job["decimal_comma"] = true;
    for (const auto& [name, value] : row.labels) {
      if (name == "key") {
        job["key"] = value;
      } else if (name == "after") {
        job["after"] = ids_listed({value});
      } else if (name == "at") {
        job["at"] = time_in(value, fmt::format("{}:{}: at", file_, row.where.line));
      } else {
        job[name == "cpus" || name == "gpus" || name == "memory" ? "need" : "labels"][name] = value;
      }
    }
    return job;
  }

  void add(const Json& job, std::int64_t line) {
    lines_.push_back(line);
    with_lines([&] { upload_.add(job); });
  }

  template <class Step>
  void with_lines(Step step) try {
    step();
  } catch (const QueueError& error) {
    const std::optional<std::size_t> index = error.index();
    if (!index || file_.empty()) throw;
    throw text::InputError(text::printable(fmt::format("{}:{}: {}", file_, lines_.at(*index), error.what())));
  }

  const QueueFlags& flags_;
  Session session_;
  Json common_ = Json::object();
  std::string enter_;
  std::string file_;
  std::vector<std::int64_t> lines_;  // each job's line number in the file
  client::Upload upload_{session_};
};

}  // namespace

int submit(const QueueFlags& flags) {
  if (static_cast<int>(!flags.command.empty()) + static_cast<int>(flags.file.has_value()) +
          static_cast<int>(flags.payload.has_value()) !=
      1) {
    throw text::InputError(
        "fairfeed: give one of -- COMMAND, --file JOBS and --payload DATA; see fairfeed submit --help");
  }
  Submitter submitter{flags};
  if (flags.dry_run) return submitter.forecast();
  flags.file ? submitter.add_file() : submitter.add_one();
  submitter.finish();
  return exit_ok;
}

}  // namespace fairfeed::cli
