// The queue of requests, and their slots. It uses the scheduler as any program would, by its public headers.
#pragma once

#include <functional>
#include <memory>
#include <unordered_set>

#include "fairfeed/scheduler.h"
#include "proxy/exchange.h"
#include "proxy/settings.h"

namespace fairfeed::proxy {

class Admission {
 public:
  /// `on_drop` is called for a request that has been waiting, and is shed or expires.
  Admission(const Settings& settings, Rules rules, std::function<void(Exchange&, const Refusal&)> on_drop);

  [[nodiscard]] const Rules& rules() const { return *rules_; }

  /// Applies new rules to all the requests that it has. If it throws, the old ones stay.
  void replace(Rules rules);

  /// Queues a request that has been read in full. Throws a Refusal if it cannot.
  void add(Exchange& exchange);

  /// Gives a slot to the next request, and returns it. Returns null if none can start.
  Exchange* next();

  /// Charges for these bytes of the reply.
  void count(Exchange& exchange, std::string_view bytes);

  /// Takes the request out of the queue, or settles its cost and frees its slot, if it has either.
  void release(Exchange& exchange, bool has_hung_up);

  /// Takes all the waiting requests out of the queue, and returns them.
  std::vector<Exchange*> release_waiting();

  void set_slots(std::size_t slots);
  [[nodiscard]] std::size_t slots() const { return slots_; }
  [[nodiscard]] std::optional<Clock::time_point> next_token() const { return scheduler_.next_token(); }
  [[nodiscard]] Counters counters() const { return scheduler_.counters(); }
  [[nodiscard]] const std::unordered_set<Exchange*>& all() const { return all_; }

 private:
  [[nodiscard]] Policy<core::Subject*> policy_for(const Rules& rules) const;
  [[nodiscard]] policy::Classified classify(const Exchange& exchange, const KeyHolder* holder,
                                            const policy::Classifier& classifier) const;
  [[nodiscard]] double final_cost(Exchange& exchange, bool has_hung_up);
  Exchange& leave_queue(core::Subject* subject);

  const Settings& settings_;
  std::unique_ptr<const Rules> rules_;
  std::unique_ptr<const policy::Classifier> classifier_;
  Scheduler<core::Subject*> scheduler_;
  std::unordered_set<Exchange*> all_;  // those that wait or have a slot
  std::size_t slots_;
  double output_a_second_ = 0;  // of recent requests, in tokens
};

}  // namespace fairfeed::proxy
