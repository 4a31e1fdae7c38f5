// Buffers the starts and ends of attempts, and writes them to the tables in bulk.
//
// Users are served in turn, so the jobs of one commit are scattered over the tables, and changing their rows
// would rewrite two pages for each user. Instead a commit adds one row to a journal. About once a second the
// journal is folded: its entries are applied to the tables in key order, and it is emptied.
//
// Until then, a started job still has its row in `waiting`, and an ended job has no row in `attempt`. In a
// run nothing looks up a job's state. In a shared queue any statement that uses either table causes a fold
// first, so no reader can tell. Only `use_line` and `read_states` avoid that, since most turns need them.
#pragma once

#include <array>
#include <exception>
#include <map>
#include <unordered_map>

#include "store/journal.h"
#include "store/lines.h"
#include "store/mode.h"

namespace fairfeed::store {

/// A shared queue begins to defer when this many jobs start or end in one commit.
inline constexpr std::size_t usual_least_deferred = 32;

class DeferredWrites final : Transaction::Participant {
 public:
  /// The entries that an earlier process left in the journal are folded before anything is added to them.
  DeferredWrites(Transaction& transaction, Mode mode);
  DeferredWrites(const DeferredWrites&) = delete;
  DeferredWrites& operator=(const DeferredWrites&) = delete;
  ~DeferredWrites() override;

  /// Allows writes to be deferred from now on. In a shared queue, every later statement that uses `waiting`
  /// or `attempt` then folds first. See Driver::before_use_of.
  void enable();
  [[nodiscard]] bool is_enabled() const { return is_enabled_; }

  [[nodiscard]] bool has_entries() const { return !entries_.empty(); }
  void note_start(const feeder::Row& row, WallTime now);
  void note_end(const job::Outcome& outcome, job::Verdict verdict, WallTime now);
  /// Applies the buffered writes to the tables. In a run, call this before a job is queued again.
  void fold();

  /// Calls `use`, which may read or add only one stream's rows of `waiting`, from the place `from` on. That
  /// causes no fold if all of the stream's deferred starts are before `from`.
  void use_line(const Position& from, const std::function<void()>& use);
  /// Calls `read`, which fills `states` from the tables and may not use `waiting`, and then corrects the
  /// state of each job whose end is deferred. That causes no fold.
  void read_states(std::map<job::JobId, job::State>& states, const std::function<void()>& read);

 private:
  static constexpr std::size_t attempts_in_a_page = 64;

  // An index of the entries, which only a shared queue keeps. It has about one element for each page that a
  // fold will change.
  struct Index {
    std::unordered_map<StreamId, feeder::Place> last_started;
    std::unordered_map<std::size_t, std::array<job::Verdict, attempts_in_a_page>> verdicts;  // by job id
  };

  void use_tables(bool is_harmless, const std::function<void()>& use);
  void before_savepoint() override;
  void save() override;
  void forget() noexcept override;
  void begin_entry(WallTime now);

  const Mode mode_;
  Journal journal_;
  bool is_read_ = false;  // whether entries_ has all that the journal has
  std::string entries_;
  std::size_t saved_ = 0;  // how many bytes of entries_ are in the journal already
  WallTime now_;
  WallTime next_fold_;
  std::exception_ptr failure_;  // of a fold that is half done, and so must never be committed
  Index index_;
  bool is_enabled_ = false;
  bool is_use_harmless_ = false;  // whether the statements that run now need no fold
  bool was_fold_undone_ = false;  // by the rollback of a request
};

/// Applies the writes that were left in that mode's journal, and commits. The caller must hold the queue's
/// lock.
void apply_deferred_writes(Database& database, Mode mode);

}  // namespace fairfeed::store
