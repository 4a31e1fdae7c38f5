#include "cli/input.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>

#include <fmt/core.h>

#include "cli/interrupt.h"
#include "text/display.h"
#include "text/input_error.h"

namespace fairfeed::cli {
namespace {

[[noreturn]] void refuse_unreadable(const std::string& name) {
  throw text::InputError(fmt::format("{}: cannot read it: {}", text::printable(text::without_password(name)),
                                     std::generic_category().message(errno)));
}

// Without O_NONBLOCK, opening a named pipe would block, and Ctrl-C could not interrupt it.
os::Descriptor open_input(const std::string& path) {
  const int fd = path == "-" ? ::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                             : ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (fd < 0) refuse_unreadable(path);
  return {fd, ""};
}

}  // namespace

Input::Input(const std::string& path, os::Signals* signals)
    : name_(path == "-" ? "<stdin>" : path), file_(open_input(path)), signals_(signals) {}

std::size_t Input::read(std::span<char> buffer) {
  for (;;) {
    std::array<pollfd, 2> events{
        {{file_.get(), POLLIN, 0}, {signals_ != nullptr ? signals_->fd() : -1, POLLIN, 0}}};
    os::wait_for(events);
    if (signals_ != nullptr) heed(*signals_);
    if (events[0].revents == 0) continue;
    const ssize_t count = ::read(file_.get(), buffer.data(), buffer.size());
    if (count >= 0) return static_cast<std::size_t>(count);
    if (errno != EAGAIN) refuse_unreadable(name_);
  }
}

}  // namespace fairfeed::cli
