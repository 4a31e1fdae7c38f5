#include "support/process.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <iostream>
#include <stdexcept>
#include <string>
#include <thread>
#include <utility>

#include "os/descriptor.h"
#include "support/scratch.h"

namespace fairfeed::test {

Process::Process(const std::function<void()>& work) : pid_(::fork()) {
  if (pid_ < 0) os::throw_errno("cannot fork");
  if (pid_ > 0) return;
  try {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    ::close_range(STDERR_FILENO + 1, ~0U, 0);  // or a socket of the test's would outlive its owner here
    work();
    ::_exit(0);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    ::_exit(70);
  }
}

Process::~Process() {
  if (pid_ > 0 && ::kill(pid_, SIGKILL) == 0) ::waitpid(pid_, nullptr, 0);
}

void Process::send(int signal) const {
  if (pid_ <= 0 || ::kill(pid_, signal) != 0) throw std::logic_error("the process has ended");
}

int Process::wait() {
  int status = 0;
  if (pid_ <= 0 || ::waitpid(std::exchange(pid_, 0), &status, 0) < 0) throw std::logic_error("waited twice");
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

void become(std::vector<std::string> command, const std::filesystem::path& log) {
  const os::Descriptor output = os::open_file(log, O_WRONLY | O_CREAT | O_APPEND);
  ::dup2(output.get(), STDOUT_FILENO);
  ::dup2(output.get(), STDERR_FILENO);
  std::vector<char*> words;
  words.reserve(command.size() + 1);
  for (std::string& word : command) words.push_back(word.data());
  words.push_back(nullptr);
  ::execv(words[0], words.data());
  os::throw_errno("cannot run " + command[0]);
}

// The kernel gives outgoing connections ports from 32768 up, so one of those could be taken before the server
// binds it. These are below that range. Tests that run side by side reserve them with abstract sockets.
unsigned free_port() {
  constexpr unsigned first = 20'000;
  constexpr unsigned count = 10'000;
  static std::vector<os::Descriptor> reservations;
  const auto bound = [](int family, const auto& address) {
    os::Descriptor socket{::socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0), "cannot make a socket"};
    if (::bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
      socket.close();
    return socket;
  };
  for (unsigned tried = 0; tried < count; ++tried) {
    const unsigned port = first + (static_cast<unsigned>(::getpid()) + tried) % count;
    sockaddr_un name{.sun_family = AF_UNIX};
    ("fairfeed-test-port-" + std::to_string(port)).copy(&name.sun_path[1], sizeof name.sun_path - 1);
    os::Descriptor reservation = bound(AF_UNIX, name);
    const sockaddr_in address{AF_INET, htons(static_cast<std::uint16_t>(port)), {htonl(INADDR_ANY)}};
    if (!reservation || !bound(AF_INET, address)) continue;
    reservations.push_back(std::move(reservation));
    return port;
  }
  throw std::runtime_error("cannot find a free port");
}

bool eventually(const std::function<bool()>& condition) {
  using namespace std::chrono_literals;
  const auto start = os::Clock::now();
  while (!condition()) {
    const auto waited = os::Clock::now() - start;
    if (waited > 60s) return false;
    // Asking often takes the processors from other tests, so a long wait asks less often.
    std::this_thread::sleep_for(std::clamp<os::Clock::duration>(waited / 8, 1ms, 100ms));
  }
  return true;
}

bool is_running(pid_t pid) {
  const std::string status = contents_of("/proc/" + std::to_string(pid) + "/stat");
  return !status.empty() && status.find(") Z ") == std::string::npos;
}

}  // namespace fairfeed::test
