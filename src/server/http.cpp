#include "server/http.h"

#include <sys/resource.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <map>
#include <set>
#include <stdexcept>

#include <fmt/core.h>

#include "api/bodies.h"
#include "core/limits.h"
#include "os/account.h"
#include "os/local_socket.h"
#include "server/listen.h"
#include "server/microhttpd.h"
#include "store/tokens.h"
#include "text/utf8.h"

namespace fairfeed::server {

struct Peer {
  std::optional<std::string> account;
  std::string counted_as;  // the account, address or caller whose connection limit it counts against
};

struct Exchange {
  MHD_Connection* connection = nullptr;  // null once the request is complete
  int socket = -1;
  api::Request request;
  std::string charged_to;
  std::size_t bytes = 0;
  std::optional<api::Reply> reply;
  const char* type = "application/octet-stream";  // the content type, if the reply is not JSON
};

namespace {

using namespace std::chrono_literals;
using job::Fault;
using job::Refusal;

constexpr unsigned seconds_to_say_who = 10;
constexpr unsigned seconds_idle = 120;
constexpr std::size_t spare_descriptors = 256;

std::string_view header_of(MHD_Connection* connection, const char* name) {
  const char* value = mhd::MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
  return value != nullptr ? value : "";
}

MHD_Result send_reply(const Exchange& exchange, api::Reply& reply) {
  MHD_Connection* connection = exchange.connection;
  MHD_Response* response =
      mhd::MHD_create_response_from_buffer(reply.body.size(), reply.body.data(), MHD_RESPMEM_MUST_COPY);
  mhd::MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE,
                               reply.is_json ? "application/json" : exchange.type);
  mhd::MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
  mhd::MHD_add_response_header(response, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store");
  if (!reply.is_json) {
    mhd::MHD_add_response_header(response, "Content-Security-Policy", content_security_policy);
    mhd::MHD_add_response_header(response, "Cross-Origin-Opener-Policy", "same-origin");
    mhd::MHD_add_response_header(response, "Cross-Origin-Resource-Policy", "same-origin");
  }
  if (reply.status == static_cast<int>(Fault::unknown_caller))
    mhd::MHD_add_response_header(response, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer");
  const MHD_Result result =
      mhd::MHD_queue_response(connection, static_cast<unsigned>(reply.status), response);
  mhd::MHD_destroy_response(response);
  return result;
}

std::size_t connections_possible() {
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  return std::min<std::size_t>(
      limits::max_connections,
      files.rlim_cur - std::min<std::size_t>(files.rlim_cur / 2, limits::max_workers + spare_descriptors));
}

}  // namespace

class Http::State {
 public:
  State(api::Handler& handler, os::Descriptor listener, std::optional<Tls> tls, Site site)
      : handler_(handler), listener_(std::move(listener)), tls_(std::move(tls)), site_(std::move(site)) {
    if (::listen(listener_.get(), SOMAXCONN) != 0) os::throw_errno("cannot listen");
    std::array secure = mhd::options_for(tls_);
    const unsigned flags =
        MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET | MHD_ALLOW_SUSPEND_RESUME | (tls_ ? MHD_USE_TLS : 0);
    daemon_ = mhd::MHD_start_daemon(
        flags, 0, nullptr, nullptr, on_request, this, MHD_OPTION_NOTIFY_COMPLETED, on_completed, this,
        MHD_OPTION_NOTIFY_CONNECTION, on_connection, this, MHD_OPTION_CONNECTION_TIMEOUT, seconds_to_say_who,
        MHD_OPTION_CONNECTION_LIMIT, static_cast<unsigned>(2 * limits::max_connections), MHD_OPTION_ARRAY,
        secure.data(), MHD_OPTION_END);
    if (daemon_ == nullptr) mhd::fail_to_start(tls_);
  }
  State(const State&) = delete;
  State& operator=(const State&) = delete;

  ~State() {
    listener_.close();
    while (!waiting_.empty()) answer(**waiting_.begin(), stopping_);
    flush();
    mhd::MHD_stop_daemon(daemon_);
  }

  os::Clock::time_point before_sleep(std::vector<pollfd>& events) {
    const bool resting = os::Clock::now() < accept_from_;
    events.push_back({resting ? -1 : listener_.get(), POLLIN, 0});
    events.push_back({mhd::MHD_get_daemon_info(daemon_, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd, POLLIN, 0});
    due_ = mhd::due_time(daemon_);
    return resting ? std::min(due_, accept_from_) : due_;
  }

  void after_sleep(std::span<const pollfd> events) {
    for (int accepted = 0; events[0].revents != 0 && accepted < 64 && accept(); ++accepted) continue;
    if (events[0].revents != 0 || events[1].revents != 0 || os::Clock::now() >= due_) mhd::MHD_run(daemon_);
  }

  void flush() {
    if (std::exchange(answered_, false)) mhd::MHD_run(daemon_);
  }

 private:
  using Held = std::shared_ptr<Exchange>;

  bool accept() {
    sockaddr_storage address{};
    socklen_t size = sizeof address;
    auto* plain = reinterpret_cast<sockaddr*>(&address);
    const int socket = ::accept4(listener_.get(), plain, &size, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (socket < 0 && (errno == EMFILE || errno == ENFILE)) accept_from_ = os::Clock::now() + 100ms;
    if (socket < 0) return false;

    Peer peer;
    if (const std::optional<uid_t> uid = address.ss_family == AF_UNIX ? os::peer_of(socket) : std::nullopt)
      peer.account = os::name_of(*uid);
    peer.counted_as = peer.account ? "account " + *peer.account : "address " + host_of(address);
    const bool trusted = peer.account && handler_.local_caller(*peer.account).is_admin();
    if (peers_.size() >= most_connections_ ||
        (!trusted && connections_of(peer.counted_as) >= limits::max_connections_of_a_user)) {
      turn_away(os::Descriptor{socket, ""});
      return true;
    }
    ++connections_[peer.counted_as];
    peers_[socket] = std::move(peer);
    if (mhd::MHD_add_connection(daemon_, socket, plain, size) != MHD_YES) forget(socket);
    return true;
  }

  void turn_away(const os::Descriptor& socket) const {
    if (tls_) return;
    const std::string body = api::reply_to(too_many_connections()).body;
    const std::string reply =
        fmt::format("HTTP/1.1 429 Too Many Requests\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{}",
                    body.size(), body);
    ::send(socket.get(), reply.data(), reply.size(), MSG_NOSIGNAL);
  }

  [[nodiscard]] Refusal too_many_connections() const {
    return {Fault::too_many, fmt::format("too many connections: the limit is {} for one user, and {} in all",
                                         limits::max_connections_of_a_user, most_connections_)};
  }

  [[nodiscard]] std::size_t connections_of(const std::string& who) const {
    return connections_.contains(who) ? connections_.at(who) : 0;
  }

  void uncount(const std::string& who) {
    if (--connections_.at(who) == 0) connections_.erase(who);
  }

  void forget(int socket) {
    if (const auto peer = peers_.extract(socket)) uncount(peer.mapped().counted_as);
  }

  // Identifies the caller. The token is looked up for each request, so that revoking it takes effect at once.
  queue::Caller identify(MHD_Connection* connection, Peer& peer) {
    const std::string_view authorization = header_of(connection, MHD_HTTP_HEADER_AUTHORIZATION);
    constexpr std::string_view scheme = "bearer ";
    const bool has_token = text::folded(authorization.substr(0, scheme.size())) == "bearer";
    const bool is_from_a_page = !header_of(connection, MHD_HTTP_HEADER_ORIGIN).empty();  // as through ssh -L
    if (!has_token && (!peer.account || is_from_a_page))
      throw Refusal(Fault::unknown_caller,
                    "this server needs a token; set FAIRFEED_TOKEN, or send Authorization: Bearer TOKEN");
    queue::Caller caller =
        has_token
            ? handler_.caller_with(store::hash_of(text::trimmed(authorization.substr(scheme.size() - 1))))
            : handler_.local_caller(peer.account.value_or(""));
    if (caller.id.empty()) return caller;
    if (caller.id != peer.counted_as) {
      if (caller.role == queue::Role::user && connections_of(caller.id) >= limits::max_connections_of_a_user)
        throw too_many_connections();
      ++connections_[caller.id];
      uncount(std::exchange(peer.counted_as, caller.id));
    }
    mhd::MHD_set_connection_option(connection, MHD_CONNECTION_OPTION_TIMEOUT, seconds_idle);
    return caller;
  }

  // Checks the browser's headers, and returns the reply if the path needs no authentication.
  std::optional<api::Reply> open_reply(Exchange& exchange) const {
    const std::string& path = exchange.request.path;
    const bool only_reads = exchange.request.method == "GET" || exchange.request.method == "HEAD";
    const std::optional<PageFile> file = only_reads ? page_file(path) : std::nullopt;
    check_visit(site_,
                {header_of(exchange.connection, MHD_HTTP_HEADER_HOST),
                 header_of(exchange.connection, MHD_HTTP_HEADER_ORIGIN),
                 header_of(exchange.connection, "Sec-Fetch-Site"), file.has_value(), tls_.has_value()});
    if (path == "/metrics") exchange.type = "text/plain; version=0.0.4; charset=utf-8";
    if (only_reads && (path == "/healthz" || path == "/readyz")) {
      exchange.type = "text/plain; charset=utf-8";
      const std::string trouble{path == "/readyz" ? handler_.unreadiness() : ""};
      return trouble.empty() ? api::Reply{200, "ok\n", false} : api::Reply{503, trouble + '\n', false};
    }
    if (std::optional<api::Reply> reply = handler_.open_reply(path); reply || !file) return reply;
    exchange.type = file->type;
    return api::Reply{200, std::string{file->content}, false};
  }

  // Handles a request's headers. A refusal is held until the body has been read and discarded, since a client
  // that is still sending could miss it. Only a body that is declared too large is refused at once.
  MHD_Result begin(Exchange& exchange) {
    MHD_Connection* connection = exchange.connection;
    const std::string_view declared = header_of(connection, MHD_HTTP_HEADER_CONTENT_LENGTH);
    std::size_t length = 0;
    std::from_chars(declared.data(), declared.data() + declared.size(), length);
    try {
      exchange.reply = open_reply(exchange);
      if (!exchange.reply) exchange.request.caller = identify(connection, peers_.at(exchange.socket));
      exchange.charged_to = peers_.at(exchange.socket).counted_as;
    } catch (const Refusal& refusal) {
      exchange.reply = api::reply_to(refusal);
    }
    if (length > limits::max_body_bytes)
      return send_reply(exchange, exchange.reply
                                      ? *exchange.reply
                                      : exchange.reply.emplace(api::reply_to(api::body_too_large())));

    const auto add = [](void* query, MHD_ValueKind, const char* key, std::size_t key_size, const char* value,
                        std::size_t value_size) {
      (*static_cast<std::map<std::string, std::string>*>(query))[{key, key_size}] =
          std::string_view{value, value_size};
      return MHD_YES;
    };
    mhd::MHD_get_connection_values_n(connection, MHD_GET_ARGUMENT_KIND, add, &exchange.request.query);
    return MHD_YES;
  }

  MHD_Result take(Exchange& exchange, std::string_view bytes) {
    if ((exchange.bytes += bytes.size()) > 4 * limits::max_body_bytes) {
      exchange.bytes -= bytes.size();
      return MHD_NO;
    }
    const std::size_t held = bytes_[exchange.charged_to] += bytes.size();
    if (!exchange.reply && exchange.bytes > limits::max_body_bytes)
      exchange.reply = api::reply_to(api::body_too_large());
    if (!exchange.reply && held > limits::max_bytes_of_a_user) {
      exchange.reply = api::reply_to(Refusal(
          Fault::too_many, fmt::format("you have over {} bytes of requests on their way; send fewer at once",
                                       limits::max_bytes_of_a_user)));
    }
    if (!exchange.reply) exchange.request.body += bytes;
    return MHD_YES;
  }

  void hand_on(const Held& exchange) {
    mhd::MHD_suspend_connection(exchange->connection);
    waiting_.insert(exchange.get());
    api::Request request = std::move(exchange->request);
    request.is_there = [exchange] {
      pollfd hung_up{exchange->socket, POLLRDHUP, 0};
      return exchange->connection != nullptr && ::poll(&hung_up, 1, 0) == 0;
    };
    handler_.accept(std::move(request), [this, exchange](api::Reply reply) {
      if (exchange->connection != nullptr) answer(*exchange, std::move(reply));
    });
  }

  void answer(Exchange& exchange, api::Reply reply) {
    if (waiting_.erase(&exchange) == 0) return;
    exchange.reply = std::move(reply);
    mhd::MHD_resume_connection(exchange.connection);
    answered_ = true;
  }

  // NOLINTNEXTLINE(bugprone-easily-swappable-parameters): the library's order
  static MHD_Result on_request(void* self, MHD_Connection* connection, const char* path, const char* method,
                               const char* /*version*/, const char* data, std::size_t* size,
                               void** context) try {
    State& state = *static_cast<State*>(self);
    if (*context == nullptr) {
      auto fresh = std::make_unique<Held>(
          std::make_shared<Exchange>(Exchange{connection, mhd::socket_of(connection), {method, path}}));
      Exchange& exchange = **fresh;
      *context = fresh.release();
      return state.begin(exchange);
    }
    const Held& exchange = *static_cast<Held*>(*context);
    if (*size > 0) return state.take(*exchange, {data, std::exchange(*size, 0)});
    if (exchange->reply) return send_reply(*exchange, *exchange->reply);
    if (state.is_stopping()) return MHD_NO;
    state.hand_on(exchange);
    return MHD_YES;
  } catch (const std::exception&) {
    return MHD_NO;
  }

  static void on_completed(void* self, MHD_Connection* /*connection*/, void** context,
                           MHD_RequestTerminationCode /*why*/) {
    const std::unique_ptr<Held> held{static_cast<Held*>(std::exchange(*context, nullptr))};
    if (!held) return;
    Exchange& exchange = **held;
    exchange.connection = nullptr;
    auto& bytes = static_cast<State*>(self)->bytes_;
    if (exchange.bytes > 0 && (bytes[exchange.charged_to] -= exchange.bytes) == 0)
      bytes.erase(exchange.charged_to);
  }

  static void on_connection(void* self, MHD_Connection* connection, void** /*context*/,
                            MHD_ConnectionNotificationCode code) {
    if (code == MHD_CONNECTION_NOTIFY_CLOSED) static_cast<State*>(self)->forget(mhd::socket_of(connection));
  }

  [[nodiscard]] bool is_stopping() const { return !listener_; }

  api::Handler& handler_;
  os::Descriptor listener_;
  std::optional<Tls> tls_;
  Site site_;
  MHD_Daemon* daemon_ = nullptr;
  std::size_t most_connections_ = connections_possible();
  std::map<int, Peer> peers_;
  std::map<std::string, std::size_t> connections_;
  std::map<std::string, std::size_t> bytes_;
  std::set<Exchange*> waiting_;
  api::Reply stopping_ = api::reply_to(Refusal(Fault::unavailable, "the server is stopping"));
  bool answered_ = false;
  os::Clock::time_point due_;
  os::Clock::time_point accept_from_;
};

Http::Http(api::Handler& handler, os::Descriptor listener, const std::optional<Tls>& tls, const Site& site)
    : state_(std::make_unique<State>(handler, std::move(listener), tls, site)) {}
Http::~Http() = default;

os::Clock::time_point Http::before_sleep(std::vector<pollfd>& events) { return state_->before_sleep(events); }
void Http::after_sleep(std::span<const pollfd> events) { state_->after_sleep(events); }
void Http::flush() { state_->flush(); }

}  // namespace fairfeed::server
