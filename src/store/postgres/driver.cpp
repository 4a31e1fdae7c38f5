#include "store/postgres/driver.h"

#include <algorithm>
#include <cassert>
#include <exception>
#include <optional>

#include <fmt/core.h>

#include "core/limits.h"
#include "store/ids.h"
#include "store/postgres/read_ahead.h"

namespace fairfeed::store::postgres {
namespace {

constexpr std::size_t most_bytes_posted = 4'000'000;
constexpr int rows_in_a_fetch = 2'000;

struct Sql {
  std::string text;
  bool takes_arrays = false;
  std::string table;  // empty if it may touch any table
};

// Makes a write fail in the server, with a division by zero, unless it changes one row for each row of
// parameters. So the COMMIT can follow it without a round trip.
std::string with_a_check(const Sql& sql) {
  return fmt::format("WITH changed AS ({} RETURNING 1) SELECT 1 / (count(*) = {})::int FROM changed",
                     sql.text, sql.takes_arrays ? "cardinality($1)" : "1");
}

/// This driver sends nothing until a result is needed. So most transactions take one round trip, in which
/// each operation runs once for all its rows. A request that never reads after writing sends no SAVEPOINT.
class Remote final : public Driver {
 public:
  explicit Remote(const std::string& url) : connection(url) {}

  std::unique_ptr<Cursor> prepare(const Operation& operation) override;
  std::unique_ptr<Cursor> prepare(std::string_view sql, bool is_scan) override;

  void execute(const char* script) override {
    await_commit();
    flush(true);
    connection.execute(script);
  }

  void begin(bool to_write) override {
    in_transaction_ = true;
    ++transactions_;
    add({to_write ? "BEGIN ISOLATION LEVEL READ COMMITTED"
                  : "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY"});
    if (to_write && guard) add(*guard);
  }

  void begin_commit() override {
    assert(!is_committing_ && !commit_failure_);
    answers_due_ = queries_for_commit.size();
    for (Command& query : std::exchange(queries_for_commit, {})) add(std::move(query));
    add({"COMMIT"});
    connection.send(take_posted());
    is_committing_ = true;
    in_transaction_ = false;
  }
  void finish_commit() override {
    receive_commit();
    if (commit_failure_) std::rethrow_exception(std::exchange(commit_failure_, {}));
  }
  [[nodiscard]] int commit_descriptor() const override { return is_committing_ ? connection.fd() : -1; }
  bool poll_commit() override try {
    return is_committing_ && connection.awaits_more();
  } catch (const DatabaseError&) {
    is_committing_ = false;
    commit_failure_ = std::current_exception();
    return false;
  }

  void roll_back() noexcept override try {
    posted_.clear();
    queries_for_commit.clear();
    savepoint_at_.reset();
    in_transaction_ = has_savepoint_ = false;
    receive_commit();
    if (connection.in_transaction()) connection.execute("ROLLBACK");
  } catch (const std::exception&) {
    // The connection is lost, and the transaction with it.
  }

  [[nodiscard]] bool in_transaction() const override { return in_transaction_; }

  /// Returns the serial number of the open transaction, or 0 if none is open.
  [[nodiscard]] std::uint64_t transaction() const { return in_transaction_ ? transactions_ : 0; }

  void begin_savepoint() override { savepoint_at_ = posted_.size(); }

  void release_savepoint() override {
    savepoint_at_.reset();
    if (std::exchange(has_savepoint_, false)) add({"RELEASE request"});
  }

  void roll_back_savepoint() override {
    posted_.resize(savepoint_at_.value_or(0));
    savepoint_at_.reset();
    if (std::exchange(has_savepoint_, false)) connection.execute("ROLLBACK TO request; RELEASE request");
  }

  void flush(bool waits_for_locks) override {
    if (posted_.empty()) return;
    if (!waits_for_locks) {
      const auto from = posted_.begin() + static_cast<std::ptrdiff_t>(savepoint_at_.value_or(0));
      posted_.insert(from, Posted{Command{"SET LOCAL lock_timeout = 100"}});
      add({"SET LOCAL lock_timeout TO DEFAULT"});
    }
    ask({});
  }

  void prepare_for_sharing(Database& /*database*/) override {}
  std::unique_ptr<Lines> make_lines(Transaction& transaction) override {
    return std::make_unique<ReadAhead>(transaction);
  }
  std::vector<std::int64_t> take_job_ids(Database& database, std::size_t count) override {
    return numbers_in(database("SELECT nextval('job_id') FROM generate_series(1, $1)").with(count));
  }
  std::int64_t last_reserved_job_id(Database& database) override {
    return database("SELECT last_value FROM job_id WHERE is_called").with().number().value_or(0);
  }
  void skip_stored_ids(Database& database) override {
    database("SELECT setval('job_id', $1) FROM job_id WHERE $1 > last_value - CAST(NOT is_called AS INTEGER)")
        .with(last_job_id(database))
        .number();
    for (const char* table : {"file", "news", "upload", "token"})
      database.integer(
          fmt::format("SELECT setval(pg_get_serial_sequence('{0}', 'id'), max(id)) FROM {0}", table));
  }
  // `later` skips through the index from one transaction to the next. It ends with a null, so there is always
  // a row with the new snapshot.
  std::vector<std::int64_t> arrivals_since(Database& database, std::string& snapshot) override {
    std::vector<std::int64_t> transactions;
    const std::string before = snapshot.empty() ? "1:1:" : snapshot;
    database(R"sql(
      WITH RECURSIVE later (xid, found) AS (
        SELECT pg_snapshot_xmax($1::pg_snapshot)::text::bigint - 1, false
        UNION ALL SELECT (SELECT xid FROM arrival WHERE xid > later.xid ORDER BY xid LIMIT 1), true
                  FROM later WHERE xid IS NOT NULL)
      SELECT xid, pg_current_snapshot()::text FROM (
        SELECT open::text::bigint AS xid FROM pg_snapshot_xip($1::pg_snapshot) AS open
        WHERE pg_visible_in_snapshot(open, pg_current_snapshot())
        UNION ALL SELECT xid FROM later WHERE found) AS news)sql")
        .with(before)
        .each([&](const Statement& row) {
          if (!row.is_null(0)) transactions.push_back(row.integer(0));
          snapshot = row.text(1);
        });
    return transactions;
  }
  [[nodiscard]] std::size_t longest_name() const override { return limits::max_indexed_bytes; }

  /// Sends the posted writes and then the queries, and returns the results of the queries.
  std::vector<Rows> ask(std::vector<Command> queries) {
    await_commit();
    std::vector<Command> commands = take_posted();
    const auto first_query = std::ssize(commands);
    std::ranges::move(queries, std::back_inserter(commands));
    std::vector<Rows> results = connection.exchange(std::move(commands));
    results.erase(results.begin(), results.begin() + first_query);
    return results;
  }
  std::vector<Rows> take_answers() {
    await_commit();
    return std::exchange(answers_, {});
  }
  void add(Command command) { posted_.push_back({std::move(command)}); }

  // A row is batched with its operation's earlier rows, unless that would reorder writes to one table.
  void post(const std::shared_ptr<const Sql>& sql, Values values, bool one_row) {
    const auto is_in_the_way = [&](const Posted& other) {
      return !other.sql || other.sql->table.empty() || sql->table.empty() || other.sql->table == sql->table;
    };
    const auto first = posted_.rend() - static_cast<std::ptrdiff_t>(savepoint_at_.value_or(0));
    const auto found = std::find_if(posted_.rbegin(), first, is_in_the_way);
    const bool joins =
        sql->takes_arrays && found != first && found->sql == sql && found->one_row_each == one_row;
    if (!joins) {
      posted_.push_back(
          {{one_row ? with_a_check(*sql) : sql->text, Parameters{sql->takes_arrays}}, sql, one_row});
    }
    Parameters& rows = (joins ? *found : posted_.back()).command.parameters;
    const std::size_t before = rows.bytes();
    rows.add(values);
    if ((bytes_posted_ += rows.bytes() - before) > most_bytes_posted && !savepoint_at_) flush(true);
  }

  Connection connection;
  std::optional<Command> guard;
  std::vector<Command> queries_for_commit;
  std::vector<bool> cursors;  // which of the cursor names scan_0, scan_1 and so on are in use

 private:
  struct Posted {
    Command command;
    std::shared_ptr<const Sql> sql;
    bool one_row_each = false;
  };

  static std::vector<std::int64_t> numbers_in(Statement& query) {
    std::vector<std::int64_t> numbers;
    query.each([&](const Statement& row) { numbers.push_back(row.integer(0)); });
    return numbers;
  }

  void receive_commit() {
    if (!std::exchange(is_committing_, false)) return;
    try {
      answers_ = connection.receive();
      if (answers_.back().verb() != "COMMIT")
        throw DatabaseError("the transaction had failed, and was rolled back");
      answers_.pop_back();
      answers_.erase(answers_.begin(), answers_.end() - static_cast<std::ptrdiff_t>(answers_due_));
    } catch (const std::exception&) {
      commit_failure_ = std::current_exception();
    }
  }

  // Whatever follows a failed commit was built on it, so it fails too, until `finish_commit` has told of
  // that.
  void await_commit() {
    receive_commit();
    if (commit_failure_) std::rethrow_exception(commit_failure_);
  }

  std::vector<Command> take_posted() {
    if (savepoint_at_ && !has_savepoint_ && posted_.size() > *savepoint_at_) {
      posted_.insert(posted_.begin() + static_cast<std::ptrdiff_t>(*savepoint_at_),
                     Posted{Command{"SAVEPOINT request"}});
      has_savepoint_ = true;
    }
    std::vector<Command> commands;
    for (Posted& posted : std::exchange(posted_, {})) commands.push_back(std::move(posted.command));
    if (savepoint_at_) savepoint_at_ = 0;
    bytes_posted_ = 0;
    return commands;
  }

  std::vector<Posted> posted_;
  std::size_t bytes_posted_ = 0;
  std::optional<std::size_t> savepoint_at_;
  bool has_savepoint_ = false;
  bool in_transaction_ = false;
  bool is_committing_ = false;
  std::exception_ptr commit_failure_;
  std::size_t answers_due_ = 0;
  std::vector<Rows> answers_;  // to the queries that went with the last commit
  std::uint64_t transactions_ = 0;
};

class Query : public Cursor {
 public:
  Query(Remote& remote, Sql sql) : remote_(remote), sql_(std::make_shared<const Sql>(std::move(sql))) {}
  /// This one has already run.
  Query(Remote& remote, Rows rows) : Query(remote, Sql{}) { rows_ = std::move(rows); }

  void start(Values values) override {
    reset();
    values_.assign(values.begin(), values.end());
  }
  bool step() override {
    assert(!sql_->takes_arrays);
    if (rows_.handle() == nullptr) take(command());
    return ++row_ < rows_.count();
  }
  void reset() override { rows_ = Rows{}; }
  [[nodiscard]] std::int64_t changes() const override { return rows_.changes(); }
  void post(Values values, bool one_row) override { remote_.post(sql_, values, one_row); }

  // An operation is one query. Any other statement is a query for each index, all in one round trip.
  void each_of(std::size_t count, const ByIndex& start_for, const ByIndex& visit) override {
    if (count == 0) return;
    std::vector<Command> queries;
    for (std::size_t index = 0; index < count; ++index) {
      start_for(index);
      if (sql_->takes_arrays) values_.push_back(value_of(index));
      if (index == 0 || !sql_->takes_arrays) queries.push_back({sql_->text, Parameters{sql_->takes_arrays}});
      queries.back().parameters.add(values_);
    }
    std::size_t query = 0;
    for (Rows& result : remote_.ask(std::move(queries))) {
      rows_ = std::move(result);
      for (row_ = 0; row_ < rows_.count(); ++row_)
        visit(sql_->takes_arrays ? static_cast<std::size_t>(integer(rows_.width() - 1)) : query);
      ++query;
    }
    rows_ = Rows{};
  }

  [[nodiscard]] bool is_null(int column) const override { return rows_.is_null(row_, column); }
  [[nodiscard]] std::int64_t integer(int column) const override { return rows_.integer(row_, column); }
  [[nodiscard]] double real(int column) const override { return rows_.real(row_, column); }
  [[nodiscard]] std::string_view text(int column) const override { return rows_.text(row_, column); }

 protected:
  [[nodiscard]] Remote& remote() const { return remote_; }
  [[nodiscard]] Command command() const { return {sql_->text, Parameters{values_}}; }
  [[nodiscard]] bool has_rows() const { return rows_.handle() != nullptr && row_ + 1 < rows_.count(); }
  void take(Command command) {
    rows_ = std::move(remote_.ask({std::move(command)}).back());
    row_ = -1;
  }

 private:
  Remote& remote_;
  std::shared_ptr<const Sql> sql_;
  std::vector<Value> values_;
  Rows rows_;
  int row_ = -1;
};

/// A query that is read through a cursor, in a transaction of its own if none is open.
class Fetching final : public Query {
 public:
  using Query::Query;
  Fetching(const Fetching&) = delete;
  Fetching& operator=(const Fetching&) = delete;
  ~Fetching() override { close(); }

  bool step() override {
    if (!cursor_) open();
    if (!has_rows()) take({fmt::format("FETCH {} FROM scan_{}", rows_in_a_fetch, cursor_.value())});
    if (Query::step()) return true;
    reset();
    return false;
  }

  void reset() override {
    close();
    Query::reset();
  }

 private:
  void open() {
    owns_transaction_ = !remote().in_transaction();
    if (owns_transaction_) remote().begin(false);
    transaction_ = remote().transaction();
    std::vector<bool>& used = remote().cursors;
    const auto free = static_cast<std::size_t>(std::find(used.begin(), used.end(), false) - used.begin());
    used.resize(std::max(used.size(), free + 1));
    used[free] = true;
    cursor_ = free;
    Command declare = command();
    declare.sql = fmt::format("DECLARE scan_{} NO SCROLL CURSOR FOR {}", free, declare.sql);
    remote().add(std::move(declare));
  }

  void close() {
    if (!cursor_) return;
    const std::size_t cursor = *cursor_;
    cursor_.reset();
    remote().cursors[cursor] = false;
    if (remote().transaction() != transaction_) return;
    owns_transaction_ ? remote().roll_back() : remote().add({"CLOSE scan_" + std::to_string(cursor)});
  }

  std::optional<std::size_t> cursor_;
  std::uint64_t transaction_ = 0;
  bool owns_transaction_ = false;
};

std::unique_ptr<Cursor> Remote::prepare(std::string_view sql, bool is_scan) {
  const Sql plain{std::string{sql}};
  return is_scan ? std::make_unique<Fetching>(*this, plain) : std::make_unique<Query>(*this, plain);
}

std::unique_ptr<Cursor> Remote::prepare(const Operation& operation) {
  return std::make_unique<Query>(*this,
                                 Sql{std::string{operation.postgres}, true, std::string{operation.table}});
}

Remote& remote_of(const Database& database) { return dynamic_cast<Remote&>(database.driver()); }

}  // namespace

Database connect(const std::string& url) { return Database{std::make_unique<Remote>(url)}; }

Connection& connection_of(const Database& database) { return remote_of(database).connection; }

void ask_with_commit(Database& database, std::vector<Command> queries) {
  assert(database.in_transaction());
  remote_of(database).queries_for_commit = std::move(queries);
}

std::vector<Statement> take_answers(Database& database) {
  std::vector<Statement> answers;
  for (Rows& rows : remote_of(database).take_answers())
    answers.emplace_back(std::make_unique<Query>(remote_of(database), std::move(rows)));
  return answers;
}

void guard_writes(Database& database, std::string_view sql, std::int64_t parameter) {
  remote_of(database).guard = Command{std::string{sql}, Parameters{std::array{value_of(parameter)}}};
}

}  // namespace fairfeed::store::postgres
