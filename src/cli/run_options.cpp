#include "cli/run_options.h"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "cli/flag.h"
#include "cli/machine.h"
#include "text/display.h"
#include "text/input_error.h"

namespace fairfeed::cli {
namespace {

RunFlags checked(RunFlags flags) {
  if (!flags.has_files() && !flags.queue) {
    throw text::InputError("fairfeed: name a job file, or - for standard input; see fairfeed run --help");
  }
  if (flags.queue && flags.queue->empty()) refuse_flag("--queue", "''", "name a folder");
  if (std::ranges::count(flags.files, "-") + std::ranges::count(flags.lists, "-") +
          (flags.policy.policy == "-" ? 1 : 0) >
      1) {
    refuse_flag("run", "- -", "standard input can be read only once");
  }
  return flags;
}

}  // namespace

RunOptions::RunOptions(RunFlags typed)
    : flags(checked(std::move(typed))),
      workers(parse_workers(flags.workers, 1)),
      policy(load_policy(flags.policy.policy.value_or("fair")), flags.policy),
      machine(parse_has(flags.has)) {}

std::string RunOptions::resume_command(const std::string& program,
                                       const std::filesystem::path& folder) const {
  std::string command = text::shell_word(program) + " run";
  const auto add = [&](std::string_view flag, const std::optional<std::string>& value) {
    if (value) command += fmt::format(" {} {}", flag, text::shell_word(*value));
  };
  add("--queue", folder.string());
  add("-j", flags.workers);
  add("--policy", flags.policy.policy);
  for (const std::string& limit : flags.policy.limits) add("--limit", limit);
  for (const std::string& share : flags.policy.shares) add("--share", share);
  add("--burst", flags.policy.burst);
  add("--charge", flags.policy.charge);
  add("--backfill", flags.policy.backfill);
  for (const std::string& resource : flags.has) add("--has", resource);
  if (flags.enforce) command += " --enforce";
  return flags.json ? command + " --json" : command;
}

}  // namespace fairfeed::cli
