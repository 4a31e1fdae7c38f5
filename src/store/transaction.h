// The one open transaction of a queue, which many requests and a turn of the feeder share.
#pragma once

#include <functional>
#include <vector>

#include "store/database.h"

namespace fairfeed::store {

/// The transaction begins at the first write. Every in-memory copy of the tables registers as a Participant,
/// so that a full rollback resets them all. A request is undone by a savepoint instead, so it registers an
/// undo for each change that it makes to a copy. Actions that must follow a commit are registered here too.
class Transaction {
 public:
  /// State in memory that mirrors the tables.
  class Participant {
   public:
    explicit Participant(Transaction& transaction) : transaction_(transaction) {
      transaction.participants_.push_back(this);
    }
    Participant(const Participant&) = delete;
    Participant& operator=(const Participant&) = delete;
    virtual ~Participant() { std::erase(transaction_.participants_, this); }

    /// This is called just before a savepoint begins.
    virtual void before_savepoint() {}
    /// Writes the participant's buffered changes. This is called just before a commit.
    virtual void save() {}
    /// Drops the participant's cached state. This is called after a full rollback. A change that a savepoint
    /// may undo needs `on_rollback` instead.
    virtual void forget() noexcept = 0;

   protected:
    [[nodiscard]] Transaction& transaction() const { return transaction_; }

   private:
    Transaction& transaction_;
  };

  /// What became of a commit. It is unknown if the connection was lost before the database replied.
  enum class Fate : std::uint8_t { stored, rolled_back, unknown };

  explicit Transaction(Database& database) : database_(database) {}
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;
  ~Transaction() { database_.roll_back(); }

  /// Returns the database, for reading.
  Database& database() { return database_; }
  /// Returns the database with the transaction open, for writing.
  Database& begin();
  /// Does the same for writes that only rearrange what is already committed.
  Database& begin_rearranging();
  /// Returns whether a read may see something that is not yet committed, leaving aside a commit in flight.
  [[nodiscard]] bool has_changes() const { return has_changes_; }
  /// These two return the prepared statement for `sql`, which is cached. `write` also opens the transaction.
  template <class Sql>
  Statement& read(const Sql& sql) {
    return database()(sql);
  }
  template <class Sql>
  Statement& write(const Sql& sql) {
    return begin()(sql);
  }

  /// Runs `action` once the writes so far are on disk. A rollback drops it.
  void after_commit(std::function<void()> action) { actions_.push_back(std::move(action)); }
  /// Runs `undo`, which must not throw, if the writes so far are rolled back, in full or to a savepoint.
  void on_rollback(std::function<void()> undo) { undos_.push_back(std::move(undo)); }

  /// Begins a savepoint. Each request has one, so that refusing it rolls back only its own writes.
  void begin_savepoint();
  /// These two keep or undo the writes since `begin_savepoint`. They do nothing if there is no savepoint.
  void release_savepoint();
  void roll_back_savepoint();
  [[nodiscard]] bool has_savepoint() const { return savepoint_.has_value(); }

  /// Commits, and runs the after-commit actions. If this throws, call `roll_back`.
  void commit();
  /// These are the two halves of `commit`. Between them the commit is *in flight*, and the next transaction
  /// may be built on it. If `finish_commit` throws, call `roll_back`, which undoes both. At most one commit
  /// is in flight, since `begin_commit` first finishes the one before. One with nothing to wait for ends at
  /// once.
  void begin_commit();
  void finish_commit();
  /// Finishes any commit in flight, and undoes what is not committed.
  void roll_back() noexcept;

  [[nodiscard]] bool has_commit_in_flight() const { return in_flight_.has_value(); }
  /// Returns the descriptor that becomes readable as more of the commit's reply comes, or -1 if it has come.
  [[nodiscard]] int commit_descriptor() const { return database_.commit_descriptor(); }
  /// Tells `listener` the fate of the commit in flight, when that ends. If there is none, it does so now.
  void after_commit_in_flight(std::function<void(Fate)> listener);

  /// `commits` returns the number of commits so far, and `writes` the number of commits that wrote anything.
  [[nodiscard]] std::uint64_t commits() const { return commits_; }
  [[nodiscard]] std::uint64_t writes() const { return writes_; }

 private:
  using Actions = std::vector<std::function<void()>>;
  struct Savepoint {
    std::size_t actions = 0;
    std::size_t undos = 0;
    bool has_written = false;
  };
  struct InFlight {
    Actions actions;
    std::size_t undos = 0;
    bool has_written = false;
    std::vector<std::function<void(Fate)>> listeners;
  };

  void undo_down_to(std::size_t count) noexcept;

  Database& database_;
  std::vector<Participant*> participants_;
  Actions actions_;
  Actions undos_;
  std::optional<Savepoint> savepoint_;
  std::optional<InFlight> in_flight_;
  bool has_changes_ = false;
  std::uint64_t commits_ = 0;
  std::uint64_t writes_ = 0;
};

}  // namespace fairfeed::store
