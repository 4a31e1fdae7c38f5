#include "proxy/clients.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <unordered_map>

#include "core/limits.h"
#include "server/listen.h"
#include "server/microhttpd.h"
#include "text/utf8.h"

namespace fairfeed::proxy {

namespace mhd = server::mhd;

struct Connection {
  Clients::Handler* handler = nullptr;
  MHD_Connection* handle = nullptr;
  std::string address;
  std::string target;  // of the request whose headers are being read
  std::unique_ptr<Exchange> exchange;

  // These are of the present step: waiting for a request, reading its body, or sending its reply.
  Clock::duration slow{};  // how long it has kept the proxy waiting, less what its bytes have made up for
  std::size_t bytes = 0;   // that have not been set against that yet

  std::size_t discarded = 0;
  bool is_whole = false;  // the request has been read
  bool is_suspended = false;
  bool has_hung_up = false;
};

namespace {

using namespace std::chrono_literals;

// A client that is still sending could miss a refusal, so a body up to this size is read and discarded first.
// If it is refused midway, so is the rest of any that is within the limit.
constexpr std::size_t most_discarded = 16'000'000;
constexpr std::size_t reply_block = 16'384;

}  // namespace

class Clients::State {
 public:
  State(Handler& handler, const Settings& settings, os::Descriptor listener, std::optional<server::Tls> tls,
        std::size_t most)
      : handler_(handler),
        settings_(settings),
        listener_(std::move(listener)),
        tls_(std::move(tls)),
        most_(most) {
    if (::listen(listener_.get(), SOMAXCONN) != 0) os::throw_errno("cannot listen");
    std::array secure = mhd::options_for(tls_);
    daemon_ = mhd::MHD_start_daemon(
        MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME | (tls_ ? MHD_USE_TLS : 0), 0, nullptr, nullptr, on_request,
        this, MHD_OPTION_LISTEN_SOCKET, listener_.get(), MHD_OPTION_URI_LOG_CALLBACK, on_target, this,
        MHD_OPTION_NOTIFY_COMPLETED, on_completed, this, MHD_OPTION_NOTIFY_CONNECTION, on_connection, this,
        MHD_OPTION_CONNECTION_LIMIT, static_cast<unsigned>(most), MHD_OPTION_CONNECTION_MEMORY_LIMIT,
        settings.max_headers, MHD_OPTION_STRICT_FOR_CLIENT, 1, MHD_OPTION_ARRAY, secure.data(),
        MHD_OPTION_END);
    if (daemon_ == nullptr) mhd::fail_to_start(tls_);
  }
  State(const State&) = delete;
  State& operator=(const State&) = delete;

  ~State() {
    stop_listening();
    for (auto& [socket, connection] : connections_) hang_up(connection);
    mhd::MHD_run(daemon_);
    mhd::MHD_stop_daemon(daemon_);
  }

  void wake(Connection& connection) {
    if (!std::exchange(connection.is_suspended, false)) return;
    mhd::MHD_resume_connection(connection.handle);
    is_due_ = true;
  }

  void flush() {
    if (std::exchange(is_due_, false)) mhd::MHD_run(daemon_);
  }

  // A suspended connection waits for the proxy. Any other keeps the proxy waiting, which it makes up for by
  // moving bytes. When connections run short, the idle ones make room.
  void check_times() {
    const Clock::time_point now = Clock::now();
    const Clock::duration passed = std::min<Clock::duration>(now - std::exchange(checked_, now), 1s);
    const bool is_crowded = connections_.size() >= most_;
    for (auto& [socket, connection] : connections_) {
      if (connection.is_suspended) continue;
      const Clock::duration earned =
          std::chrono::seconds{connection.bytes / limits::proxy_slowest_bytes_a_second};
      const Clock::duration allowed = is_crowded && !connection.exchange ? 1s : settings_.client_timeout;
      connection.slow =
          std::max<Clock::duration>(connection.slow + passed - earned, -settings_.client_timeout);
      connection.bytes %= limits::proxy_slowest_bytes_a_second;
      if (connection.slow <= allowed) continue;
      if (connection.exchange) connection.exchange->outcome = "slow_client";
      ::shutdown(socket, SHUT_RDWR);
    }
  }

  void stop_listening() {
    if (listener_) mhd::MHD_quiesce_daemon(daemon_);
    listener_.close();
  }

  os::Clock::time_point before_sleep(std::vector<pollfd>& events) {
    events.push_back({mhd::MHD_get_daemon_info(daemon_, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd, POLLIN, 0});
    events.push_back({hang_ups_.get(), POLLIN, 0});
    return due_ = is_due_ ? Clock::now() : mhd::due_time(daemon_);
  }

  void after_sleep(std::span<const pollfd> events) {
    std::array<epoll_event, 256> gone;  // NOLINT(cppcoreguidelines-pro-type-member-init): the kernel fills it
    const int count = events[1].revents != 0 ? ::epoll_wait(hang_ups_.get(), gone.data(), gone.size(), 0) : 0;
    for (const epoll_event& event : std::span{gone}.first(static_cast<std::size_t>(std::max(count, 0)))) {
      if (const auto found = connections_.find(event.data.fd); found != connections_.end())
        hang_up(found->second);
    }
    is_due_ = is_due_ || events[0].revents != 0 || due_ != os::Clock::time_point::max();
  }

  [[nodiscard]] std::size_t connections() const { return connections_.size(); }
  std::size_t exchanges = 0;

 private:
  void hang_up(Connection& connection) {
    connection.has_hung_up = true;
    wake(connection);
  }

  static void suspend(Connection& connection) {
    mhd::MHD_suspend_connection(connection.handle);
    connection.is_suspended = true;
  }

  static void begin_step(Connection& connection) {
    connection.slow = {};
    connection.bytes = 0;
  }

  MHD_Result begin(Connection& connection, const char* method, const char* version) {
    connection.exchange = std::make_unique<Exchange>();
    ++exchanges;
    begin_step(connection);
    Exchange& exchange = *connection.exchange;
    exchange.connection = &connection;
    Request& request = exchange.request;
    request.method = method;
    request.version = version;
    request.target = std::move(connection.target);
    request.address = connection.address;
    request.is_secure = tls_.has_value();
    const auto add = [](void* headers, MHD_ValueKind, const char* name, const char* value) {
      static_cast<decltype(Request::headers)*>(headers)->emplace_back(
          name, text::trimmed(value != nullptr ? value : ""));
      return MHD_YES;
    };
    request.headers.reserve(static_cast<std::size_t>(
        mhd::MHD_get_connection_values(connection.handle, MHD_HEADER_KIND, nullptr, nullptr)));
    mhd::MHD_get_connection_values(connection.handle, MHD_HEADER_KIND, add, &request.headers);
    handler_.on_headers(exchange);

    // A reply at this point closes the connection, so nothing after a bad request is read as another.
    const bool is_urgent = exchange.reply.state != Reply::State::awaited &&
                           (exchange.reply.status == 400 || exchange.reply.status == 405 ||
                            request.header("Expect") || request.declared_length() > most_discarded);
    return is_urgent ? send_headers(connection) : MHD_YES;
  }

  MHD_Result take(Connection& connection, std::string_view bytes) {
    Exchange& exchange = *connection.exchange;
    connection.bytes += bytes.size();
    if (exchange.reply.state == Reply::State::awaited) {
      handler_.on_body(exchange, bytes);
      return MHD_YES;
    }
    return (connection.discarded += bytes.size()) <= std::max(most_discarded, settings_.max_body) ? MHD_YES
                                                                                                  : MHD_NO;
  }

  MHD_Result answer(Connection& connection) {
    Exchange& exchange = *connection.exchange;
    const bool is_awaited = exchange.reply.state == Reply::State::awaited;
    if (is_awaited && connection.has_hung_up) return MHD_NO;
    if (!std::exchange(connection.is_whole, true) && is_awaited) handler_.on_whole(exchange);
    if (exchange.reply.state != Reply::State::awaited) return send_headers(connection);
    suspend(connection);
    return MHD_YES;
  }

  static MHD_Result send_headers(Connection& connection) {
    begin_step(connection);
    Reply& reply = connection.exchange->reply;
    const bool is_all_here = reply.state == Reply::State::complete &&
                             reply.length.value_or(reply.unsent.size()) == reply.unsent.size() &&
                             (!reply.unsent.empty() || connection.exchange->request.method != "HEAD");
    MHD_Response* response =
        is_all_here ? mhd::MHD_create_response_from_buffer(reply.unsent.size(), reply.unsent.data(),
                                                           MHD_RESPMEM_PERSISTENT)
                    : mhd::MHD_create_response_from_callback(reply.length.value_or(MHD_SIZE_UNKNOWN),
                                                             reply_block, on_room, &connection, nullptr);
    for (const auto& [name, value] : reply.headers)
      mhd::MHD_add_response_header(response, name.c_str(), value.empty() ? " " : value.c_str());
    const MHD_Result result =
        mhd::MHD_queue_response(connection.handle, static_cast<unsigned>(reply.status), response);
    mhd::MHD_destroy_response(response);
    return result;
  }

  void end(Connection& connection) {
    if (!connection.exchange) return;
    handler_.on_end(*connection.exchange);
    connection.exchange.reset();
    connection.is_whole = false;
    connection.discarded = 0;
    begin_step(connection);
    --exchanges;
  }

  static ssize_t on_room(void* context, std::uint64_t /*position*/, char* buffer, std::size_t room) {
    Connection& connection = *static_cast<Connection*>(context);
    Reply& reply = connection.exchange->reply;
    if (reply.unsent.empty() && reply.state == Reply::State::flowing)
      connection.handler->on_all_sent(*connection.exchange);
    if (const std::size_t count = reply.unsent.copy(buffer, room); count > 0) {
      reply.unsent.erase(0, count);
      connection.bytes += count;
      return static_cast<ssize_t>(count);
    }
    if (reply.state == Reply::State::complete) return MHD_CONTENT_READER_END_OF_STREAM;
    if (reply.state == Reply::State::broken || connection.has_hung_up)
      return MHD_CONTENT_READER_END_WITH_ERROR;
    suspend(connection);
    return 0;
  }

  static void* on_target(void* self, const char* target, MHD_Connection* handle) {
    Connection& connection = static_cast<State*>(self)->connections_.at(mhd::socket_of(handle));
    connection.target = target != nullptr ? target : "";
    return &connection;
  }

  // NOLINTNEXTLINE(bugprone-easily-swappable-parameters): the library's order
  static MHD_Result on_request(void* self, MHD_Connection* /*handle*/, const char* /*path*/,
                               const char* method, const char* version, const char* data, std::size_t* size,
                               void** context) try {
    State& state = *static_cast<State*>(self);
    Connection& connection = *static_cast<Connection*>(*context);
    if (!connection.exchange) return state.begin(connection, method, version);
    if (*size > 0) return state.take(connection, {data, std::exchange(*size, 0)});
    return state.answer(connection);
  } catch (const std::exception&) {
    return MHD_NO;
  }

  // A reply of known length can be delivered before its upstream has been seen to finish.
  static void on_completed(void* self, MHD_Connection* /*handle*/, void** context,
                           MHD_RequestTerminationCode why) {
    auto* connection = static_cast<Connection*>(*context);
    if (connection == nullptr || !connection->exchange) return;
    if (why == MHD_REQUEST_TERMINATED_COMPLETED_OK &&
        connection->exchange->reply.state == Reply::State::flowing)
      connection->exchange->outcome = "served";
    static_cast<State*>(self)->end(*connection);
  }

  // The library does not watch a suspended connection, so each is also watched here for its client's going.
  static void on_connection(void* self, MHD_Connection* handle, void** /*context*/,
                            MHD_ConnectionNotificationCode code) {
    State& state = *static_cast<State*>(self);
    const int socket = mhd::socket_of(handle);
    if (code == MHD_CONNECTION_NOTIFY_CLOSED) {
      if (auto gone = state.connections_.extract(socket)) state.end(gone.mapped());
      return;
    }
    // Otherwise the kernel takes megabytes at once, and a slow reader then seems to make no progress.
    const int unsent = limits::proxy_unsent_reply;
    ::setsockopt(socket, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &unsent, sizeof unsent);
    sockaddr_storage address{};
    socklen_t size = sizeof address;
    ::getpeername(socket, reinterpret_cast<sockaddr*>(&address), &size);
    state.connections_[socket] = {&state.handler_, handle, server::host_of(address)};
    epoll_event event{EPOLLRDHUP | EPOLLONESHOT, {.fd = socket}};
    ::epoll_ctl(state.hang_ups_.get(), EPOLL_CTL_ADD, socket, &event);
  }

  Handler& handler_;
  const Settings& settings_;
  os::Descriptor listener_;
  os::Descriptor hang_ups_{::epoll_create1(EPOLL_CLOEXEC), "cannot watch connections"};
  std::optional<server::Tls> tls_;
  std::size_t most_;
  std::unordered_map<int, Connection> connections_;
  MHD_Daemon* daemon_ = nullptr;
  Clock::time_point checked_ = Clock::now();
  Clock::time_point due_;
  bool is_due_ = false;
};

Clients::Clients(Handler& handler, const Settings& settings, os::Descriptor listener,
                 const std::optional<server::Tls>& tls, std::size_t most_connections)
    : state_(std::make_unique<State>(handler, settings, std::move(listener), tls, most_connections)) {}
Clients::~Clients() = default;

void Clients::wake(Exchange& exchange) { state_->wake(*exchange.connection); }
void Clients::flush() { state_->flush(); }
void Clients::check_times() { state_->check_times(); }
void Clients::stop_listening() { state_->stop_listening(); }
std::size_t Clients::connections() const { return state_->connections(); }
std::size_t Clients::exchanges() const { return state_->exchanges; }
os::Clock::time_point Clients::before_sleep(std::vector<pollfd>& events) {
  return state_->before_sleep(events);
}
void Clients::after_sleep(std::span<const pollfd> events) { state_->after_sleep(events); }

}  // namespace fairfeed::proxy
