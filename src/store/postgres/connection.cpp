#include "store/postgres/connection.h"

#include <poll.h>

#include <algorithm>
#include <array>
#include <cassert>
#include <cstdlib>

#include <fmt/core.h>

#include "os/descriptor.h"
#include "store/postgres/libpq.h"
#include "text/display.h"
#include "text/input_error.h"

namespace fairfeed::store::postgres {
namespace {

using namespace std::chrono_literals;
using Kind = DatabaseError::Kind;

constexpr int oldest_server = 130'000;
constexpr int binary = 1;

// The URL is checked here because libpq's own error would quote it, or a misparsed part of the password.
void check_url(const std::string& url) {
  const std::unique_ptr<PQconninfoOption, void (*)(PQconninfoOption*)> options{
      PQconninfoParse(url.c_str(), nullptr), PQconninfoFree};
  bool sound = options != nullptr;
  for (const PQconninfoOption* option = options.get(); sound && option->keyword != nullptr; ++option) {
    const std::string_view key = option->keyword;
    const std::string_view value = option->val != nullptr ? option->val : "";
    if (key == "port") sound = value.find_first_not_of("0123456789,") == std::string_view::npos;
    if (key == "host" || key == "dbname") sound = value.find_first_of("@&=") == std::string_view::npos;
  }
  if (sound) return;
  throw text::InputError(
      "fairfeed: the queue's URL is not like postgresql://USER@HOST:PORT/DATABASE?SETTING=VALUE, with "
      "settings "
      "that libpq knows. In a password, write @, / and % as %40, %2F and %25, or keep it in ~/.pgpass");
}

// Settings in the URL override these defaults, which make a broken network link show up within seconds.
pg_conn* connect_to(const std::string& url) {
  const char* timeout = std::getenv("PGCONNECT_TIMEOUT");  // NOLINT(concurrency-mt-unsafe): as libpq does
  const std::array<const char*, 9> keys{
      "fallback_application_name", "connect_timeout",  "tcp_user_timeout", "keepalives_idle",
      "keepalives_interval",       "keepalives_count", "dbname",           "client_encoding"};
  const std::array<const char*, 9> values{
      "fairfeed", timeout != nullptr ? timeout : "4", "15000", "5", "2", "5", url.c_str(), "UTF8"};
  return PQconnectdbParams(keys.data(), values.data(), 1);
}

std::string on_one_line(std::string_view message) {
  std::string line;
  for (const char letter : message) {
    const bool blank = letter == ' ' || letter == '\n' || letter == '\t';
    if (!blank || (!line.empty() && line.back() != ' ')) line += blank ? ' ' : letter;
  }
  return line.substr(0, line.find_last_not_of(' ') + 1);
}

}  // namespace

// A queue's statements each have one right plan, through an index, whatever the statistics say. What a queue
// acknowledges must be on disk, whatever the database's default.
Command settings_for(bool one_transaction) {
  return {fmt::format(R"sql(
    SELECT set_config(name, value, {}) FROM (VALUES
      ('search_path', 'fairfeed, pg_temp'), ('plan_cache_mode', 'force_generic_plan'), ('jit', 'off'),
      ('enable_seqscan', 'off'), ('enable_bitmapscan', 'off'), ('enable_sort', 'off'), ('enable_hashjoin', 'off'),
      ('enable_mergejoin', 'off'), ('max_parallel_workers_per_gather', '0'), ('statement_timeout', '0'),
      ('default_transaction_isolation', 'read committed'),
      ('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'))) wanted (name, value))sql",
                      one_transaction)};
}

Connection::Connection(const std::string& url)
    : name_(text::without_password(url)), handle_(nullptr, PQfinish) {
  check_url(url);
  handle_.reset(connect_to(url));
  if (PQstatus(handle_.get()) != CONNECTION_OK || PQsetnonblocking(handle_.get(), 1) != 0)
    lose(PQerrorMessage(handle_.get()));
  PQsetNoticeProcessor(
      handle_.get(), [](void* /*nothing*/, const char* /*notice*/) {}, nullptr);
  keep_waiting = [](std::chrono::milliseconds silence) { return silence < 10s; };
  greet();
  keep_waiting = [](std::chrono::milliseconds /*silence*/) { return true; };
}

// Checks the server, and detects a pooler, which reports a process id that is not the backend's.
void Connection::greet() {
  const char* encoding = PQparameterStatus(handle_.get(), "server_encoding");
  if (PQserverVersion(handle_.get()) < oldest_server || encoding == nullptr ||
      std::string_view{encoding} != "UTF8") {
    throw text::InputError(
        fmt::format("fairfeed: {}: a queue needs PostgreSQL 13 or later, and a database in UTF8",
                    text::printable(name_)));
  }
  pooled_ = true;

  pooled_ = exchange({{"SELECT pg_backend_pid()"}}).at(0).integer(0, 0) != PQbackendPID(handle_.get());

  if (!pooled_) exchange({settings_for(false)});
}

std::vector<Rows> Connection::exchange(std::vector<Command> commands) {
  send(std::move(commands));
  return receive();
}

void Connection::send(std::vector<Command> commands) {
  if (lost_) lose("the connection is lost");
  assert(sent_.empty());
  std::ptrdiff_t settings_at = -1;
  if (pooled_ && !in_transaction()) {
    settings_at = commands.at(0).sql.starts_with("BEGIN") ? 1 : 0;
    commands.insert(commands.begin() + settings_at, settings_for(true));
  }
  if (PQenterPipelineMode(handle_.get()) == 0) lose(PQerrorMessage(handle_.get()));
  for (Command& command : commands) {
    const bool is_prepared_first = send_one(command);
    sent_.push_back({std::move(command.sql), is_prepared_first, std::ssize(sent_) != settings_at});
  }
  if (PQpipelineSync(handle_.get()) == 0) lose(PQerrorMessage(handle_.get()));
  while (PQflush(handle_.get()) > 0) {
    await(true);
    take_input();
  }
}

int Connection::fd() const { return PQsocket(handle_.get()); }

// A statement gives a result and then a null, and the end of the pipeline gives one more result.
bool Connection::awaits_more() {
  std::size_t due = 1;
  for (const Sent& sent : sent_) due += sent.is_prepared_first ? 4 : 2;
  while (early_results_.size() < due) {
    if (PQisBusy(handle_.get()) == 0) {
      early_results_.push_back(whole_result());
      continue;
    }
    std::array events{pollfd{fd(), POLLIN, 0}};
    os::wait_for(events, os::Clock::time_point{});
    if (events[0].revents == 0) return true;
    take_input();
  }
  return false;
}

std::vector<Rows> Connection::receive() {
  std::vector<Rows> results;
  Rows error;
  const auto take = [&] {
    Rows result = next_result();
    next_result();  // the null that ends a statement's results
    if (error.handle() != nullptr || PQresultStatus(result.handle()) != PGRES_FATAL_ERROR) return result;
    return std::exchange(error, std::move(result));
  };
  for (const Sent& sent : std::exchange(sent_, {})) {
    if (sent.is_prepared_first && PQresultStatus(take().handle()) != PGRES_COMMAND_OK)
      prepared_.erase(sent.sql);
    Rows result = take();
    if (sent.is_wanted) results.push_back(std::move(result));
  }
  // An implicit transaction can still fail as it commits.
  if (PQresultStatus(next_result().handle()) != PGRES_PIPELINE_SYNC) {
    if (error.handle() == nullptr) lose(PQerrorMessage(handle_.get()));
    lost_ = true;
    fail(error);
  }
  PQexitPipelineMode(handle_.get());
  if (error.handle() != nullptr) fail(error);
  return results;
}

// Sends one command, and returns whether a PREPARE was sent before it.
bool Connection::send_one(Command& command) {
  const Parameters::Sent sent = command.parameters.to_send();
  const int count = static_cast<int>(sent.types.size());
  const std::vector<int> formats(sent.types.size(), binary);
  if (pooled_ || command.sql.starts_with("FETCH")) {  // a FETCH's columns depend on the cursor
    if (PQsendQueryParams(handle_.get(), command.sql.c_str(), count, sent.types.data(), sent.data.data(),
                          sent.sizes.data(), formats.data(), binary) == 0)
      lose(PQerrorMessage(handle_.get()));
    return false;
  }
  const auto [known, fresh] = prepared_.try_emplace(command.sql);
  if (fresh) known->second = std::to_string(++names_used_);
  const char* name = known->second.c_str();
  if ((fresh && PQsendPrepare(handle_.get(), name, command.sql.c_str(), count, sent.types.data()) == 0) ||
      PQsendQueryPrepared(handle_.get(), name, count, sent.data.data(), sent.sizes.data(), formats.data(),
                          binary) == 0) {
    lose(PQerrorMessage(handle_.get()));
  }
  return fresh;
}

void Connection::execute(const char* script) {
  if (lost_) lose("the connection is lost");
  if (PQsendQuery(handle_.get(), script) == 0) lose(PQerrorMessage(handle_.get()));
  Rows error;
  for (Rows result; (result = next_result()).handle() != nullptr;) {
    if (PQresultStatus(result.handle()) == PGRES_FATAL_ERROR) error = std::move(result);
  }
  if (error.handle() != nullptr) fail(error);
}

bool Connection::in_transaction() const {
  return !lost_ && PQtransactionStatus(handle_.get()) != PQTRANS_IDLE;
}

void Connection::listen(const std::string& channel) {
  if (!pooled_) execute(("LISTEN " + channel).c_str());
}

os::Clock::time_point Connection::next_look(os::Clock::time_point last_busy) const {
  const os::Clock::time_point now = os::Clock::now();
  return now + (pooled_ ? std::clamp<os::Clock::duration>((now - last_busy) / 2, 2ms, 50ms) : 250ms);
}

std::set<std::string> Connection::notified(std::chrono::steady_clock::time_point until, int other) {
  std::set<std::string> channels;
  const auto take = [&] {
    while (const std::unique_ptr<PGnotify, void (*)(void*)> notice{PQnotifies(handle_.get()), PQfreemem})
      channels.insert(notice->relname);
  };
  take();
  if (!channels.empty()) return channels;
  std::array events{pollfd{PQsocket(handle_.get()), POLLIN, 0}, pollfd{other, POLLIN, 0}};
  os::wait_for(events, until);
  if (events[0].revents != 0) take_input();
  take();
  return channels;
}

Rows Connection::next_result() {
  if (!early_results_.empty()) {
    Rows result = std::move(early_results_.front());
    early_results_.pop_front();
    return result;
  }
  for (;;) {
    const int unsent = PQflush(handle_.get());
    if (unsent < 0) lose(PQerrorMessage(handle_.get()));
    if (PQisBusy(handle_.get()) == 0) return whole_result();
    await(unsent > 0);
    take_input();
  }
}

// Takes a result that libpq has received in full.
Rows Connection::whole_result() {
  Rows result{PQgetResult(handle_.get())};
  if (const char* message = PQresultErrorField(result.handle(), PG_DIAG_MESSAGE_PRIMARY))
    last_error_ = message;
  return result;
}

// libpq reads only what fits its buffer, which may be part of a TLS record. The rest would stay inside
// OpenSSL, where poll cannot see it.
void Connection::take_input() {
  const void* tls = PQsslStruct(handle_.get(), "OpenSSL");
  do {
    if (PQconsumeInput(handle_.get()) == 0) lose(PQerrorMessage(handle_.get()));
  } while (tls != nullptr && SSL_pending(tls) > 0);
}

void Connection::await(bool to_write) {
  pollfd event{PQsocket(handle_.get()), static_cast<std::int16_t>(to_write ? POLLIN | POLLOUT : POLLIN), 0};
  constexpr std::chrono::milliseconds tick = 100ms;
  for (auto silence = tick; ::poll(&event, 1, tick.count()) <= 0; silence += tick) {
    try {
      if (!keep_waiting(silence)) lose("the database does not answer");
    } catch (...) {
      lost_ = true;
      handle_.reset();
      throw;
    }
    if (to_write) continue;
    take_input();  // libpq's buffer for GSSAPI encryption may hide the end of a reply too
    if (PQisBusy(handle_.get()) == 0) return;
  }
}

// The socket is closed at once, so that the server releases the transaction's locks.
void Connection::lose(std::string_view cause) {
  const std::string message =
      fmt::format("{}: {}", name_, on_one_line(last_error_.empty() ? cause : last_error_));
  lost_ = true;
  handle_.reset();
  throw DatabaseError(message, Kind::lost);
}

void Connection::fail(const Rows& result) {
  const char* message = PQresultErrorField(result.handle(), PG_DIAG_MESSAGE_PRIMARY);
  const char* code = PQresultErrorField(result.handle(), PG_DIAG_SQLSTATE);
  if (message == nullptr || code == nullptr) lose(PQresultErrorMessage(result.handle()));
  if (lost_ || PQstatus(handle_.get()) != CONNECTION_OK) lose(message);
  last_error_.clear();
  if (code == std::string_view{"22012"}) throw meddled_with();  // the driver's checks divide by zero
  constexpr std::array<std::string_view, 3> of_contention{"23505", "40P01", "55P03"};
  throw DatabaseError(fmt::format("{}: {}", name_, on_one_line(message)),
                      std::ranges::count(of_contention, code) > 0 ? Kind::contended : Kind::other);
}

}  // namespace fairfeed::store::postgres
