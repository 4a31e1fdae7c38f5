#include "store/transaction.h"

#include <cassert>
#include <utility>

namespace fairfeed::store {

Database& Transaction::begin() {
  has_changes_ = true;
  return begin_rearranging();
}

Database& Transaction::begin_rearranging() {
  if (!database_.in_transaction()) database_.begin_writing();
  if (savepoint_ && !savepoint_->has_written) {
    database_.begin_savepoint();
    savepoint_->has_written = true;
  }
  return database_;
}

void Transaction::begin_savepoint() {
  assert(!savepoint_);
  for (Participant* participant : participants_) participant->before_savepoint();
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
  finish_commit();
  const bool has_written = database_.in_transaction();
  if (has_written) {
    for (Participant* participant : participants_) participant->save();
    database_.begin_commit();
  }
  has_changes_ = false;
  in_flight_ = {std::exchange(actions_, {}), undos_.size(), has_written};
  if (commit_descriptor() < 0) finish_commit();
}

void Transaction::finish_commit() {
  assert(!savepoint_);
  const std::optional<InFlight> commit = std::exchange(in_flight_, {});
  if (!commit) return;
  try {
    if (commit->has_written) database_.finish_commit();
  } catch (const std::exception& error) {
    const Fate fate = kind_of(error) == DatabaseError::Kind::lost ? Fate::unknown : Fate::rolled_back;
    for (const auto& listener : commit->listeners) listener(fate);
    throw;
  }
  undos_.erase(undos_.begin(), undos_.begin() + static_cast<std::ptrdiff_t>(commit->undos));
  if (commit->has_written) ++writes_;
  ++commits_;
  for (const auto& action : commit->actions) action();
  for (const auto& listener : commit->listeners) listener(Fate::stored);
}

void Transaction::after_commit_in_flight(std::function<void(Fate)> listener) {
  in_flight_ ? in_flight_->listeners.push_back(std::move(listener)) : listener(Fate::stored);
}

void Transaction::roll_back() noexcept {
  savepoint_.reset();
  try {
    finish_commit();
  } catch (const std::exception&) {
    // Its writes are undone with the rest.
  }
  database_.roll_back();
  has_changes_ = false;
  actions_.clear();
  undo_down_to(0);
  for (Participant* participant : participants_) participant->forget();
}

void Transaction::undo_down_to(std::size_t count) noexcept {
  for (; undos_.size() > count; undos_.pop_back()) undos_.back()();
}

}  // namespace fairfeed::store
