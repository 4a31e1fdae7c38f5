// The Tree's calls that let jobs *borrow*: start past a limit that lends, on room that no other job wants.
//
// Such a limit is lifted for one pick, and only after a pick has found nothing. So the borrowers are ordered
// by the policy as usual, and never go before a job that is within its limits. The limit does not count them.
#include <algorithm>

#include "core/tree.h"

namespace fairfeed::core {

// Returns false if no waiting job could borrow. Nothing is lent while it could not be taken back.
bool Tree::start_lending(bool on_machines) {
  if (!preemption_.can_lend()) return false;
  for (Node* line : borrowers_) {
    bool is_idle = !on_machines || machines_.any_open_has_room_for(*line->shape);
    for_each_limit(*line, [&](Limit& limit) {
      is_idle = is_idle && (limit.lends() ||
                            (search_.has_room(limit, *line->shape) && search_.head_of(limit) == nullptr));
    });
    if (is_idle) lent_to_.push_back(line);
  }
  if (lent_to_.empty()) return false;
  if (on_machines) machines_.withdraw_wanted();
  set_lent(true);
  return true;
}

void Tree::stop_lending() {
  set_lent(false);
  lent_to_.clear();
}

void Tree::set_lent(bool is_lent) {
  for (Node* line : lent_to_) for_each_limit(*line, [&](Limit& limit) { limit.set_lent(is_lent); });
  for (Node* line : lent_to_) refresh(*line);
}

// A job borrows if it is picked through a lifted limit. One that is adopted borrows if its limit is full.
void Tree::take_limits(const Job& job, Time started, std::uint64_t serial) {
  const Shape& shape = *job.line->shape;
  bool borrows = false;
  for_each_limit(*job.line, [&](Limit& limit) {
    borrows =
        borrows || (shape.may_borrow && limit.lends() && (limit.is_lent() || !limit.has_room_for(shape)));
  });
  if (borrows) borrowed_.insert(&job);
  for_each_limit(*job.line, [&](Limit& limit) {
    if (!borrows || !limit.lends()) limit.take(job, started, serial);
  });
}

void Tree::give_back_limits(const Job& job) {
  const bool borrowed = job.line->shape->may_borrow && borrowed_.erase(&job) > 0;
  for_each_limit(*job.line, [&](Limit& limit) {
    if (!borrowed || !limit.lends()) limit.give_back(job);
  });
}

}  // namespace fairfeed::core
