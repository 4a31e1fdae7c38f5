#include "support/user.h"

#include <unistd.h>

#include <stdexcept>

#include "os/descriptor.h"
#include "text/display.h"

namespace fairfeed::test {

Printed User::sh(const std::string& script) {
  Process process{[&] { become_shell(script, ".sh"); }};
  return printed(process, ".sh");
}

Process& User::start(const std::string& command) {
  return background_.emplace([&] { become_shell("exec " + command, ".start"); });
}

Printed User::finish() { return printed(background_.value(), ".start"); }

std::vector<std::string> User::await_lines(const std::string& name, std::size_t count) {
  std::vector<std::string> lines;
  if (eventually([&] { return (lines = lines_of(read(name))).size() >= count; })) return lines;
  throw std::runtime_error(name + " never filled; fairfeed said: " + read(".start.err"));
}

std::string User::table(const std::string& header, const std::string& row, int count) {
  std::string text = header + '\n';
  for (int number = 1; number <= count; ++number) {
    for (const char c : row) c == '#' ? text += std::to_string(number) : text += c;
    text += '\n';
  }
  return text;
}

void User::become_shell(const std::string& script, const std::string& log) const {
  std::filesystem::current_path(path());
  std::filesystem::create_directory("tmp");
  const std::string whole =
      "unset FAIRFEED_SERVER FAIRFEED_TOKEN; export FAIRFEED_QUEUE=" + text::shell_word(queue_name) +
      " TMPDIR=\"$PWD/tmp\" XDG_STATE_HOME=\"$PWD/state\" PATH=" + text::shell_word(FAIRFEED_BUILD) +
      ":\"$PATH\"; exec </dev/null >" + log + ".out 2>" + log + ".err\n" + script;
  ::execl("/bin/sh", "sh", "-c", whole.c_str(), nullptr);
  os::throw_errno("cannot run sh");
}

Printed User::printed(Process& process, const std::string& log) const {
  const int code = process.wait();
  return {code, read(log + ".out"), read(log + ".err")};
}

}  // namespace fairfeed::test
