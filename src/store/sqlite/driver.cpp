#include "store/sqlite/driver.h"

#include <unistd.h>

#include <algorithm>
#include <cassert>
#include <cctype>
#include <filesystem>
#include <numeric>
#include <system_error>
#include <vector>

#include <fmt/core.h>
#include <fmt/ranges.h>
#include <sqlite3.h>

#include "store/ids.h"
#include "store/lines.h"

namespace fairfeed::store::sqlite {
namespace {

constexpr int busy_timeout_ms = 60'000;

// SQLite does not say which page is damaged, and searching for it could take minutes. So the message names
// the tables that the failed statement uses.
[[noreturn]] void fail(sqlite3* connection, const TableNames& tables = {}) {
  const char* file = sqlite3_db_filename(connection, "main");
  std::string message =
      fmt::format("{}: {}", file != nullptr ? file : "the queue", sqlite3_errmsg(connection));
  const int code = sqlite3_errcode(connection) & 0xFF;
  const int cause = sqlite3_system_errno(connection);
  if ((code == SQLITE_IOERR || code == SQLITE_CANTOPEN) && cause != 0) {
    message += fmt::format(" ({})", std::generic_category().message(cause));
  }
  if (code != SQLITE_NOTADB && code != SQLITE_CORRUPT) throw DatabaseError(message);
  throw DatabaseError(
      fmt::format(
          "{} is damaged{}. Stop its server, save what can be read with `fairfeed export --salvage FILE`, "
          "and `fairfeed import` that into a new folder",
          file != nullptr ? file : "the queue",
          tables.empty() ? "" : fmt::format(", in the table {}", fmt::join(tables, " or "))),
      DatabaseError::Kind::damaged);
}

std::string as_uri(const std::string& path) {
  std::string uri = "file:";
  for (const char c : path) {
    const auto byte = static_cast<unsigned char>(c);
    std::isalnum(byte) != 0 ? uri += c : uri += fmt::format("%{:02X}", byte);
  }
  return uri;
}

using Compiled = std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>;

Compiled compile(sqlite3* connection, std::string_view sql) {
  sqlite3_stmt* statement = nullptr;
  if (sqlite3_prepare_v2(connection, sql.data(), static_cast<int>(sql.size()), &statement, nullptr) !=
      SQLITE_OK)
    fail(connection);
  return {statement, sqlite3_finalize};
}

// Learns which tables a statement uses, as SQLite's authorizer, and calls an action before some are used.
struct TableWatch {
  static int note(void* watch, int use, const char* table, const char*, const char*, const char*) {
    if (use == SQLITE_READ || use == SQLITE_INSERT || use == SQLITE_UPDATE || use == SQLITE_DELETE)
      static_cast<TableWatch*>(watch)->noted.insert(table);
    return SQLITE_OK;
  }

  void before_using(const TableNames& tables) const {
    if (std::ranges::find_first_of(tables, watched) != tables.end()) action();
  }

  TableNames noted;
  TableNames watched;
  std::function<void()> action;
};

class Prepared final : public Cursor {
 public:
  Prepared(sqlite3* connection, TableWatch& watch, std::string_view sql, std::string_view block_sql = {})
      : connection_(connection), watch_(watch), block_sql_(block_sql) {
    watch.noted.clear();
    single_ = compile(connection, sql);
    statement_ = single_.get();
    tables_ = std::move(watch.noted);
    // SQLite treats $2 as a name, and numbers the names in the order in which they first appear.
    for (int index = 1; index <= sqlite3_bind_parameter_count(statement_); ++index) {
      const std::size_t number = std::stoul(sqlite3_bind_parameter_name(statement_, index) + 1);
      indexes_.resize(std::max(indexes_.size(), number));
      indexes_[number - 1] = index;
    }
  }

  void start(Values values) override {
    assert(values.size() == indexes_.size());
    if (is_in_block()) {
      for (const Value& value : values) bind(++bound_, value, SQLITE_TRANSIENT);
      return;
    }
    watch_.before_using(tables_);
    reset();
    for (std::size_t at = 0; at < values.size(); ++at) {
      if (indexes_[at] != 0) bind(indexes_[at], values[at], SQLITE_STATIC);
    }
  }

  bool step() override {
    const int code = sqlite3_step(statement_);
    if (code != SQLITE_ROW && code != SQLITE_DONE) fail(connection_, tables_);
    return code == SQLITE_ROW;
  }

  void reset() override { sqlite3_reset(statement_); }
  [[nodiscard]] std::int64_t changes() const override { return sqlite3_changes(connection_); }

  void post(Values values, bool one_row) override {
    start(values);
    if (is_in_block()) return;
    step();
    if (one_row && changes() != 1) throw meddled_with();
  }

  void post_each(std::size_t count, const ByIndex& post_for) override {
    for (std::size_t index = run_blocks(count, post_for, nullptr); index < count; ++index) post_for(index);
  }

  void each_of(std::size_t count, const ByIndex& start_for, const ByIndex& visit) override {
    for (std::size_t index = run_blocks(count, start_for, &visit); index < count; ++index) {
      for (start_for(index); step();) visit(index);
    }
  }

  [[nodiscard]] bool is_null(int column) const override {
    return sqlite3_column_type(statement_, column) == SQLITE_NULL;
  }
  [[nodiscard]] std::int64_t integer(int column) const override {
    return sqlite3_column_int64(statement_, column);
  }
  [[nodiscard]] double real(int column) const override { return sqlite3_column_double(statement_, column); }
  [[nodiscard]] std::string_view text(int column) const override {
    const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement_, column));
    if (bytes == nullptr) return {};
    return {bytes, static_cast<std::size_t>(sqlite3_column_bytes(statement_, column))};
  }

 private:
  [[nodiscard]] bool is_in_block() const { return statement_ != single_.get(); }

  // Runs as many whole blocks as `count` has, and returns the number of rows in them. A query has `visit`.
  std::size_t run_blocks(std::size_t count, const ByIndex& bind_row, const ByIndex* visit) {
    if (block_sql_.empty() || count < Operation::block_rows) return 0;
    watch_.before_using(tables_);
    if (!block_) block_ = compile(connection_, block_sql_);
    const auto leave = [](Prepared* self) {
      self->reset();
      self->statement_ = self->single_.get();
    };
    const std::unique_ptr<Prepared, decltype(leave)> in_block{this, leave};
    statement_ = block_.get();
    const int index_column = sqlite3_column_count(statement_) - 1;
    std::size_t done = 0;
    for (; count - done >= Operation::block_rows; reset()) {
      bound_ = 0;
      for (const std::size_t end = done + Operation::block_rows; done < end; ++done) {
        bind_row(done);
        if (visit != nullptr) bind(++bound_, value_of(done), SQLITE_STATIC);
      }
      assert(bound_ == sqlite3_bind_parameter_count(statement_));
      while (step()) {
        if (visit != nullptr) (*visit)(static_cast<std::size_t>(integer(index_column)));
      }
    }
    return done;
  }

  void bind(int index, const Value& value, sqlite3_destructor_type lifetime) {
    if (try_to_bind(index, value, lifetime) != SQLITE_OK) fail(connection_);
  }

  int try_to_bind(int index, const Value& value, sqlite3_destructor_type lifetime) {
    using Type = Value::Type;
    if (value.is_null) return sqlite3_bind_null(statement_, index);
    if (value.type == Type::integer) return sqlite3_bind_int64(statement_, index, value.integer);
    if (value.type == Type::real) return sqlite3_bind_double(statement_, index, value.real);
    const char* data = value.text.empty() ? "" : value.text.data();  // a null pointer would bind NULL
    return value.type == Type::blob
               ? sqlite3_bind_blob64(statement_, index, data, value.text.size(), lifetime)
               : sqlite3_bind_text64(statement_, index, data, value.text.size(), lifetime, SQLITE_UTF8);
  }

  sqlite3* connection_;
  const TableWatch& watch_;
  std::string_view block_sql_;
  Compiled single_{nullptr, sqlite3_finalize};
  Compiled block_{nullptr, sqlite3_finalize};
  sqlite3_stmt* statement_ = nullptr;  // the one of those two that is in use
  int bound_ = 0;                      // how many of the block's parameters are bound
  std::vector<int> indexes_;           // of $1, $2 and so on; zero for one that is not used
  TableNames tables_;
};

struct WalState {
  int pages = 0;
  int commits_to_wait = 0;  // how many more may be small before the WAL is kept short again
};

// Most of a shared queue's commits are small. A short WAL file suits them, since its checkpoints are brief,
// and a sync is quicker once the file has stopped growing. But a fold of deferred writes changes a page or
// two for each user, and the next fold changes the same ones, so for a while after a large commit the
// checkpoint is put off.
int keep_wal_short(void* state, sqlite3* connection, const char* name, int pages) {
  constexpr int pages_of_a_large_commit = 250;
  constexpr int commits_between_large_ones = 100;
  constexpr int most_among_small_commits = 400;
  constexpr int most_among_large_commits = 14'000;
  WalState& wal = *static_cast<WalState*>(state);
  const int before = std::exchange(wal.pages, pages);
  const bool was_large = pages - (pages > before ? before : 0) >= pages_of_a_large_commit;
  wal.commits_to_wait = was_large ? commits_between_large_ones : std::max(wal.commits_to_wait - 1, 0);
  if (pages < (wal.commits_to_wait > 0 ? most_among_large_commits : most_among_small_commits))
    return SQLITE_OK;
  sqlite3_wal_checkpoint(connection, name);  // the commit stands even if this fails
  return SQLITE_OK;
}

class File final : public Driver {
 public:
  File(const std::string& path, Access access) {
    std::string uri = as_uri(path);
    int flags = SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX;
    std::error_code absent;
    const bool has_log = std::filesystem::exists(std::filesystem::canonical(path, absent) += "-wal", absent);
    if (access == Access::read_write) {
      flags |= SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE;
    } else if (access == Access::beside_writers && !has_log && ::access(path.c_str(), W_OK) == 0) {
      flags |= SQLITE_OPEN_READWRITE;  // so that SQLite can remove the empty WAL file that it creates
    } else {
      flags |= SQLITE_OPEN_READONLY;
      if (!has_log) uri += "?immutable=1";
    }
    sqlite3* opened = nullptr;
    const int code = sqlite3_open_v2(uri.c_str(), &opened, flags, nullptr);
    connection_.reset(opened);
    if (code != SQLITE_OK) fail(opened);
    sqlite3_busy_timeout(opened, busy_timeout_ms);
    sqlite3_set_authorizer(opened, TableWatch::note, &watch_);
  }

  [[nodiscard]] sqlite3* handle() const { return connection_.get(); }
  std::unique_ptr<Cursor> prepare(const Operation& operation) override {
    return std::make_unique<Prepared>(handle(), watch_, operation.sqlite, operation.sqlite_block);
  }

  std::unique_ptr<Cursor> prepare(std::string_view sql, bool /*is_scan*/) override {
    return std::make_unique<Prepared>(handle(), watch_, sql);
  }

  void execute(const char* script) override {
    watch_.before_using(watch_.watched);  // a script may use any table
    if (sqlite3_exec(handle(), script, nullptr, nullptr, nullptr) != SQLITE_OK) fail(handle());
  }

  void begin(bool to_write) override { run(to_write ? "BEGIN IMMEDIATE" : "BEGIN"); }
  void begin_commit() override { run("COMMIT"); }
  void finish_commit() override {}
  void roll_back() noexcept override {
    if (in_transaction()) sqlite3_exec(handle(), "ROLLBACK", nullptr, nullptr, nullptr);
  }
  [[nodiscard]] bool in_transaction() const override { return sqlite3_get_autocommit(handle()) == 0; }

  void begin_savepoint() override { run("SAVEPOINT request"); }
  void release_savepoint() override { run("RELEASE request"); }
  void roll_back_savepoint() override {
    run("ROLLBACK TO request");
    release_savepoint();
  }
  void flush(bool /*waits_for_locks*/) override {}

  // Savepoint journals are temporary files, so those are kept in memory. A run needs neither index.
  void prepare_for_sharing(Database& /*database*/) override {
    sqlite3_wal_hook(handle(), keep_wal_short, &wal_);
    execute(R"sql(
      PRAGMA temp_store = MEMORY;
      CREATE INDEX IF NOT EXISTS job_by_user ON job (user);
      CREATE INDEX IF NOT EXISTS job_by_batch ON job (batch) WHERE batch IS NOT NULL)sql");
  }
  [[nodiscard]] bool writes_whole_pages() const override { return true; }
  void before_use_of(const TableNames& tables, const std::function<void()>& action) override {
    watch_.watched = tables;
    watch_.action = action;
  }
  std::unique_ptr<Lines> make_lines(Transaction& transaction) override {
    return std::make_unique<Lines>(transaction);
  }
  std::vector<std::int64_t> take_job_ids(Database& database, std::size_t count) override {
    std::vector<std::int64_t> ids(count);
    std::iota(ids.begin(), ids.end(), last_job_id(database) + 1);
    return ids;
  }
  std::int64_t last_reserved_job_id(Database& /*database*/) override { return 0; }
  void skip_stored_ids(Database& /*database*/) override {}
  // A SQLite queue has arrivals only if they were imported from PostgreSQL.
  std::vector<std::int64_t> arrivals_since(Database& database, std::string& /*snapshot*/) override {
    std::vector<std::int64_t> transactions;
    database("SELECT DISTINCT xid FROM arrival").with().each([&](const Statement& row) {
      transactions.push_back(row.integer(0));
    });
    return transactions;
  }
  [[nodiscard]] std::size_t longest_name() const override { return SIZE_MAX; }

 private:
  void run(const char* sql) {
    controls_.try_emplace(sql, handle(), watch_, sql).first->second.post({}, false);
  }

  TableWatch watch_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_{nullptr, sqlite3_close_v2};
  std::unordered_map<const char*, Prepared> controls_;
  WalState wal_;
};

}  // namespace

Database connect(const std::string& path, Access access) {
  return Database{std::make_unique<File>(path, access)};
}

sqlite3* handle_of(const Database& database) { return dynamic_cast<const File&>(database.driver()).handle(); }

}  // namespace fairfeed::store::sqlite
