// The Tree's timers for rate limits: when each node's buckets next have a token, or are full.
#include <algorithm>

#include "core/tree.h"

namespace fairfeed::core {

void Tree::take_tokens(Throttle& throttle, Cost cost) {
  for (Bucket& bucket : throttle.buckets) bucket.take(now_, cost);
  reschedule(throttle);
}

// Recomputes the throttle's state and timer. The caller holds the node, and refreshes it afterwards.
void Tree::reschedule(Throttle& throttle) {
  using enum Throttle::State;
  Time token_at = Time::min();
  Time full_at = Time::min();
  for (const Bucket& bucket : throttle.buckets) {
    token_at = std::max(token_at, bucket.token_at());
    full_at = std::max(full_at, bucket.full_at());
  }

  Node& node = *throttle.node;
  if (throttle.state != full) {
    (throttle.awaited ? awaited_ : refilling_).erase(throttle);
    --node.holds;
  }
  throttle.state = full;
  throttle.awaited = false;
  if (full_at <= now_) return;
  throttle.state = token_at > now_ ? empty : refilling;
  refilling_.insert(throttle, rank_at(throttle.state == empty ? token_at : full_at, 0, nodes_.next_turn()));
  ++node.holds;
  refile(throttle);
}

// Moves the throttle between `awaited_` and `refilling_`. Only a bucket that blocks a job is a reason to wake
// up. An empty one at the root always counts, since `refresh` never visits the root.
void Tree::refile(Throttle& throttle) {
  const Node& node = *throttle.node;
  const bool awaited =
      throttle.state == Throttle::State::empty && (node.waiting > 0 || node.parent == nullptr);
  if (awaited == throttle.awaited) return;
  (throttle.awaited ? awaited_ : refilling_).erase(throttle);
  (awaited ? awaited_ : refilling_).insert(throttle, throttle.rank);
  throttle.awaited = awaited;
}

// Gives the node the buckets that its rule and settings now call for, as empty as those in `old`.
void Tree::renew_buckets(Node& node, std::span<const Bucket> old) {
  const std::vector<Bucket> before(old.begin(), old.end());
  nodes_.set_buckets(node);
  if (!node.throttle) return;
  for (Bucket& bucket : node.throttle->buckets) bucket.take_over_from(before, now_);
  if (node.holds > 0) retime(*node.throttle);
}

void Tree::retime(Throttle& throttle) {
  const Destination held{nodes_, nodes_.hold(*throttle.node)};
  reschedule(throttle);
  refresh(held.node());
}

}  // namespace fairfeed::core
