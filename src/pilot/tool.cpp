#include "pilot/tool.h"

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <sstream>
#include <thread>

#include <fmt/format.h>

#include "os/descriptor.h"
#include "os/program.h"
#include "text/display.h"
#include "text/input_error.h"
#include "text/utf8.h"

namespace fairfeed::pilot {
namespace {

constexpr std::chrono::minutes patience{2};

// Returns the child's status, or nothing if it had to be killed.
std::optional<int> await_child(pid_t child) {
  const os::Clock::time_point deadline = os::Clock::now() + patience;
  int status = 0;
  for (; os::Clock::now() < deadline; std::this_thread::sleep_for(std::chrono::milliseconds{10})) {
    if (::waitpid(child, &status, WNOHANG) != 0) return status;
  }
  ::kill(child, SIGKILL);
  ::waitpid(child, nullptr, 0);
  return std::nullopt;
}

std::string contents_of(const os::Descriptor& file) {
  std::string bytes(static_cast<std::size_t>(::lseek(file.get(), 0, SEEK_END)), '\0');
  if (::pread(file.get(), bytes.data(), bytes.size(), 0) != std::ssize(bytes))
    os::throw_errno("cannot read a command's output");
  return bytes;
}

}  // namespace

Tool::Tool(const std::string& name) : name_(name) {
  std::istringstream folders{os::variable("PATH").value_or("")};
  for (std::string folder; std::getline(folders, folder, ':');) {
    path_ = std::filesystem::path{folder} / name;
    if (::access(path_.c_str(), X_OK) == 0 && !os::links_to_fairfeed(path_)) return;
  }
  throw text::InputError(fmt::format(
      "fairfeed: the cluster's {} is not on the PATH; run this where you submit to the cluster", name));
}

std::string Tool::operator()(Words arguments, std::string_view input) const {
  const std::array files{os::memory_file("input"), os::memory_file("output"), os::memory_file("error")};
  os::write_all(files[0].get(), input);
  ::lseek(files[0].get(), 0, SEEK_SET);
  arguments.insert(arguments.begin(), path_);
  os::Command command{
      std::move(arguments), os::all_variables(), {files[0].get(), files[1].get(), files[2].get()}};
  std::erase_if(command.variables, [](const auto& variable) {
    return std::ranges::any_of(std::array{"FAIRFEED_", "PGPASS", "SQUEUE_", "SCANCEL_", "SBATCH_ARRAY",
                                          "SBATCH_CLUSTERS", "SBATCH_WAIT"},
                               [&](const char* start) { return variable.first.starts_with(start); });
  });
  const std::optional<int> status = await_child(os::start(command));
  if (!status) throw ClusterError(name_ + " did not answer");
  if (status == 0) return contents_of(files[1]);
  const std::string said = last_words(contents_of(files[2]));
  throw ClusterError(said.empty() ? fmt::format("{} exited with {}", name_, os::shell_code_of(*status))
                                  : said);
}

std::string last_words(std::string_view output) {
  constexpr std::size_t most_bytes = 400;
  std::istringstream lines{std::string{output}};
  std::string kept;
  for (std::string line; std::getline(lines, line);) {
    const std::string shown = text::clipped(text::trimmed(line), most_bytes);
    if (kept.size() + shown.size() > most_bytes) kept.clear();
    if (!shown.empty()) kept += (kept.empty() ? "" : "; ") + shown;
  }
  return kept;
}

}  // namespace fairfeed::pilot
