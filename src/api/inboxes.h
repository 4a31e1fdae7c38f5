// Holds the requests that wait for the server's one thread, and decides which is served next.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "api/routes.h"

namespace fairfeed::api {

struct Pending {
  Request request;
  Answer answer;
  const Route* route = route_of(request);
  std::optional<Time> until;  ///< when its wait ends; set only if it has been parked
  std::function<Result(Call&)> next_step;
  std::optional<Reply> if_cut_short;  ///< Step::if_cut_short of its latest committed step
};

/// Quick requests are served round-robin by caller. Slow ones, which scan or write many rows, share the
/// server's time fairly: the caller who has had least goes next. While jobs are being dispatched, scans
/// together get at most a quarter of the time, or large writes a half.
class Inboxes {
 public:
  void add(Pending pending);

  std::optional<Pending> take_quick();

  /// Returns the next slow request that is due. After serving it, call `charge` with the same `now`.
  std::optional<Pending> take_slow(Time now);
  void charge(Duration took, Time now);

  /// Removes and returns all the slow requests, in no particular order.
  std::vector<Pending> take_all_slow();

  void note_dispatch(Time now) { last_dispatch_ = now; }

  [[nodiscard]] bool has_quick() const { return !quick_.empty(); }

  /// Returns the earliest time at which `take_slow` will return a request.
  [[nodiscard]] Time next_slow() const;

 private:
  // One caller's slow requests of one route.
  struct Slow {
    std::deque<Pending> waiting;
    bool scans = false;
    Time paid_at;  // when the time charged for its past requests runs out
  };

  [[nodiscard]] Time start_of(const Slow& slow) const;

  std::map<std::string, std::deque<Pending>> quick_;  // keyed by Caller::id
  std::string last_quick_;
  std::map<std::string, Slow> slow_;
  Slow* taken_ = nullptr;
  Time last_dispatch_;
};

}  // namespace fairfeed::api
