// The Tree's calls that stop jobs. The room that a victim frees is promised to the job that it was stopped
// for. Until that job starts, its demand is set aside in each limit, so that no other job takes the room.
#include <algorithm>

#include "core/tree.h"

namespace fairfeed::core {

std::vector<Job*> Tree::preempt(const FreeSlots& free_slots) {
  std::vector<Job*> victims;
  if (preemption_.is_idle() || !preemption_.begin_look(free_slots)) return victims;
  while (promises_.size() < limits::max_promises) {
    set_promises_aside(true);
    search_.forget(now_);
    std::optional<Promise> promise = preemption_.plan(free_slots);
    if (!promise) break;
    victims.insert(victims.end(), promise->victims.begin(), promise->victims.end());
    set_promises_aside(false);
    nodes_.hold(*promises_.emplace_back(std::move(*promise)).line);
  }
  preemption_.end_look();
  return victims;
}

Time Tree::next_look() const {
  Time next = waiting() > 0 ? preemption_.next_look() : Time::max();
  if (!borrowers_.empty()) next = std::min(next, preemption_.lends_at());
  for (const Promise& promise : promises_) next = std::min(next, promise.expires);
  return next;
}

void Tree::set_promises_aside(bool aside) {
  if (promises_.empty()) aside = false;
  if (std::exchange(are_promises_aside_, aside) == aside) return;
  const Amount sign = aside ? 1 : -1;
  for (const Promise& promise : promises_) {
    const Shape& shape = shape_of(*promise.line);
    for_each_limit(*promise.line, [&](Limit& limit) {
      if (limit.pool() == nullptr) limit.set_aside(shape, sign);
    });
    machines_.set_aside(promise.machine, shape, sign);
  }
  for (const Promise& promise : promises_) refresh(*promise.line);
}

void Tree::drop_promise(std::size_t index) {
  set_promises_aside(false);
  Node& line = *promises_[index].line;
  promises_.erase(promises_.begin() + static_cast<std::ptrdiff_t>(index));
  nodes_.let_go(line);
}

// A victim that has not ended by now is ignoring the order to stop, so nothing may count on its room again.
void Tree::expire_promises() {
  for (std::size_t index = promises_.size(); index-- > 0;) {
    if (promises_[index].expires > now_) continue;
    for (const Job* victim : promises_[index].victims) preemption_.remove(*victim);
    drop_promise(index);
  }
}

void Tree::forget_stoppable(Job& job) {
  preemption_.remove(job);
  for (Promise& promise : promises_) std::erase(promise.victims, &job);
}

// Returns the job of a promise whose room is now free, if there is one. That job must then be started.
Assignment Tree::keep_a_promise(bool on_machines) {
  for (std::size_t index = 0; index < promises_.size();) {
    Node& line = *promises_[index].line;
    const MachineId machine = promises_[index].machine;
    if (line.waiting == 0) {
      drop_promise(index);
      continue;
    }
    set_promises_aside(true);
    search_.forget(now_);
    const Shape& shape = shape_of(line);
    const bool is_due = promises_[index].victims.empty();
    bool has_room = !on_machines || machines_.can_keep_promise(machine, shape, is_due);
    for_each_limit(line, [&](Limit& limit) {
      has_room = has_room && (limit.pool() != nullptr ? search_.has_room(limit, shape)
                                                      : limit.has_promised_room_for(shape, is_due));
    });
    if (!has_room) {
      ++index;
      continue;
    }
    drop_promise(index);
    search_.forget(now_);
    const Node* node = &line;
    while (node->is_ready()) node = node->parent;
    if (node->parent == nullptr && node->is_open()) return {line.jobs.first(), machine};
  }
  set_promises_aside(true);
  return {};
}

}  // namespace fairfeed::core
