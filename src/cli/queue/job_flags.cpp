#include "cli/queue/job_flags.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "cli/flag.h"
#include "job/codec.h"
#include "job/environment.h"
#include "text/say.h"
#include "text/utf8.h"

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

std::string folder_from(const Word& given) {
  if (!given) return std::filesystem::current_path();
  return given->empty() ? "" : std::filesystem::absolute(*given).string();
}

void warn_of_mere_bytes(const std::string& memory) {
  if (memory.size() < 5 && memory.find_first_not_of("0123456789") == std::string::npos && memory != "0")
    text::say(fmt::format("fairfeed: memory={0} is {0} bytes; for gigabytes, write {0}G", memory),
              text::Severity::warning);
}

Words ids_listed(std::string_view flag, const Words& lists) {
  Words ids;
  for (const std::string& list : lists) {
    const Words listed = job::split_ids(list);
    if (listed.empty() && list != "[]") refuse_flag(flag, "''", "this is empty");
    ids.insert(ids.end(), listed.begin(), listed.end());
  }
  return ids;
}

}  // namespace

double time_in(const std::string& value, const std::string& where) {
  if (const std::optional<job::WallTime> time = job::parse_start_time(value, job::wall_now()))
    return job::seconds(*time);
  throw text::InputError(text::printable(where) + " " + text::quote(value) + ": " +
                         "write a date like 2027-01-31T09:30+01:00 (UTC if it has no zone), a time of day "
                         "like 22:00, or a time from now like 90m");
}

JobFlags::JobFlags(const QueueFlags& flags) : flags_(flags) {
  for (const auto& [name, value] : {std::pair{"user", &flags.user},
                                    {"batch", &flags.batch},
                                    {"priority", &flags.priority},
                                    {"timeout", &flags.timeout},
                                    {"retries", &flags.retries},
                                    {"grace", &flags.grace},
                                    {"requeue_on", &flags.requeue_on},
                                    {"key", &flags.key},
                                    {"output", &flags.output},
                                    {"handler", &flags.handler},
                                    {"unique_key", &flags.unique_key},
                                    {"debounce", &flags.debounce},
                                    {"sequence", &flags.sequence},
                                    {"backoff", &flags.backoff},
                                    {"max_backoff", &flags.max_backoff},
                                    {"jitter", &flags.jitter}}) {
    std::string flag = fmt::format("--{}", name);
    std::ranges::replace(flag, '_', '-');
    if (*value && (*value)->empty()) refuse_flag(flag, "''", "this is empty");
    if (*value) common_[name] = **value;
  }
  if (flags.on_end && flags.on_end->empty()) refuse_flag("--on-end", "''", "this is empty");
  if (flags.preemptible) common_["preemptible"] = true;
  if (!flags.labels.empty()) common_["labels"] = pairs_in("--label", flags.labels);
  if (!flags.needs.empty()) common_["need"] = pairs_in("--need", flags.needs);
  if (!flags.needs.empty()) warn_of_mere_bytes(common_["need"].value("memory", "0"));
  if (!flags.after.empty()) common_["after"] = ids_listed("--after", flags.after);
  if (!flags.after_any.empty()) common_["after_any"] = ids_listed("--after-any", flags.after_any);
  if (!flags.after_batch.empty()) common_["after_batch"] = flags.after_batch;
  if (!flags.after_any_batch.empty()) common_["after_any_batch"] = flags.after_any_batch;
  if (flags.at) common_["at"] = time_in(*flags.at, "fairfeed: --at");
  if (flags.payload && !flags.variables.empty())
    refuse_flag("--env", flags.variables[0], "a payload has no environment");
  if (flags.payload && !flags.on_end) return;
  const std::string folder = folder_from(flags.folder);
  if (text::is_utf8(folder)) {
    common_["folder"] = folder;
  } else {
    enter_ = fmt::format("cd {} || exit 126\n", word_for_shell(folder));
  }
}

Json JobFlags::with_command(const std::string& line) const {
  Json job = common_;
  job["command"] = enter_ + line;
  return job;
}

Json JobFlags::as_given() const {
  std::string line = flags_.shell ? "" : "exec ";
  for (const std::string& word : flags_.command)
    line += (&word == flags_.command.data() ? "" : " ") + (flags_.shell ? word : word_for_shell(word));
  Json job = flags_.payload ? common_ : with_command(line);
  if (flags_.payload) job["payload"] = *flags_.payload;
  if (flags_.on_end && !flags_.array) job["on_end"] = enter_ + *flags_.on_end;
  return job;
}

std::optional<job::Environment> JobFlags::environment() const {
  if ((flags_.no_env && flags_.variables.empty()) || (flags_.payload && !flags_.on_end)) return std::nullopt;
  Words unreadable;
  job::Environment environment = flags_.no_env ? job::Environment{} : job::own_environment(unreadable);
  // Python would otherwise hold back what it prints, as it does not in a shell, and lose that if it is
  // killed.
  if (!flags_.no_env &&
      std::ranges::count(environment.variables, "PYTHONUNBUFFERED", &job::Labels::value_type::first) == 0)
    environment.variables.emplace_back("PYTHONUNBUFFERED", "1");
  for (const std::string& pair : flags_.variables) {
    const std::size_t equals = pair.find('=');
    if (equals == std::string::npos || equals == 0 || !text::is_utf8(pair))
      refuse_flag("--env", pair, "write NAME=VALUE, in UTF-8");
    const std::string name = pair.substr(0, equals);
    if (job::is_a_credential(name, pair.substr(equals + 1)))
      refuse_flag("--env", name,
                  "the queue stores no token or password of its own; have the job read it from a file");
    std::erase_if(environment.variables, [&](const auto& variable) { return variable.first == name; });
    environment.variables.emplace_back(name, pair.substr(equals + 1));
  }
  if (!unreadable.empty())
    text::say(text::printable(fmt::format("fairfeed: the job does not get {}, which is not UTF-8",
                                          fmt::join(unreadable, " or "))),
              text::Severity::warning);
  return environment;
}

}  // namespace fairfeed::cli
