#include "worker/output.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "core/limits.h"

namespace fairfeed::worker {
namespace {

bool is_same_file(int a, int b) {
  struct stat first {};
  struct stat second {};
  return ::fstat(a, &first) == 0 && ::fstat(b, &second) == 0 && first.st_dev == second.st_dev &&
         first.st_ino == second.st_ino;
}

}  // namespace

os::FileLock output_lock(const std::filesystem::path& queue) {
  return os::FileLock{os::open_file(queue / "output.lock", O_RDWR | O_CREAT)};
}

Output::Output(const std::filesystem::path& queue, bool under_bars)
    : queue_(queue), under_bars_(under_bars), lock_(output_lock(queue)) {
  channels_.push_back({STDOUT_FILENO});
  if (!is_same_file(STDOUT_FILENO, STDERR_FILENO)) channels_.push_back({STDERR_FILENO});
}

void Output::append(std::size_t channel, std::string_view bytes) {
  Channel& held = channels_[channel];
  held.recent += bytes;
  held.mid_line = !bytes.ends_with('\n');
  if (held.recent.size() > limits::max_output_in_memory && (turn_ || !spill(held))) write_out(held);
}

void Output::flush() {
  for (Channel& channel : channels_) {
    if (std::exchange(channel.mid_line, false) && ::isatty(channel.target) != 0) channel.recent += '\n';
    if (channel.spill || !channel.recent.empty()) write_out(channel);
  }
  if (turn_) turn_.unlock();
}

bool Output::spill(Channel& channel) {
  if (!channel.spill) {
    const int fd = ::open(queue_.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (fd < 0) return false;
    channel.spill = {fd, ""};
  }
  const std::string& bytes = channel.recent;
  if (::pwrite(channel.spill.get(), bytes.data(), bytes.size(), channel.spilled) != std::ssize(bytes))
    return false;
  channel.spilled += std::ssize(bytes);
  channel.recent.clear();
  return true;
}

void Output::write_out(Channel& channel) {
  if (!turn_) {
    turn_.lock();
    if (under_bars_) os::write_all(STDERR_FILENO, "\x1b[J");
  }
  std::string buffer;
  for (off_t at = 0; at < channel.spilled; at += std::ssize(buffer)) {
    buffer.resize(std::min(limits::max_output_in_memory, static_cast<std::size_t>(channel.spilled - at)));
    if (::pread(channel.spill.get(), buffer.data(), buffer.size(), at) != std::ssize(buffer)) {
      os::throw_errno("cannot read back a job's output");
    }
    os::write_all(channel.target, buffer);
  }
  channel.spill.close();
  channel.spilled = 0;
  os::write_all(channel.target, channel.recent);
  channel.recent.clear();
}

}  // namespace fairfeed::worker
