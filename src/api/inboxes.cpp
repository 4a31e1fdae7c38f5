#include "api/inboxes.h"

#include <algorithm>
#include <cassert>

namespace fairfeed::api {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t bytes_of_a_large_request = 64'000;
constexpr Duration credit = 20ms;         // lets an occasional slow request start at once
constexpr Duration dispatch_lull = 20ms;  // after this long with no dispatch, nothing is throttled

}  // namespace

// A request that was parked until the queue changed counts as quick, since it only checks again.
void Inboxes::add(Pending pending) {
  const Request& request = pending.request;
  const Route* route = pending.route;
  const bool scans = route != nullptr && route->effect == Effect::scans;
  const bool writes_much =
      route != nullptr && route->who != Who::workers &&
      (route->effect == Effect::writes_many || request.body.size() > bytes_of_a_large_request);
  if (!pending.next_step && (pending.until || !(scans || writes_much))) {
    std::deque<Pending>& inbox = quick_[request.caller.id];
    return inbox.push_back(std::move(pending));
  }
  assert(route != nullptr);
  Slow& slow = slow_[request.caller.id + '\n' + std::string{route->method} + std::string{route->path}];
  slow.scans = scans;
  slow.waiting.push_back(std::move(pending));
}

std::optional<Pending> Inboxes::take_quick() {
  if (quick_.empty()) return std::nullopt;
  auto inbox = quick_.upper_bound(last_quick_);
  if (inbox == quick_.end()) inbox = quick_.begin();
  last_quick_ = inbox->first;
  Pending pending = std::move(inbox->second.front());
  inbox->second.pop_front();
  if (inbox->second.empty()) quick_.erase(inbox);
  return pending;
}

std::optional<Pending> Inboxes::take_slow(Time now) {
  std::erase_if(
      slow_, [&](const auto& entry) { return entry.second.waiting.empty() && entry.second.paid_at <= now; });
  taken_ = nullptr;
  for (auto& [name, slow] : slow_) {
    if (start_of(slow) <= now && (taken_ == nullptr || slow.paid_at < taken_->paid_at)) taken_ = &slow;
  }
  if (taken_ == nullptr) return std::nullopt;
  Pending pending = std::move(taken_->waiting.front());
  taken_->waiting.pop_front();
  return pending;
}

// The debt from earlier requests is capped at `credit`, so time used while the server was idle is forgiven.
void Inboxes::charge(Duration took, Time now) {
  assert(taken_ != nullptr);
  if (now < last_dispatch_ + dispatch_lull) last_dispatch_ += took;  // no job could be dispatched meanwhile
  const auto rivals = std::ranges::count_if(
      slow_, [&](const auto& entry) { return &entry.second != taken_ && !entry.second.waiting.empty(); });
  taken_->paid_at =
      std::clamp(taken_->paid_at, now, now + credit) + took * (taken_->scans ? 4 : 2) * (1 + rivals);
}

std::vector<Pending> Inboxes::take_all_slow() {
  std::vector<Pending> all;
  for (auto& [name, slow] : std::exchange(slow_, {}))
    std::ranges::move(slow.waiting, std::back_inserter(all));
  return all;
}

Time Inboxes::next_slow() const {
  Time next = Time::max();
  for (const auto& [name, slow] : slow_) next = std::min(next, start_of(slow));
  return next;
}

Time Inboxes::start_of(const Slow& slow) const {
  return slow.waiting.empty() ? Time::max() : std::min(slow.paid_at - credit, last_dispatch_ + dispatch_lull);
}

}  // namespace fairfeed::api
