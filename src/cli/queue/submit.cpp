// `fairfeed submit`
#include <sstream>

#include <fmt/core.h>

#include "cli/flag.h"
#include "cli/input.h"
#include "cli/interrupt.h"
#include "cli/output.h"
#include "cli/queue/session.h"
#include "cli/say.h"
#include "client/upload.h"
#include "queue/bodies.h"
#include "text/dates.h"
#include "text/input_error.h"
#include "text/numbers.h"
#include "text/utf8.h"
#include "workload/job_file.h"

namespace fairfeed::cli {
namespace {

// JSON carries only UTF-8, so the shell is left to make any other byte.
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
  for (std::string list : lists) {
    std::ranges::replace(list, ',', ' ');
    std::istringstream items{list};
    const std::size_t before = ids.size();
    for (std::string id; items >> id;) ids.push_back(id);
    if (ids.size() == before) refuse_flag("--after", "''", "this is empty");
  }
  return ids;
}

double time_in(const std::string& value, const std::string& where) {
  const double now = std::chrono::duration<double>(feeder::wall_now().time_since_epoch()).count();
  try {
    if (text::looks_like_date(value)) return text::parse_date(value).count();
    if (value.find(':') != std::string::npos) throw std::invalid_argument("a clock, or a duration");
    return now + text::parse_duration(value.substr(value.starts_with('+') ? 1 : 0)).count();
  } catch (const std::invalid_argument&) {
    throw text::InputError(
        text::printable(where) + " " + text::quote(value) + ": " +
        "write a date like 2027-01-31T09:30+01:00 (UTC if it has no zone), or a time from now like 90m");
  }
}

class Submitter {
 public:
  explicit Submitter(const QueueFlags& flags) : flags_(flags), session_(flags, Session::IfAbsent::create) {
    for (const auto& [name, value] : {std::pair{"user", &flags.user},
                                      {"batch", &flags.batch},
                                      {"priority", &flags.priority},
                                      {"timeout", &flags.timeout},
                                      {"retries", &flags.retries},
                                      {"key", &flags.key}}) {
      if (*value && (*value)->empty()) refuse_flag(fmt::format("--{}", name), "''", "this is empty");
      if (*value) common_[name] = **value;
    }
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

  void add_one() {
    Json job = common_;
    std::string command = enter_ + (flags_.shell ? "" : "exec ");
    for (const std::string& word : flags_.command)
      command += (&word == flags_.command.data() ? "" : " ") + (flags_.shell ? word : word_for_shell(word));
    job[flags_.payload ? "payload" : "command"] = flags_.payload.value_or(command);
    add(job, 0);
  }

  void add_file() {
    os::Signals signals = watch_signals();
    Input input{flags_.file.value_or(""), &signals};
    file_ = input.name();
    workload::Problems problems;
    std::int64_t count = 0;
    workload::read_jobs({file_, [&](std::span<char> buffer) { return input.read(buffer); }, {}, false},
                        problems, [&](const workload::Job& row) {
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
      say(fmt::format("fairfeed: the queue had {} with the same key already",
                      text::format_count(std::ssize(ids) - added, "job")));
    if (!session_.is_served() && added > 0)
      say("fairfeed: stored; nothing runs until you start `fairfeed serve`");
    if (!session_.is_served() || flags_.needs.empty() || ids.empty()) return;
    try {
      const Json why = session_.get(fmt::format("/v1/jobs/{}/why", ids[0]));
      if (why.at("cause") == "no_worker") say("fairfeed: " + shown(why.at("text")));
    } catch (const QueueError&) {
      // The jobs are stored, and this was only a hint.
    }
  }

 private:
  // A row's own values win over the flags.
  [[nodiscard]] Json job_from(const workload::Job& row, std::int64_t number) const {
    Json job = common_;
    job["command"] = enter_ + row.command;
    if (flags_.key) job["key"] = fmt::format("{}/{}", *flags_.key, number);
    if (!row.user.empty()) job["user"] = row.user;
    if (!row.batch.empty()) job["batch"] = row.batch;
    if (!row.id.empty()) job["labels"]["name"] = row.id;
    if (row.priority) job["priority"] = *row.priority;
    if (row.retries) job["retries"] = *row.retries;
    if (row.timeout) job["timeout"] = queue::seconds(*row.timeout);
    if (row.mark == text::DecimalMark::comma) job["decimal_comma"] = true;
    for (const auto& [name, value] : row.labels) {
      if (name == "key") {
        job["key"] = value;
      } else if (name == "after") {
        const bool is_a_list = value.starts_with('[') && value.ends_with(']');
        job["after"] = ids_listed({is_a_list ? value.substr(1, value.size() - 2) : value});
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
  std::vector<std::int64_t> lines_;  // of each job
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
  flags.file ? submitter.add_file() : submitter.add_one();
  submitter.finish();
  return exit_ok;
}

}  // namespace fairfeed::cli
