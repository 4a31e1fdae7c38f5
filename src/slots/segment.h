// The shared memory between one feeder and its workers, and the lock-free steps that move a slot along:
//
//   free --post--> ready --take--> taken --finish--> done --release--> free
//
// Each step takes effect in one atomic write of the slot's state, so a process killed at any instruction
// leaves every slot in one of these four, and holds no lock.
//
// A worker may be a user's own program, and may overwrite the memory by mistake. So the feeder keeps its own
// record of what it posted, and both sides check every index and size that they read from the segment.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "job/job.h"
#include "os/descriptor.h"

namespace fairfeed::slots {

enum class SlotId : std::uint32_t {};
enum class WorkerId : std::uint32_t {};  ///< a worker's number, below limits::max_workers

/// A job in a slot. The views are valid until the worker finishes it.
struct JobView {
  std::string_view id;
  std::string_view user;
  std::string_view command;
  int attempt = 0;
  core::Duration timeout{};
  std::string_view details;  ///< See job::encode_slot_details.
};

/// The flags by which each side knows whether the other needs waking.
struct Bells {
  /// A worker that ends a job wakes the feeder if fewer jobs than this are ready. Zero means it is awake.
  std::atomic<std::uint32_t>& feeder_wants;
  std::span<std::atomic<std::uint8_t>> worker_sleeps;
};

class Segment {
 public:
  static constexpr std::uint32_t version = 3;

  /// Makes a segment. It has no name, so only a process that is given `file()` can map it.
  explicit Segment(std::size_t slots);

  /// Maps another process's segment. Throws std::runtime_error if it is damaged, or of another version.
  explicit Segment(os::Descriptor file);

  Segment(const Segment&) = delete;
  Segment& operator=(const Segment&) = delete;
  ~Segment();

  [[nodiscard]] const os::Descriptor& file() const { return file_; }
  [[nodiscard]] Bells bells() const;

  /// Returns the number of ready jobs. It may be one too high while a worker is in the middle of `take`.
  [[nodiscard]] std::size_t backlog() const;

  // The feeder's steps.
  [[nodiscard]] static bool fits(const JobView& job);
  void post(SlotId slot, job::JobId job, const JobView& view);
  [[nodiscard]] bool is_done(SlotId slot) const;
  [[nodiscard]] std::optional<WorkerId> taker_of(SlotId slot) const;

  /// Returns whether the slot's job has been taken, and its worker has not yet called `stop_clock`.
  [[nodiscard]] bool is_running(SlotId slot) const;

  /// Returns a `timed_out` outcome for an unresponsive worker's job. The slot stays taken until it is done.
  [[nodiscard]] job::Outcome overdue_outcome(SlotId slot, core::Duration runtime) const;

  /// Asks the slot's current or future worker to stop, if the slot holds `job`. Returns the current worker.
  std::optional<WorkerId> ask_to_stop(SlotId slot, job::JobId job, job::Stop how);

  /// Marks every job that is still ready as done, with the ending `withdrawn`.
  void withdraw_all();

  /// Frees a slot that is done, and returns its outcome. A corrupt outcome becomes `lost`, and a success that
  /// came after the job's timeout becomes `timed_out`.
  job::Outcome release(SlotId slot);

  // A worker's steps. The feeder also calls `finish`, for a worker that has died. `take` and `job`
  // throw std::runtime_error if they meet damage.

  /// Takes the ready job that was posted first. Returns nothing if no job is ready.
  std::optional<SlotId> take(WorkerId worker);
  [[nodiscard]] std::optional<job::Stop> stop_asked_of(SlotId slot) const;
  [[nodiscard]] JobView job(SlotId slot) const;
  [[nodiscard]] std::optional<job::WallTime> started(SlotId slot) const;
  void stop_clock(SlotId slot, core::Duration runtime);
  /// Records what the job used. This overwrites its text, so call it just before `finish`.
  void report(SlotId slot, const job::Consumption& used);
  void finish(SlotId slot, job::Ending ending, int code, core::Duration runtime);

 private:
  struct Header;
  struct Slot;
  struct Posted {
    job::JobId job{};
    int attempt = 0;
    bool is_long = false;
    core::Duration timeout{};
  };

  void map(std::size_t bytes);
  void lay_out(std::size_t slots);
  [[nodiscard]] Slot& at(SlotId slot) const;
  [[nodiscard]] std::span<char> text_of(SlotId slot, std::size_t size) const;

  os::Descriptor file_;
  std::span<std::byte> memory_;
  Header* header_ = nullptr;
  std::span<Slot> slots_;
  std::span<std::atomic<SlotId>> order_;
  std::span<char> long_texts_;

  // Only the feeder uses these.
  std::vector<Posted> posted_;  // by SlotId
  std::uint64_t next_serial_ = 0;
};

}  // namespace fairfeed::slots
