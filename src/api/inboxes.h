// The requests that wait for the server's one thread, and whose turn it is.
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
  std::optional<Time> until;  ///< while it is waiting, or has waited, for the queue to change or for a pause
  std::function<Result(Call&)> next_step;
  std::optional<Reply> if_cut_short;  ///< of its latest step that was committed
};

/// Quick requests go by caller, in turn. Slow ones, which scan or write much, share the server's time by how
/// long each took: whoever has had least goes next. While jobs are being dispatched, all the scans together
/// get a quarter of the time, or all the large writes a half.
class Inboxes {
 public:
  void add(Pending pending);

  std::optional<Pending> take_quick();

  /// Once it has been served, call `charge` with the same `now`.
  std::optional<Pending> take_slow(Time now);
  void charge(Duration took, Time now);

  /// Takes out those that are slow, in no set order.
  std::vector<Pending> take_all_slow();

  void note_dispatch(Time now) { last_dispatch_ = now; }

  [[nodiscard]] bool has_quick() const { return !quick_.empty(); }

  /// When there will be one to take.
  [[nodiscard]] Time next_slow() const;

 private:
  // One caller's slow requests of one route.
  struct Slow {
    std::deque<Pending> waiting;
    bool scans = false;
    Time paid_at;  // when its past requests will have been paid for
  };

  [[nodiscard]] Time start_of(const Slow& slow) const;

  std::map<std::string, std::deque<Pending>> quick_;  // by Caller::id
  std::string last_quick_;
  std::map<std::string, Slow> slow_;
  Slow* taken_ = nullptr;
  Time last_dispatch_;
};

}  // namespace fairfeed::api
