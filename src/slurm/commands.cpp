#include "slurm/commands.h"

#include <unistd.h>

#include <array>
#include <csignal>

#include <fmt/format.h>

#include "os/descriptor.h"
#include "os/program.h"
#include "slurm/call.h"
#include "slurm/flags.h"
#include "text/display.h"
#include "text/input_error.h"
#include "text/say.h"

namespace fairfeed::slurm {
namespace {

using Command = std::pair<std::string_view, int (*)(const Call&)>;

constexpr std::array<Command, 8> commands{{{"sacct", sacct},
                                           {"sacctmgr", sacctmgr},
                                           {"sbatch", sbatch},
                                           {"scancel", scancel},
                                           {"scontrol", scontrol},
                                           {"sinfo", sinfo},
                                           {"squeue", squeue},
                                           {"srun", srun}}};

}  // namespace

void Call::warn(const std::string& message) const {
  text::say(name + ": warning: " + text::printable(message), text::Severity::warning);
}

void print(std::string_view text) { os::write_all(STDOUT_FILENO, text); }

bool is_command(std::string_view name) { return std::ranges::count(commands, name, &Command::first) > 0; }

int run(std::string_view name, const Words& arguments, const Connect& connect) try {
  const Call call{std::string{name}, arguments, connect};
  return name == runner_command ? run_job(call)
                                : std::ranges::find(commands, name, &Command::first)->second(call);
} catch (const Answered&) {
  return 0;
} catch (const std::exception& error) {
  const auto* system = dynamic_cast<const std::system_error*>(&error);
  if (system != nullptr && system->code() == std::errc::broken_pipe) return 128 + SIGPIPE;
  std::string_view message = error.what();
  if (constexpr std::string_view ours = "fairfeed: "; message.starts_with(ours))
    message.remove_prefix(ours.size());
  text::say_lines(fmt::format("{}: error: {}", name, message), text::Severity::error);
  const auto* failure = dynamic_cast<const Failure*>(&error);
  return failure != nullptr ? failure->code : 1;
}

void link_commands(const std::filesystem::path& folder) {
  for (const auto& [name, command] : commands)
    std::filesystem::create_symlink(os::own_program(), folder / name);
}

void install(const std::filesystem::path& folder) try {
  std::filesystem::create_directories(folder);
  std::vector<std::filesystem::path> replaced;
  for (const auto& [name, command] : commands) {
    if (!std::filesystem::exists(std::filesystem::symlink_status(folder / name))) continue;
    if (!os::links_to_fairfeed(replaced.emplace_back(folder / name)))
      throw text::InputError(text::printable(
          fmt::format("fairfeed: {} is some other program, and is left as it is; choose another folder",
                      replaced.back().string())));
  }
  for (const std::filesystem::path& link : replaced) std::filesystem::remove(link);
  link_commands(folder);
} catch (const std::filesystem::filesystem_error& error) {
  throw text::InputError(text::printable(
      fmt::format("fairfeed: cannot put the commands in {}: {}", folder.string(), error.code().message())));
}

}  // namespace fairfeed::slurm
