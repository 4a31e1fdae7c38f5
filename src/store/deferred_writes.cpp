#include "store/deferred_writes.h"

#include <cassert>

#include "store/deferred_entries.h"

namespace fairfeed::store {
namespace {

constexpr std::chrono::seconds fold_every{1};
// A shared queue's callers wait for a fold, so it has at most about 16,000 jobs, and a few thousand pages.
constexpr std::size_t most_bytes_when_shared = 600'000;

}  // namespace

DeferredWrites::DeferredWrites(Transaction& transaction, Mode mode)
    : Participant(transaction),
      mode_(mode),
      journal_(transaction.database(), mode == Mode::run ? "run" : "shared") {}

DeferredWrites::~DeferredWrites() {
  if (is_enabled_ && mode_ == Mode::shared) transaction().database().driver().before_use_of({}, {});
}

void DeferredWrites::enable() {
  is_enabled_ = true;
  if (mode_ == Mode::run) return;
  transaction().database().driver().before_use_of({"waiting", "attempt"}, [this] {
    if (!is_use_harmless_) fold();
  });
}

// No entry is made inside a savepoint, and each commit saves them all. So after any rollback, the entries are
// exactly those of the stored journal.
void DeferredWrites::begin_entry(WallTime now) {
  assert(is_enabled_ && !transaction().has_savepoint());
  if (!is_read_) fold();
  if (entries_.empty()) next_fold_ = now + fold_every;
  now_ = now;
}

void DeferredWrites::note_start(const feeder::Row& row, WallTime now) {
  begin_entry(now);
  pack_start(entries_, row);
  if (mode_ == Mode::run) return;
  feeder::Place& last = index_.last_started.try_emplace(row.stream, row.place).first->second;
  last = std::max(last, row.place);
}

void DeferredWrites::note_end(const job::Outcome& outcome, job::Verdict verdict, WallTime now) {
  begin_entry(now);
  pack_end(entries_, outcome, verdict, now);
  if (mode_ == Mode::run) return;
  const auto id = static_cast<std::size_t>(outcome.job);
  index_.verdicts[id / attempts_in_a_page].at(id % attempts_in_a_page) = verdict;
}

void DeferredWrites::use_line(const Position& from, const std::function<void()>& use) {
  const auto last = index_.last_started.find(from.stream);
  use_tables(last == index_.last_started.end() || last->second < from.place, use);
}

// Any other write to `attempt` folds first, so a deferred verdict is newer than all of its job's rows.
void DeferredWrites::read_states(std::map<job::JobId, job::State>& states,
                                 const std::function<void()>& read) {
  static_assert(job::Verdict{} == job::Verdict::again);
  use_tables(true, read);
  for (auto& [job, state] : states) {
    const auto id = static_cast<std::size_t>(job);
    const auto page = index_.verdicts.find(id / attempts_in_a_page);
    if (page == index_.verdicts.end()) continue;
    const job::Verdict verdict = page->second.at(id % attempts_in_a_page);
    if (verdict != job::Verdict::again) state = job::state_after(verdict);
  }
}

// The index lacks what an earlier process left in the journal, and what a failed fold has half applied.
void DeferredWrites::use_tables(bool is_harmless, const std::function<void()>& use) {
  is_use_harmless_ = is_harmless && is_read_ && !failure_;
  const auto end = [](bool* flag) { *flag = false; };
  const std::unique_ptr<bool, decltype(end)> until_it_ends{&is_use_harmless_};
  use();
}

// Otherwise each of many refused requests could make the same fold, and undo it again.
void DeferredWrites::before_savepoint() {
  if (std::exchange(was_fold_undone_, false)) fold();
}

void DeferredWrites::save() {
  if (failure_) std::rethrow_exception(failure_);
  if (!has_entries()) return;
  if (now_ >= next_fold_ || journal_.is_long(index_.last_started.size() + index_.verdicts.size()) ||
      (mode_ == Mode::shared && entries_.size() > most_bytes_when_shared)) {
    fold();
  } else if (saved_ < entries_.size()) {
    journal_.append(std::string_view{entries_}.substr(std::exchange(saved_, entries_.size())));
  }
}

void DeferredWrites::fold() {
  if (failure_) std::rethrow_exception(failure_);
  if (!is_read_) {
    std::string stored;
    journal_.replay([&](Unpacker& row) { stored += row.rest(); });
    entries_ = std::move(stored);
    saved_ = entries_.size();
    is_read_ = true;
  }
  if (!has_entries()) return;
  assert(saved_ == entries_.size() || !transaction().has_savepoint());
  Database& database = transaction().begin_rearranging();
  transaction().on_rollback([this] {
    forget();
    was_fold_undone_ = true;
  });
  // The entries are taken first, because each statement that applies them calls this function again.
  const std::string entries = std::exchange(entries_, {});
  index_ = {};
  try {
    apply_entries(database, entries, mode_);
    if (std::exchange(saved_, 0) > 0) journal_.clear();
  } catch (...) {
    failure_ = std::current_exception();
    throw;
  }
}

void DeferredWrites::forget() noexcept {
  is_read_ = was_fold_undone_ = false;
  failure_ = nullptr;
  entries_.clear();
  saved_ = 0;
  index_ = {};
}

void apply_deferred_writes(Database& database, Mode mode) {
  Transaction transaction{database};
  DeferredWrites writes{transaction, mode};
  writes.fold();
  transaction.commit();
}

}  // namespace fairfeed::store
