#include "store/postgres/driver.h"

#include <algorithm>
#include <optional>

#include <fmt/core.h>

#include "store/postgres/dialect.h"

namespace fairfeed::store::postgres {
namespace {

constexpr std::size_t most_bytes_posted = 4'000'000;
constexpr int rows_in_a_fetch = 2'000;

struct Forms {
  explicit Forms(std::string_view sql) : written(sql), one(for_one_row(sql)), tables(tables_in(sql)) {}

  const std::string& for_rows(std::size_t rows) {
    if (rows > 1 && many.empty()) many = for_many_rows(written);
    return rows > 1 ? many : one;
  }

  std::string written;
  std::string one;
  std::string many;
  std::set<std::string> tables;
};

/// Nothing is sent until an answer is needed. So a transaction is mostly one round trip, in which each
/// statement runs once for all its rows; and a part that reads nothing after it has written needs no
/// savepoint.
class Remote final : public Driver {
 public:
  explicit Remote(const std::string& url) : connection(url) {}

  [[nodiscard]] Brand brand() const override { return Brand::postgres; }
  std::unique_ptr<Cursor> prepare(std::string_view sql, bool is_scan) override;

  void execute(const char* script) override {
    settle(true);
    connection.execute(script);
  }

  void begin(bool to_write) override {
    in_transaction_ = true;
    ++transactions_;
    add({to_write ? "BEGIN ISOLATION LEVEL READ COMMITTED"
                  : "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY"});
    if (to_write && guard) add(*guard);
  }

  void commit() override {
    if (std::ranges::any_of(posted_, &Posted::one_row_each)) settle(true);
    if (ask({"COMMIT"}).verb() != "COMMIT")
      throw DatabaseError("the transaction had failed, and was rolled back");
    in_transaction_ = false;
  }

  void roll_back() noexcept override try {
    posted_.clear();
    part_from_.reset();
    in_transaction_ = has_savepoint_ = false;
    if (connection.in_transaction()) connection.execute("ROLLBACK");
  } catch (const std::exception&) {
    // The connection is lost, and the transaction with it.
  }

  [[nodiscard]] bool in_transaction() const override { return in_transaction_; }

  /// Of the one that is open; 0 if none is.
  [[nodiscard]] std::uint64_t transaction() const { return in_transaction_ ? transactions_ : 0; }

  void begin_part() override { part_from_ = posted_.size(); }

  void keep_part() override {
    part_from_.reset();
    if (std::exchange(has_savepoint_, false)) add({"RELEASE part"});
  }

  void undo_part() override {
    posted_.resize(part_from_.value_or(0));
    part_from_.reset();
    if (std::exchange(has_savepoint_, false)) connection.execute("ROLLBACK TO part; RELEASE part");
  }

  void settle(bool patiently) override {
    if (posted_.empty()) return;
    if (!patiently) {
      const auto from = posted_.begin() + static_cast<std::ptrdiff_t>(part_from_.value_or(0));
      posted_.insert(from, Posted{Command{"SET LOCAL lock_timeout = 100"}});
      add({"SET LOCAL lock_timeout TO DEFAULT"});
    }
    send(std::nullopt);
  }

  Rows ask(Command command) { return std::move(send(std::move(command)).back()); }
  void add(Command command) { posted_.push_back({std::move(command)}); }

  // A row joins its statement's earlier rows, unless it would pass something that has a table in common with
  // it.
  void post(const std::shared_ptr<Forms>& forms, Values values, bool one_row) {
    const auto is_in_the_way = [&](const Posted& other) {
      return other.forms == forms || !other.forms ||
             std::ranges::any_of(forms->tables,
                                 [&](const auto& name) { return other.forms->tables.contains(name); });
    };
    const auto first = posted_.rend() - static_cast<std::ptrdiff_t>(part_from_.value_or(0));
    const auto found = std::find_if(posted_.rbegin(), first, is_in_the_way);
    const bool joins =
        found != first && found->forms == forms && found->one_row_each == one_row && !values.empty();
    Parameters& rows = (joins ? *found : posted_.emplace_back(Posted{{}, forms, one_row})).command.parameters;
    const std::size_t before = rows.bytes();
    rows.add(values);
    if ((bytes_posted_ += rows.bytes() - before) > most_bytes_posted && !part_from_) settle(true);
  }

  Connection connection;
  std::optional<Command> guard;
  std::vector<bool> cursors;  // whose names are in use

 private:
  struct Posted {
    Command command;
    std::shared_ptr<Forms> forms;
    bool one_row_each = false;
  };

  std::vector<Rows> send(std::optional<Command> last) {
    if (part_from_ && !has_savepoint_ && posted_.size() > *part_from_) {
      posted_.insert(posted_.begin() + static_cast<std::ptrdiff_t>(*part_from_),
                     Posted{Command{"SAVEPOINT part"}});
      has_savepoint_ = true;
    }
    std::vector<Command> commands;
    std::vector<std::size_t> checked;
    for (Posted& posted : std::exchange(posted_, {})) {
      if (posted.forms) posted.command.sql = posted.forms->for_rows(posted.command.parameters.rows());
      if (posted.one_row_each) checked.push_back(commands.size());
      commands.push_back(std::move(posted.command));
    }
    if (last) commands.push_back(std::move(*last));
    if (part_from_) part_from_ = 0;
    bytes_posted_ = 0;

    std::vector<Rows> results = connection.exchange(commands);
    for (const std::size_t index : checked) {
      if (std::cmp_not_equal(results[index].changes(), commands[index].parameters.rows()))
        throw meddled_with();
    }
    return results;
  }

  std::vector<Posted> posted_;
  std::size_t bytes_posted_ = 0;
  std::optional<std::size_t> part_from_;
  bool has_savepoint_ = false;
  bool in_transaction_ = false;
  std::uint64_t transactions_ = 0;
};

class Query : public Cursor {
 public:
  Query(Remote& remote, std::string_view sql) : remote_(remote), forms_(std::make_shared<Forms>(sql)) {}

  void start(Values values) override {
    if (gathered_ == nullptr) {
      reset();
      parameters_ = Parameters{values};
    } else {
      gathered_->assign(values.begin(), values.end());
    }
  }

  bool step() override {
    if (rows_.handle() == nullptr) take({forms_->one, parameters_});
    return ++row_ < rows_.count();
  }

  void reset() override { rows_ = Rows{}; }
  [[nodiscard]] std::int64_t changes() const override { return rows_.changes(); }
  void post(Values values, bool one_row) override { remote_.post(forms_, values, one_row); }

  void each_of(std::size_t count, const ByIndex& start_for, const ByIndex& visit) override {
    if (count == 0) return;
    Parameters all;
    std::vector<Value> row;
    gathered_ = &row;
    for (std::size_t index = 0; index < count; ++index) {
      start_for(index);
      if (count > 1) row.push_back(value_of(index));
      all.add(row);
    }
    gathered_ = nullptr;
    for (take({forms_->for_rows(count), std::move(all)}); step();)
      visit(count > 1 ? static_cast<std::size_t>(integer(rows_.width() - 1)) : 0);
    rows_ = Rows{};
  }

  [[nodiscard]] bool is_null(int column) const override { return rows_.is_null(row_, column); }
  [[nodiscard]] std::int64_t integer(int column) const override { return rows_.integer(row_, column); }
  [[nodiscard]] double real(int column) const override { return rows_.real(row_, column); }
  [[nodiscard]] std::string_view text(int column) const override { return rows_.text(row_, column); }

 protected:
  [[nodiscard]] Remote& remote() const { return remote_; }
  [[nodiscard]] Command command() const { return {forms_->one, parameters_}; }
  [[nodiscard]] bool has_rows() const { return rows_.handle() != nullptr && row_ + 1 < rows_.count(); }
  void take(Command command) {
    rows_ = remote_.ask(std::move(command));
    row_ = -1;
  }

 private:
  Remote& remote_;
  std::shared_ptr<Forms> forms_;
  Parameters parameters_;
  std::vector<Value>* gathered_ = nullptr;
  Rows rows_;
  int row_ = -1;
};

/// Through a cursor, in a transaction of its own if there is none.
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
  return is_scan ? std::make_unique<Fetching>(*this, sql) : std::make_unique<Query>(*this, sql);
}

Remote& remote_of(const Database& database) { return dynamic_cast<Remote&>(database.driver()); }

}  // namespace

Database connect(const std::string& url) { return Database{std::make_unique<Remote>(url)}; }

Connection& connection_of(const Database& database) { return remote_of(database).connection; }

void guard_writes(Database& database, std::string_view sql, std::int64_t parameter) {
  remote_of(database).guard = Command{for_one_row(sql), Parameters{std::array{value_of(parameter)}}};
}

}  // namespace fairfeed::store::postgres
