// What one key's jobs have taken, by their kind.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/units.h"

namespace fairfeed::core {

/// Keeps the recent mean run time of the kinds that were used last, up to limits::remembered_kinds of them.
/// Only `make_room` allocates, so the other calls cannot fail.
class RunTimes {
 public:
  /// Makes sure that a run time of `kind` can be recorded.
  void make_room(std::uint64_t kind);

  void add(std::uint64_t kind, Duration ran);

  /// Records that a job is still running at this age. It counts as if it had just ended, until one does end.
  void note_overrun(std::uint64_t kind, Duration age);

  [[nodiscard]] std::optional<Duration> of(std::uint64_t kind) const;

 private:
  struct Kind {
    [[nodiscard]] Duration mean_with(Duration ran) const { return mean + (ran - mean) / (samples + 1); }

    std::uint64_t kind = 0;
    Duration mean{};
    Duration overrun{};
    int samples = 0;
  };

  Kind* use(std::uint64_t kind);

  std::vector<Kind> kinds_;  // the one that was used last comes first
};

}  // namespace fairfeed::core
