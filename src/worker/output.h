// A job's output, held until the job ends and then written in one piece.
#pragma once

#include <filesystem>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "os/descriptor.h"
#include "os/file_lock.h"

namespace fairfeed::worker {

/// Where a job's output goes: standard output and error as two channels, or as one.
class Sink {
 public:
  virtual ~Sink() = default;
  [[nodiscard]] virtual std::size_t channels() const = 0;
  virtual void append(std::size_t channel, std::string_view bytes) = 0;
  /// This is called when the job has ended.
  virtual void flush() {}
};

/// Returns the lock that a process must hold while it writes to the run's standard output or error.
os::FileLock output_lock(const std::filesystem::path& queue);

/// Buffers each job's output for the worker's standard output and error. When both lead to the same file they
/// are one channel, so a job's lines stay in the order in which it wrote them.
class Output final : public Sink {
 public:
  /// Set `under_bars` if progress bars are drawn below the cursor. They are then erased before each write.
  Output(const std::filesystem::path& queue, bool under_bars);

  [[nodiscard]] std::size_t channels() const override { return channels_.size(); }

  /// Buffers the bytes, spilling past limits::max_output_in_memory to an unnamed file in the queue's folder.
  /// If that fails, it holds the output lock and writes straight through, so a full disk loses no output.
  void append(std::size_t channel, std::string_view bytes) override;

  /// Writes out the job's buffered output. Throws std::system_error if that fails.
  void flush() override;

 private:
  struct Channel {
    int target = -1;
    os::Descriptor spill;
    off_t spilled = 0;
    std::string recent;  // the output that comes after what is in `spill`
    bool mid_line = false;
  };

  bool spill(Channel& channel);
  void write_out(Channel& channel);

  std::filesystem::path queue_;
  bool under_bars_;
  os::FileLock lock_;
  std::unique_lock<os::FileLock> turn_{lock_, std::defer_lock};
  std::vector<Channel> channels_;
};

}  // namespace fairfeed::worker
