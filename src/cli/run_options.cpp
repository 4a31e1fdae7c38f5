#include "cli/run_options.h"

#include <sched.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <utility>

#include <fmt/core.h>

#include "core/limits.h"
#include "text/display.h"
#include "text/input_error.h"
#include "text/numbers.h"
#include "text/utf8.h"

namespace fairfeed::cli {
namespace {

[[noreturn]] void refuse(std::string_view flag, std::string_view value, std::string_view cause) {
  throw text::InputError(fmt::format("fairfeed: {} {}: {}", flag, text::clipped(value, 60), cause));
}

double number_in(std::string_view flag, std::string_view value, std::string_view number,
                 std::string_view advice) {
  try {
    return text::parse_number(number);
  } catch (const std::invalid_argument& error) {
    refuse(flag, value, fmt::format("{} {}; {}", text::quote(number), error.what(), advice));
  }
}

std::int64_t whole_number(std::string_view flag, const std::string& value, std::int64_t least,
                          std::int64_t most) {
  const std::string advice = fmt::format("give a whole number from {} to {}", least, most);
  const double number = number_in(flag, value, value, advice);
  if (number != std::floor(number) || number < static_cast<double>(least) ||
      number > static_cast<double>(most)) {
    refuse(flag, value, advice);
  }
  return static_cast<std::int64_t>(number);
}

std::size_t usable_cores() {
  cpu_set_t cores;
  if (::sched_getaffinity(0, sizeof cores, &cores) != 0) return 1;
  return std::min(static_cast<std::size_t>(CPU_COUNT(&cores)), limits::max_workers);
}

void add_share(core::FairShareRule& rule, std::string_view flag) {
  const std::size_t equals = flag.rfind('=');
  const std::string user{text::trimmed(flag.substr(0, equals))};
  if (equals == std::string_view::npos || user.empty())
    refuse("--share", flag, "write USER=N, like --share ann=2");
  const double number = number_in("--share", flag, flag.substr(equals + 1), "a share is a number above zero");
  try {
    if (!rule.shares.emplace(user, core::Share{number}).second)
      refuse("--share", flag, "this user has a share already");
  } catch (const std::invalid_argument& error) {
    refuse("--share", flag, error.what());
  }
}

}  // namespace

RunOptions::RunOptions(RunFlags typed)
    : flags(std::move(typed)),
      workers(flags.workers
                  ? static_cast<std::size_t>(whole_number("-j", *flags.workers, 1, limits::max_workers))
                  : usable_cores()),
      rule{.by = "user"},
      charge(text::folded(flags.charge.value_or("jobs"))) {
  if (flags.files.empty() && !flags.queue) {
    throw text::InputError("fairfeed: name a job file, or - for standard input; see fairfeed run --help");
  }
  if (flags.queue && flags.queue->empty()) refuse("--queue", "''", "name a folder");
  if (std::ranges::count(flags.files, "-") > 1) refuse("run", "- -", "standard input can be read only once");
  for (const std::string& share : flags.shares) add_share(rule, share);
  if (flags.burst) rule.burst = whole_number("--burst", *flags.burst, 0, limits::max_burst);

  if (charge.empty()) refuse("--charge", "''", "give jobs, runtime or the name of a column");
  if (charge == "runtime") {
    rule.charge = core::Charge::runtime;
  } else if (charge != "jobs") {
    rule.charge = core::Charge::cost;
    cost_column = charge;
  }
}

std::string RunOptions::resume_command(const std::string& program,
                                       const std::filesystem::path& folder) const {
  std::string command = text::shell_word(program) + " run";
  const auto add = [&](std::string_view flag, const std::optional<std::string>& value) {
    if (value) command += fmt::format(" {} {}", flag, text::shell_word(*value));
  };
  add("--queue", folder.string());
  add("-j", flags.workers);
  for (const std::string& share : flags.shares) add("--share", share);
  add("--burst", flags.burst);
  add("--charge", flags.charge);
  return flags.json ? command + " --json" : command;
}

}  // namespace fairfeed::cli
