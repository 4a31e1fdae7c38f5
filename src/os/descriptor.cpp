#include "os/descriptor.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>

namespace fairfeed::os {

void throw_errno(const std::string& action) {
  throw std::system_error(errno, std::generic_category(), action);
}

void Descriptor::close() noexcept {
  if (fd_ >= 0) ::close(std::exchange(fd_, -1));
}

Descriptor open_file(const std::filesystem::path& path, int flags) {
  const std::string action = "cannot open " + path.string();
  return {::open(path.c_str(), flags | O_CLOEXEC, S_IRUSR | S_IWUSR), action.c_str()};
}

// A hardened kernel refuses an executable memfd, but kernels before 6.3 reject the flag that prevents one.
Descriptor memory_file(const char* label) {
  constexpr unsigned noexec_seal = 8;  // MFD_NOEXEC_SEAL
  int fd = ::memfd_create(label, MFD_CLOEXEC | MFD_ALLOW_SEALING | noexec_seal);
  if (fd < 0 && errno == EINVAL) fd = ::memfd_create(label, MFD_CLOEXEC | MFD_ALLOW_SEALING);
  return {fd, "cannot make a file in memory"};
}

void sync_name(const std::filesystem::path& path) {
  const int folder = ::open(std::filesystem::absolute(path).parent_path().c_str(), O_RDONLY | O_CLOEXEC);
  if (folder < 0) return;
  if (const Descriptor owned{folder, ""}; ::fsync(folder) != 0 && errno != EINVAL)
    throw_errno("cannot write " + path.string());
}

bool lock_byte(const Descriptor& file, off_t byte) {
  struct flock lock {
    .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1
  };
  return ::fcntl(file.get(), F_SETLK, &lock) == 0;
}

void unlock_byte(const Descriptor& file, off_t byte) {
  struct flock lock {
    .l_type = F_UNLCK, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1
  };
  ::fcntl(file.get(), F_SETLK, &lock);
}

pid_t holder_of_byte(const Descriptor& file, off_t byte) {
  struct flock lock {
    .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1
  };
  return ::fcntl(file.get(), F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK ? lock.l_pid : 0;
}

void ensure_standard_descriptors() {
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (::fcntl(fd, F_GETFD) < 0 && ::open("/dev/null", O_RDWR) != fd) throw_errno("cannot open /dev/null");
  }
}

Pipe make_pipe() {
  std::array<int, 2> ends{-1, -1};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw_errno("cannot make a pipe");
  return {{ends[0], ""}, {ends[1], ""}};
}

void write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(fd, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(written));
    } else if (errno == EAGAIN) {
      pollfd room{fd, POLLOUT, 0};
      wait_for({&room, 1});
    } else if (errno != EINTR) {
      throw_errno("cannot write output");
    }
  }
}

void wait_for(std::span<pollfd> fds, std::optional<Clock::time_point> deadline) {
  for (;;) {
    timespec timeout{};
    if (deadline) {
      const std::chrono::nanoseconds left = std::max(*deadline - Clock::now(), Clock::duration::zero());
      timeout = {left / std::chrono::seconds{1}, (left % std::chrono::seconds{1}).count()};
    }
    if (::ppoll(fds.data(), fds.size(), deadline ? &timeout : nullptr, nullptr) >= 0) return;
    if (errno != EINTR) throw_errno("cannot wait for events");
  }
}

}  // namespace fairfeed::os
