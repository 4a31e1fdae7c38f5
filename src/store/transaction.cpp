#include "store/transaction.h"

#include <cassert>
#include <utility>

namespace fairfeed::store {

Database& Transaction::database() {
  finish_commit();
  return database_;
}

Database& Transaction::begin() {
  if (!database().in_transaction()) database_.begin_writing();
  if (savepoint_ && !savepoint_->has_written) {
    database_.begin_savepoint();
    savepoint_->has_written = true;
  }
  return database_;
}

void Transaction::begin_savepoint() {
  assert(!savepoint_);
  finish_commit();
  savepoint_ = {actions_.size(), undos_.size()};
}

void Transaction::release_savepoint() {
  if (std::exchange(savepoint_, {}).value_or(Savepoint{}).has_written) database_.release_savepoint();
}

void Transaction::roll_back_savepoint() {
  const std::optional<Savepoint> savepoint = std::exchange(savepoint_, {});
  if (!savepoint) return;
  actions_.resize(savepoint->actions);
  undo_down_to(savepoint->undos);
  if (savepoint->has_written) database_.roll_back_savepoint();
}

void Transaction::commit() {
  begin_commit();
  finish_commit();
}

void Transaction::begin_commit() {
  assert(!savepoint_);
  const bool has_written = database().in_transaction();
  if (has_written) {
    for (Participant* participant : participants_) participant->save();
    database_.begin_commit();
  }
  in_flight_ = {std::exchange(actions_, {}), undos_.size(), has_written};
}

void Transaction::finish_commit() {
  const std::optional<InFlight> commit = std::exchange(in_flight_, {});
  if (!commit) return;
  if (commit->has_written) database_.finish_commit();
  undos_.erase(undos_.begin(), undos_.begin() + static_cast<std::ptrdiff_t>(commit->undos));
  if (commit->has_written) ++writes_;
  ++commits_;
  for (const auto& action : commit->actions) action();
}

void Transaction::roll_back() noexcept {
  assert(!in_flight_);
  database_.roll_back();
  savepoint_.reset();
  actions_.clear();
  undo_down_to(0);
  for (Participant* participant : participants_) participant->forget();
}

void Transaction::undo_down_to(std::size_t count) noexcept {
  for (; undos_.size() > count; undos_.pop_back()) undos_.back()();
}

}  // namespace fairfeed::store
