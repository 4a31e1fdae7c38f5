// An owned file descriptor, and the few calls that every user of one needs.
#pragma once

#include <poll.h>

#include <chrono>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace fairfeed::os {

/// Throws std::system_error for errno; `action` reads like "cannot open x".
[[noreturn]] void throw_errno(const std::string& action);

class Descriptor {
 public:
  Descriptor() = default;

  /// Owns the result of the system call just made, or throws its error as `action`.
  Descriptor(int fd, const char* action) : fd_(fd) {
    if (fd < 0) throw_errno(action);
  }
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor() { close(); }

  [[nodiscard]] int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }
  void close() noexcept;

 private:
  int fd_ = -1;
};

/// Opens with O_CLOEXEC. A file that it creates is private to its owner.
Descriptor open_file(const std::filesystem::path& path, int flags);

/// A file in memory that has no name, can be sealed, and cannot be run. `label` shows in /proc.
Descriptor memory_file(const char* label);

/// Puts on disk the name of a file or folder that was just made or renamed. A folder that cannot be read or
/// synced is left as it is.
void sync_name(const std::filesystem::path& path);

/// If one were closed, the next file to be opened, perhaps a queue, would get what is written to it.
void ensure_standard_descriptors();

struct Pipe {
  Descriptor read;
  Descriptor write;
};
Pipe make_pipe();

/// Writes every byte, waiting if `fd` is non-blocking and full.
void write_all(int fd, std::string_view bytes);

using Clock = std::chrono::steady_clock;

/// Waits until one of `fds` has an event, or until `deadline` if there is one.
void wait_for(std::span<pollfd> fds, std::optional<Clock::time_point> deadline = {});

}  // namespace fairfeed::os
