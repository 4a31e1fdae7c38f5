#include "support/process.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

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

unsigned free_port() {
  const os::Descriptor probe{::socket(AF_INET, SOCK_STREAM, 0), "cannot make a socket"};
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  auto* plain = reinterpret_cast<sockaddr*>(&address);
  if (::bind(probe.get(), plain, size) != 0 || ::getsockname(probe.get(), plain, &size) != 0)
    os::throw_errno("cannot find a free port");
  return ntohs(address.sin_port);
}

bool eventually(const std::function<bool()>& condition) {
  using namespace std::chrono_literals;
  for (const auto give_up = os::Clock::now() + 60s; !condition(); std::this_thread::sleep_for(1ms)) {
    if (os::Clock::now() > give_up) return false;
  }
  return true;
}

bool is_running(pid_t pid) {
  const std::string status = contents_of("/proc/" + std::to_string(pid) + "/stat");
  return !status.empty() && status.find(") Z ") == std::string::npos;
}

}  // namespace fairfeed::test
