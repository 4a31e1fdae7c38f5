#include "worker/terminal.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include "job/spool.h"

namespace fairfeed::worker {

Terminal::Terminal(os::Descriptor keyboard)
    : keyboard_(std::move(keyboard)), master_(os::open_file("/dev/ptmx", O_RDWR | O_NOCTTY | O_NONBLOCK)) {
  const winsize usual{24, 80};
  if (::unlockpt(master_.get()) != 0 || ::ioctl(master_.get(), TIOCSWINSZ, &usual) != 0)
    os::throw_errno("cannot make a terminal");
}

os::Pipe Terminal::open() const {
  return {{::fcntl(master_.get(), F_DUPFD_CLOEXEC, 0), "cannot make a terminal"},
          {::ioctl(master_.get(), TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC), "cannot make a terminal"}};
}

void Terminal::pass_on_keys() {
  std::array<char, 4'096> buffer{};
  if (is_full()) last_heard_ = os::Clock::now();
  const ssize_t count = is_full() ? 0 : ::read(keyboard_.get(), buffer.data(), buffer.size());
  if (count > 0) partial_line_.append(buffer.data(), static_cast<std::size_t>(count));
  for (std::size_t end = 0; (end = partial_line_.find('\n')) != std::string::npos;
       partial_line_.erase(0, end + 1)) {
    const std::optional<job::Typing> typing = job::decode_typing(partial_line_.substr(0, end));
    if (!typing) continue;
    last_heard_ = os::Clock::now();
    const winsize size{static_cast<unsigned short>(typing->rows),
                       static_cast<unsigned short>(typing->columns)};
    if (typing->rows > 0) ::ioctl(master_.get(), TIOCSWINSZ, &size);
    unwritten_ += typing->keys;
  }
  const ssize_t written =
      unwritten_.empty() ? 0 : ::write(master_.get(), unwritten_.data(), unwritten_.size());
  if (written > 0) unwritten_.erase(0, static_cast<std::size_t>(written));
}

bool Terminal::is_deserted() const { return os::Clock::now() > last_heard_ + limits::terminal_patience; }

}  // namespace fairfeed::worker
