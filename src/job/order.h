// Puts jobs in an order in which each follows those that it comes after.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <ranges>
#include <utility>
#include <vector>

namespace fairfeed::job {

inline constexpr const char* comes_after_itself =
    R"(this job comes after itself, directly or through others, so it could never start; change its "after")";

/// Calls `visit` once with each of `jobs`, after it has for those among them that `awaited_by` returns for
/// that job. If there is a cycle, it stops and returns a job that is in it.
///
/// This is a depth-first search, with its own stack since a chain of jobs may be very long.
template <class Jobs, class AwaitedBy, class Visit, class Id = std::ranges::range_value_t<Jobs>>
std::optional<Id> visit_in_order(const Jobs& jobs, AwaitedBy awaited_by, Visit visit) {
  enum class Seen : std::uint8_t { no, on_the_path, done };
  std::map<Id, Seen> seen;
  for (const Id start : jobs) {
    for (std::vector<Id> stack{start}; !stack.empty();) {
      const Id job = stack.back();
      if (seen[job] != Seen::no) {
        if (std::exchange(seen[job], Seen::done) == Seen::on_the_path) visit(job);
        stack.pop_back();
        continue;
      }
      seen[job] = Seen::on_the_path;
      for (const Id other : awaited_by(job)) {
        if (seen[other] == Seen::on_the_path) return job;
        if (seen[other] == Seen::no) stack.push_back(other);
      }
    }
  }
  return std::nullopt;
}

}  // namespace fairfeed::job
