#include "boinc/database/connection.h"

#include <mysql.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <new>

#include "text/display.h"

namespace fairfeed::boinc {
namespace {

MYSQL* mysql_in(const auto& handle) { return static_cast<MYSQL*>(handle.get()); }

}  // namespace

std::string_view Rows::Row::operator[](std::size_t column) const {
  const std::size_t start = rows_->ends_.at(first_ + column);
  return std::string_view{rows_->cells_}.substr(start, rows_->ends_.at(first_ + column + 1) - start);
}

std::string_view Rows::Row::operator[](std::string_view column) const {
  const auto found = std::ranges::find(rows_->columns_, column);
  if (found == rows_->columns_.end()) throw DatabaseError(fmt::format("a table has no column {}", column));
  return (*this)[static_cast<std::size_t>(found - rows_->columns_.begin())];
}

std::int64_t Rows::Row::to_whole(std::string_view text) {
  std::int64_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

double Rows::Row::to_real(std::string_view text) {
  double number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

std::vector<Rows::Row> Rows::all() const {
  std::vector<Row> rows;
  rows.reserve(size());
  for (std::size_t index = 0; index < size(); ++index) rows.emplace_back(*this, index);
  return rows;
}

void Connection::Close::operator()(void* handle) const { mysql_close(static_cast<MYSQL*>(handle)); }

Rows Connection::query(const std::string& sql) {
  if (!handle_) connect();
  log_(Level::debug, "query: {:.400}", sql);
  if (mysql_real_query(mysql_in(handle_), sql.data(), sql.size()) != 0) fail("a query failed on");

  Rows rows;
  std::unique_ptr<MYSQL_RES, void (*)(MYSQL_RES*)> result{mysql_use_result(mysql_in(handle_)),
                                                          mysql_free_result};
  if (result) {
    const unsigned width = mysql_num_fields(result.get());
    for (const MYSQL_FIELD& field : std::span{mysql_fetch_fields(result.get()), width})
      rows.columns_.emplace_back(field.name);
    while (char* const* row = mysql_fetch_row(result.get())) {
      const auto* lengths = mysql_fetch_lengths(result.get());
      for (unsigned column = 0; column < width; ++column) {
        if (row[column] != nullptr) rows.cells_.append(row[column], lengths[column]);
        rows.ends_.push_back(rows.cells_.size());
      }
    }
    result.reset();  // must be freed before fail() closes the connection
  } else {
    rows.changed_ = mysql_affected_rows(mysql_in(handle_));
  }
  if (mysql_errno(mysql_in(handle_)) != 0)
    fail("a query failed on");  // mysql_fetch_row returns null on an error too
  return rows;
}

// The session uses READ UNCOMMITTED, as BOINC's own daemons do, so reads and writers never block each other.
void Connection::connect() {
  handle_.reset(mysql_init(nullptr));
  if (!handle_) throw std::bad_alloc{};
  const unsigned connect_seconds = 5;
  const unsigned answer_seconds = 120;
  const unsigned off = 0;
  mysql_options(mysql_in(handle_), MYSQL_OPT_CONNECT_TIMEOUT, &connect_seconds);
  mysql_options(mysql_in(handle_), MYSQL_OPT_READ_TIMEOUT, &answer_seconds);
  mysql_options(mysql_in(handle_), MYSQL_OPT_WRITE_TIMEOUT, &answer_seconds);
  mysql_options(mysql_in(handle_), MYSQL_OPT_LOCAL_INFILE, &off);
  // From version 3.4, Connector/C may by default refuse a server that lacks TLS or a certificate that it can
  // verify. config.xml has no way to name one, and earlier versions asked for none.
  mysql_options(mysql_in(handle_), MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &off);
  const char* socket = std::getenv("MYSQL_UNIX_PORT");  // NOLINT(concurrency-mt-unsafe): one thread
  const auto given = [](const std::string& text) { return text.empty() ? nullptr : text.c_str(); };
  if (mysql_real_connect(mysql_in(handle_), given(login_.host), given(login_.user), login_.password.c_str(),
                         login_.name.c_str(), login_.port, socket, 0) == nullptr) {
    fail("cannot reach");
  }
  for (const char* setting : {"set session transaction isolation level read uncommitted",
                              "set innodb_lock_wait_timeout = 1, lock_wait_timeout = 1"}) {
    if (mysql_query(mysql_in(handle_), setting) != 0) fail("cannot set up");
  }
}

void Connection::fail(std::string_view action) {
  const std::string message = fmt::format("{} the database {}: {}", action, text::quote(login_.name),
                                          text::printable(mysql_error(mysql_in(handle_))));
  handle_.reset();
  throw DatabaseError(message);
}

}  // namespace fairfeed::boinc
