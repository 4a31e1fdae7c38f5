// The machines of a simulation, as they come and go, and their free slots.
#pragma once

#include <cstdint>
#include <vector>

#include "sim/job.h"

namespace fairfeed::sim {

class Fleet {
 public:
  /// Describes the setup's machines to the tree. Both must outlive it.
  Fleet(core::Tree& tree, const Setup& setup);

  [[nodiscard]] bool empty() const { return slots_.empty(); }
  [[nodiscard]] const core::Nodes::Fleet& peak() const { return peak_; }

  [[nodiscard]] Duration next_change() const { return changes_.empty() ? Duration::max() : changes_[0].at; }
  void change_until(Duration now);

  /// Offers the tree every free slot.
  void offer();
  [[nodiscard]] std::optional<std::size_t> free_slots(std::size_t machine) const;

  /// Returns the first machine that has room for a job of `line`, or else the one that comes nearest.
  std::size_t likeliest_for(const core::Node& line);
  void count_running(std::size_t machine, int change) { running_[machine] += change; }

 private:
  void set(std::size_t machine, const MachineSpec& spec, std::int64_t slots);

  core::Tree& tree_;
  std::span<const MachineChange> changes_;  // those that are still to come
  std::vector<std::int64_t> slots_;         // by machine
  std::vector<std::int64_t> running_;       // given starts can make one exceed its slots
  core::Nodes::Fleet peak_;
};

}  // namespace fairfeed::sim
