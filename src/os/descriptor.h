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

  /// Takes ownership of `fd`, a system call's result. If it is negative, this calls `throw_errno(action)`.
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

/// Opens a file with O_CLOEXEC. If it creates the file, only the owner can read or write it.
Descriptor open_file(const std::filesystem::path& path, int flags);

/// Creates an anonymous in-memory file that can be sealed and cannot be executed. `label` shows in /proc.
Descriptor memory_file(const char* label);

/// Syncs the parent folder of `path`, so that a new or renamed entry survives a crash. It does nothing if
/// that folder cannot be opened or does not support syncing.
void sync_name(const std::filesystem::path& path);

/// Opens /dev/null as any of stdin, stdout and stderr that is closed. Otherwise the next file to be opened,
/// perhaps a queue, would take that number and receive stray output.
void ensure_standard_descriptors();

/// Locks one byte of a file until this process closes the file. Returns false if another process has it.
bool lock_byte(const Descriptor& file, off_t byte);
void unlock_byte(const Descriptor& file, off_t byte);
/// Returns the other process that has locked the byte, or zero.
pid_t holder_of_byte(const Descriptor& file, off_t byte);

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
