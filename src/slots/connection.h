// A worker's side of the slots.
#pragma once

#include <filesystem>
#include <optional>

#include "os/descriptor.h"
#include "slots/segment.h"

namespace fairfeed::slots {

/// A connection holds one job at a time. If it is destroyed, or its process dies, that job is reported lost.
class Connection {
 public:
  /// Throws std::runtime_error if no feeder is serving the queue, or it has all the workers that it can take.
  explicit Connection(const std::filesystem::path& queue);

  /// Waits for a job and returns it. Returns nothing once the feeder has gone.
  std::optional<JobView> take();

  [[nodiscard]] bool holds_a_job() const { return slot_.has_value(); }

  /// Returns a descriptor that turns readable if the feeder goes or asks the job to stop. Then call `listen`.
  [[nodiscard]] int fd() const { return socket_.get(); }
  enum class Order : std::uint8_t { go_on, stop, stop_soon, feeder_gone };
  Order listen();
  [[nodiscard]] bool is_asked_to_stop() const { return slot_ && segment_.stop_asked_of(*slot_); }

  /// Returns how long ago the job was taken.
  [[nodiscard]] core::Duration age() const;

  /// Marks the job as ended, so that it cannot time out before a delayed `finish`. Returns its run time.
  core::Duration stop_clock();

  void report(const job::Consumption& used) { segment_.report(slot_.value(), used); }
  void finish(job::Ending ending, int code, core::Duration runtime);

 private:
  bool feeder_lives(std::optional<os::Clock::time_point> wait_until);

  os::Descriptor socket_;
  WorkerId worker_{};
  Segment segment_;
  std::optional<SlotId> slot_;
  os::Clock::time_point taken_at_;
  os::Clock::time_point next_check_;
};

}  // namespace fairfeed::slots
