// The System V segment and semaphore through which BOINC's schedulers take jobs.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "boinc/project.h"
#include "boinc/segment/layout.h"
#include "boinc/segment/record.h"

namespace fairfeed::boinc {

// These are the states of a slot. Any other value is the pid of the scheduler that holds the slot.
inline constexpr std::int32_t slot_empty = 0;
inline constexpr std::int32_t slot_present = 1;

/// Returns the segment's size. Throws text::InputError if it overflows the int in which BOINC stores it.
std::size_t segment_bytes(const Layout& layout, std::size_t slots);

/// Returns the pid of the process that created the project's segment, if it is still running.
std::optional<pid_t> running_feeder(const Project& project);

bool is_alive(pid_t pid);
key_t semaphore_key(const Project& project);

class Segment {
 public:
  /// Replaces any old segment and semaphore with new ones, empty and not ready, which the destructor removes.
  /// Throws text::InputError if another feeder is running, or std::system_error. `layout` must outlive this.
  Segment(const Project& project, const Layout& layout);
  Segment(const Segment&) = delete;
  Segment& operator=(const Segment&) = delete;
  ~Segment();

  [[nodiscard]] const Layout& layout() const { return layout_; }
  [[nodiscard]] Record header() const { return {layout_, layout_.header(), start_}; }
  [[nodiscard]] std::size_t slot_count() const { return slots_; }
  [[nodiscard]] Record slot(std::size_t index) const { return header().child("wu_results", index); }
  [[nodiscard]] std::atomic_ref<std::int32_t> state(std::size_t index) const;
  void set_ready(bool ready) const;

  /// Empties a slot. Returns false if a scheduler holds it or has emptied it, or if the semaphore is busy.
  [[nodiscard]] bool take_back(std::size_t index) const;

  /// Returns false if the segment or the semaphore has been removed, so that schedulers cannot find it.
  [[nodiscard]] bool is_intact() const;

 private:
  void create(const Project& project);
  void remove() noexcept;

  const Layout& layout_;
  std::size_t slots_;
  std::size_t slot_bytes_;
  std::size_t first_state_;
  int memory_ = -1;
  int semaphore_ = -1;
  std::byte* start_ = nullptr;
};

}  // namespace fairfeed::boinc
