#include "core/run_times.h"

#include <algorithm>

#include "core/limits.h"

namespace fairfeed::core {

void RunTimes::make_room(std::uint64_t kind) {
  if (kinds_.size() < limits::remembered_kinds &&
      std::ranges::find(kinds_, kind, &Kind::kind) == kinds_.end())
    kinds_.push_back({kind});
}

// The first eight run times count equally. Each later one has a weight of an eighth.
void RunTimes::add(std::uint64_t kind, Duration ran) {
  if (Kind* known = use(kind)) *known = {kind, known->mean_with(ran), {}, std::min(known->samples + 1, 7)};
}

void RunTimes::note_overrun(std::uint64_t kind, Duration age) {
  if (Kind* known = use(kind)) known->overrun = std::max(known->overrun, age);
}

std::optional<Duration> RunTimes::of(std::uint64_t kind) const {
  const auto known = std::ranges::find(kinds_, kind, &Kind::kind);
  if (known == kinds_.end() || (known->samples == 0 && known->overrun == Duration::zero()))
    return std::nullopt;
  return known->overrun > known->mean ? known->mean_with(known->overrun) : known->mean;
}

// Moves the kind to the front. A new kind replaces the last one.
RunTimes::Kind* RunTimes::use(std::uint64_t kind) {
  auto known = std::ranges::find(kinds_, kind, &Kind::kind);
  if (known == kinds_.end()) {
    if (kinds_.empty()) return nullptr;
    *--known = {kind};
  }
  std::rotate(kinds_.begin(), known, known + 1);
  return kinds_.data();
}

}  // namespace fairfeed::core
