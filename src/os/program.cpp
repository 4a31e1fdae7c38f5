#include "os/program.h"

#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>

#include "os/descriptor.h"
#include "os/signals.h"

namespace fairfeed::os {
namespace {

std::vector<char*> pointers_to(std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size() + 1);
  for (std::string& text : texts) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace

const std::filesystem::path& own_program() {
  static const std::filesystem::path path = [] {
    constexpr std::string_view replaced = " (deleted)";
    const std::string target = std::filesystem::read_symlink("/proc/self/exe");
    return target.substr(0, target.size() - (target.ends_with(replaced) ? replaced.size() : 0));
  }();
  return path;
}

bool links_to_fairfeed(const std::filesystem::path& file) {
  std::error_code not_a_link;
  const std::filesystem::path target = std::filesystem::read_symlink(file, not_a_link);
  return target.filename() == "fairfeed" || target == own_program();
}

std::optional<std::string> variable(const std::string& name) {
  const char* value = std::getenv(name.c_str());  // NOLINT(concurrency-mt-unsafe): no thread sets one
  return value != nullptr ? std::optional<std::string>{value} : std::nullopt;
}

std::map<std::string, std::string> all_variables() {
  std::map<std::string, std::string> all;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (char* equals = std::strchr(*entry, '=')) all.emplace(std::string{*entry, equals}, equals + 1);
  }
  return all;
}

pid_t start(const Command& command) {
  std::vector<std::string> words = command.words;
  std::vector<std::string> pairs;
  pairs.reserve(command.variables.size());
  for (const auto& [name, value] : command.variables) pairs.emplace_back(name).append("=").append(value);
  const std::vector<char*> arguments = pointers_to(words);
  std::vector<char*> environment = pointers_to(pairs);

  const pid_t child = ::fork();
  if (child < 0) throw_errno("cannot start " + words.at(0));
  if (child > 0) return child;
  reset_signals();
  for (int stream = 0; const int from : command.streams) ::dup2(from, stream++);
  environ = environment.data();
  ::execvp(arguments[0], arguments.data());
  const int error = errno;
  const std::string message = "fairfeed: cannot run " + words[0] + ": " + ::strerrordesc_np(error) + "\n";
  [[maybe_unused]] const ssize_t said = ::write(STDERR_FILENO, message.data(), message.size());
  ::_exit(error);
}

int shell_code_of(int status) { return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status); }

}  // namespace fairfeed::os
