#include "proxy/upstreams.h"

#include <curl/curl.h>
#include <sys/epoll.h>

#include <algorithm>
#include <array>

#include "core/limits.h"
#include "os/lazy.h"
#include "proxy/forwarding.h"
#include "proxy/redaction.h"
#include "text/numbers.h"
#include "text/utf8.h"

namespace fairfeed::proxy {
namespace {

constexpr const char* libcurl = "libcurl.so.4";
FAIRFEED_LAZY(libcurl, curl_easy_cleanup);
FAIRFEED_LAZY(libcurl, curl_easy_getinfo);
FAIRFEED_LAZY(libcurl, curl_easy_init);
FAIRFEED_LAZY(libcurl, curl_easy_pause);
FAIRFEED_LAZY(libcurl, curl_easy_setopt);
FAIRFEED_LAZY(libcurl, curl_easy_strerror);
FAIRFEED_LAZY(libcurl, curl_global_init);
FAIRFEED_LAZY(libcurl, curl_multi_add_handle);
FAIRFEED_LAZY(libcurl, curl_multi_cleanup);
FAIRFEED_LAZY(libcurl, curl_multi_info_read);
FAIRFEED_LAZY(libcurl, curl_multi_init);
FAIRFEED_LAZY(libcurl, curl_multi_remove_handle);
FAIRFEED_LAZY(libcurl, curl_multi_setopt);
FAIRFEED_LAZY(libcurl, curl_multi_socket_action);
FAIRFEED_LAZY(libcurl, curl_slist_append);
FAIRFEED_LAZY(libcurl, curl_slist_free_all);

constexpr long seconds_to_connect = 5;

// Model servers close an idle connection after 5 seconds. A request that met such a close could not be sent
// again.
constexpr long seconds_reused = 3;

bool is_failure(long status) { return status >= 502 && status <= 504; }

}  // namespace

/// One request to an upstream, or a probe. It is used again for later ones.
struct Transfer {
  Upstreams::Listener* listener = nullptr;
  const Settings* settings = nullptr;
  std::unique_ptr<CURL, void (*)(CURL*)> handle{curl_easy_init(), curl_easy_cleanup};
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers{nullptr, curl_slist_free_all};
  Exchange* exchange = nullptr;  // null for a probe
  Upstream* upstream = nullptr;  // null while it is not in use
  std::vector<Upstream*> tried;
  Redaction redaction;
  Clock::time_point last_heard;
  std::size_t body_read = 0;
  bool was_sent = false;
  bool is_paused = false;
};

namespace {

// libcurl would send a request again if a connection that it had reused closed with no reply.
int before_sending(void* context, char* /*peer*/, char* /*own*/, int /*peer_port*/, int /*own_port*/) {
  Transfer& transfer = *static_cast<Transfer*>(context);
  if (transfer.exchange == nullptr) return CURL_PREREQFUNC_OK;
  transfer.exchange->upstream = transfer.upstream->url;
  return std::exchange(transfer.was_sent, true) ? CURL_PREREQFUNC_ABORT : CURL_PREREQFUNC_OK;
}

std::size_t on_upload(char* buffer, std::size_t /*one*/, std::size_t room, void* context) {
  Transfer& transfer = *static_cast<Transfer*>(context);
  const std::ptrdiff_t count =
      transfer.exchange->request.body.value().read(transfer.body_read, {buffer, room});
  if (count < 0) return CURL_READFUNC_ABORT;
  transfer.body_read += static_cast<std::size_t>(count);
  transfer.last_heard = Clock::now();
  return static_cast<std::size_t>(count);
}

// Interim replies, such as 100 Continue, and trailers are dropped.
std::size_t on_header(char* bytes, std::size_t /*one*/, std::size_t size, void* context) {
  Transfer& transfer = *static_cast<Transfer*>(context);
  if (transfer.exchange == nullptr || transfer.exchange->reply.state != Reply::State::awaited) return size;
  Reply& reply = transfer.exchange->reply;
  const std::string_view line = text::trimmed({bytes, size});
  if (const std::size_t colon = line.find(':'); colon != std::string_view::npos && !line.starts_with("HTTP/"))
    reply.headers.emplace_back(line.substr(0, colon), text::trimmed(line.substr(colon + 1)));
  if (!line.empty()) return size;

  long status = 0;
  curl_easy_getinfo(transfer.handle.get(), CURLINFO_RESPONSE_CODE, &status);
  if (status < 200) {
    reply.headers.clear();
    return size;
  }
  prepare_for_client(reply, *transfer.settings);
  if (!has_room_for_headers(*transfer.exchange, *transfer.settings))
    return 0;  // it ends in CURLE_WRITE_ERROR
  reply.status = static_cast<int>(status);
  reply.state = Reply::State::flowing;
  // llama.cpp closes the connection after a stream without saying so, and the next request could meet that.
  if (reply.is_event_stream()) curl_easy_setopt(transfer.handle.get(), CURLOPT_FORBID_REUSE, 1L);
  transfer.last_heard = Clock::now();
  transfer.listener->on_progress(*transfer.exchange, {});
  return size;
}

std::size_t on_reply_body(char* bytes, std::size_t /*one*/, std::size_t size, void* context) {
  Transfer& transfer = *static_cast<Transfer*>(context);
  if (transfer.exchange == nullptr) return size;
  Reply& reply = transfer.exchange->reply;
  transfer.is_paused = reply.unsent.size() >= limits::proxy_unsent_reply;
  if (transfer.is_paused) return CURL_WRITEFUNC_PAUSE;
  transfer.redaction.pass({bytes, size}, transfer.settings->upstream_key, reply.unsent);
  transfer.last_heard = Clock::now();
  transfer.listener->on_progress(*transfer.exchange, {bytes, size});
  return size;
}

void describe_request(Transfer& transfer) {
  CURL* curl = transfer.handle.get();
  const Request& request = transfer.exchange->request;
  curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, std::string{request.method}.c_str());
  if (request.method == "HEAD") {
    curl_easy_setopt(curl, CURLOPT_NOBODY, 1L);
  } else if (request.body) {
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS,
                     request.body->is_in_memory() ? request.body->memory().data() : nullptr);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body->size()));
    curl_easy_setopt(curl, CURLOPT_POST, 1L);
  }
}

}  // namespace

class Upstreams::State {
 public:
  State(Listener& listener, const Settings& settings)
      : balancer(settings.upstreams), listener_(listener), settings_(settings) {
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK || (multi_ = curl_multi_init()) == nullptr)
      throw std::runtime_error("cannot start libcurl");
    curl_multi_setopt(multi_, CURLMOPT_SOCKETFUNCTION, on_socket);
    curl_multi_setopt(multi_, CURLMOPT_SOCKETDATA, this);
    curl_multi_setopt(multi_, CURLMOPT_TIMERFUNCTION, on_timer);
    curl_multi_setopt(multi_, CURLMOPT_TIMERDATA, this);
    curl_multi_setopt(multi_, CURLMOPT_MAXCONNECTS,
                      static_cast<long>(settings.slots + limits::proxy_bypassing));
  }
  State(const State&) = delete;
  State& operator=(const State&) = delete;

  ~State() {
    for (const std::unique_ptr<Transfer>& transfer : transfers_) {
      if (transfer->upstream != nullptr) detach(*transfer);
    }
    transfers_.clear();
    curl_multi_cleanup(multi_);
  }

  void send(Exchange& exchange, const std::vector<std::string>& headers) {
    Transfer& transfer = blank_transfer();
    transfer.exchange = &exchange;
    exchange.transfer = &transfer;
    for (const std::string& line : headers)
      transfer.headers.reset(curl_slist_append(transfer.headers.release(), line.c_str()));
    describe_request(transfer);
    attach(transfer, *balancer.choose({}), exchange.request.target);
  }

  void retire(Transfer& transfer) {
    if (transfer.upstream != nullptr) detach(transfer);
    if (transfer.exchange != nullptr) std::exchange(transfer.exchange, nullptr)->transfer = nullptr;
    spare_.push_back(&transfer);
  }

  void flush() {
    if (due_ > Clock::now()) return;
    due_ = Clock::time_point::max();
    act(CURL_SOCKET_TIMEOUT, 0);
    collect();
  }

  void check_times() {
    const Clock::time_point now = Clock::now();
    for (const std::unique_ptr<Transfer>& transfer : transfers_) {
      if (transfer->is_paused) transfer->last_heard = now;
      const Clock::duration patience = transfer->exchange != nullptr
                                           ? Clock::duration{settings_.upstream_timeout}
                                           : std::chrono::seconds{seconds_to_connect};
      if (transfer->upstream != nullptr && now - transfer->last_heard > patience)
        finish(*transfer, CURLE_OPERATION_TIMEDOUT);
    }
    for (Upstream& upstream : balancer.all) {
      if (upstream.is_down && now >= upstream.next_probe && !std::exchange(upstream.is_being_probed, true))
        attach(blank_transfer(), upstream, "/health");
    }
  }

  os::Clock::time_point before_sleep(std::vector<pollfd>& events) {
    events.push_back({sockets_.get(), POLLIN, 0});
    return due_;
  }

  void after_sleep(std::span<const pollfd> events) {
    if (events[0].revents == 0) return;
    std::array<epoll_event, 256>
        ready;  // NOLINT(cppcoreguidelines-pro-type-member-init): the kernel fills it
    const int count = ::epoll_wait(sockets_.get(), ready.data(), ready.size(), 0);
    for (const epoll_event& event : std::span{ready}.first(static_cast<std::size_t>(std::max(count, 0)))) {
      act(event.data.fd, ((event.events & (EPOLLIN | EPOLLHUP | EPOLLERR)) != 0 ? CURL_CSELECT_IN : 0) |
                             ((event.events & EPOLLOUT) != 0 ? CURL_CSELECT_OUT : 0));
    }
    collect();
  }

  Balancer balancer;

 private:
  Transfer& blank_transfer() {
    if (spare_.empty()) spare_.push_back(&make_transfer());
    Transfer& transfer = *spare_.back();
    spare_.pop_back();
    curl_easy_setopt(transfer.handle.get(), CURLOPT_CUSTOMREQUEST, nullptr);
    curl_easy_setopt(transfer.handle.get(), CURLOPT_HTTPGET, 1L);
    curl_easy_setopt(transfer.handle.get(), CURLOPT_FORBID_REUSE, 0L);
    transfer.headers.reset();
    transfer.tried.clear();
    transfer.redaction = {};
    transfer.was_sent = false;
    return transfer;
  }

  // It follows no redirect and uses no proxy, so it talks to nothing but the upstreams.
  Transfer& make_transfer() {
    Transfer& transfer =
        *transfers_.emplace_back(std::make_unique<Transfer>(Transfer{&listener_, &settings_}));
    CURL* curl = transfer.handle.get();
    if (curl == nullptr) throw std::bad_alloc{};
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, seconds_to_connect);
    curl_easy_setopt(curl, CURLOPT_MAXAGE_CONN, seconds_reused);
    curl_easy_setopt(curl, CURLOPT_PREREQFUNCTION, before_sending);
    curl_easy_setopt(curl, CURLOPT_READFUNCTION, on_upload);
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_reply_body);
    for (const CURLoption context :
         {CURLOPT_PRIVATE, CURLOPT_PREREQDATA, CURLOPT_READDATA, CURLOPT_HEADERDATA, CURLOPT_WRITEDATA})
      curl_easy_setopt(curl, context, &transfer);
    if (!settings_.upstream_cacert.empty())
      curl_easy_setopt(curl, CURLOPT_CAINFO, settings_.upstream_cacert.c_str());
    return transfer;
  }

  // The target is given apart from the URL, so nothing in it can change the host.
  void attach(Transfer& transfer, Upstream& upstream, const std::string& target) {
    CURL* curl = transfer.handle.get();
    curl_easy_setopt(curl, CURLOPT_URL, upstream.url.c_str());
    curl_easy_setopt(curl, CURLOPT_REQUEST_TARGET, (upstream.path + target).c_str());
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, transfer.headers.get());
    transfer.upstream = &upstream;
    transfer.tried.push_back(&upstream);
    transfer.body_read = 0;
    transfer.last_heard = Clock::now();
    ++upstream.running;
    curl_multi_add_handle(multi_, curl);
  }

  void detach(Transfer& transfer) {
    Exchange* exchange = std::exchange(transfer.exchange, nullptr);  // removing it may still deliver bytes
    curl_multi_remove_handle(multi_, transfer.handle.get());
    transfer.exchange = exchange;
    transfer.is_paused = false;
    --std::exchange(transfer.upstream, nullptr)->running;
  }

  void act(curl_socket_t socket, int events) {
    int running = 0;
    curl_multi_socket_action(multi_, socket, events, &running);
  }

  void collect() {
    int left = 0;
    while (const CURLMsg* message = curl_multi_info_read(multi_, &left)) {
      Transfer* transfer = nullptr;
      curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &transfer);
      finish(*transfer, message->data.result);
    }
  }

  void finish(Transfer& transfer, CURLcode result) {
    Upstream& upstream = *transfer.upstream;
    long status = 0;
    curl_easy_getinfo(transfer.handle.get(), CURLINFO_RESPONSE_CODE, &status);
    detach(transfer);
    if ((result == CURLE_OK || result == CURLE_WRITE_ERROR) && !is_failure(status)) {
      Balancer::note_success(upstream);
    } else {
      const bool was_closed = result == CURLE_ABORTED_BY_CALLBACK;
      Balancer::note_failure(upstream, transfer.was_sent,
                             result == CURLE_OK ? "it answers " + std::to_string(status)
                             : was_closed       ? "it closes connections with no reply"
                                                : curl_easy_strerror(result));
    }

    Exchange* exchange = transfer.exchange;
    if (exchange == nullptr) {
      upstream.is_being_probed = false;
      return retire(transfer);
    }
    if (Upstream* other = transfer.was_sent ? nullptr : balancer.choose(transfer.tried))
      return attach(transfer, *other, exchange->request.target);
    if (result == CURLE_OK) transfer.redaction.finish(exchange->reply.unsent);
    const std::optional<Refusal> failure = failure_of(transfer, result);
    retire(transfer);
    listener_.on_finished(*exchange, failure);
  }

  [[nodiscard]] std::optional<Refusal> failure_of(const Transfer& transfer, CURLcode result) const {
    if (!transfer.was_sent)
      return Refusal{502, "upstream_down", "no upstream can be reached; the request was not sent"};
    if (result == CURLE_WRITE_ERROR)
      return Refusal{502, "headers_too_large",
                     "the reply's headers and the request's are over --max-headers together"};
    if (result == CURLE_OPERATION_TIMEDOUT)
      return Refusal{504, "upstream_silent",
                     "the upstream sent nothing for " + text::format_duration(settings_.upstream_timeout)};
    if (result == CURLE_OK && transfer.exchange->reply.state == Reply::State::flowing) return std::nullopt;
    return Refusal{502, "upstream_failed", "the upstream failed, and may have acted on the request"};
  }

  static int on_socket(CURL* /*handle*/, curl_socket_t socket, int wanted, void* self, void* /*own*/) {
    const int sockets = static_cast<State*>(self)->sockets_.get();
    epoll_event event{
        ((wanted & CURL_POLL_IN) != 0 ? EPOLLIN : 0U) | ((wanted & CURL_POLL_OUT) != 0 ? EPOLLOUT : 0U),
        {.fd = socket}};
    if (wanted == CURL_POLL_REMOVE) {
      ::epoll_ctl(sockets, EPOLL_CTL_DEL, socket, nullptr);
    } else if (::epoll_ctl(sockets, EPOLL_CTL_ADD, socket, &event) != 0) {
      ::epoll_ctl(sockets, EPOLL_CTL_MOD, socket, &event);
    }
    return 0;
  }

  static int on_timer(CURLM* /*multi*/, long milliseconds, void* self) {
    static_cast<State*>(self)->due_ =
        milliseconds < 0 ? Clock::time_point::max() : Clock::now() + std::chrono::milliseconds{milliseconds};
    return 0;
  }

  Listener& listener_;
  const Settings& settings_;
  os::Descriptor sockets_{::epoll_create1(EPOLL_CLOEXEC), "cannot watch connections"};
  CURLM* multi_ = nullptr;
  std::vector<std::unique_ptr<Transfer>> transfers_;
  std::vector<Transfer*> spare_;
  Clock::time_point due_ = Clock::time_point::max();
};

Upstreams::Upstreams(Listener& listener, const Settings& settings)
    : state_(std::make_unique<State>(listener, settings)) {}
Upstreams::~Upstreams() = default;

void Upstreams::send(Exchange& exchange, const std::vector<std::string>& headers) {
  state_->send(exchange, headers);
}

void Upstreams::resume(Exchange& exchange) {
  if (exchange.transfer != nullptr && std::exchange(exchange.transfer->is_paused, false))
    curl_easy_pause(exchange.transfer->handle.get(), CURLPAUSE_CONT);
}

void Upstreams::cancel(Exchange& exchange) {
  if (exchange.transfer != nullptr) state_->retire(*exchange.transfer);
}

void Upstreams::flush() { state_->flush(); }
void Upstreams::check_times() { state_->check_times(); }
const Balancer& Upstreams::balancer() const { return state_->balancer; }
os::Clock::time_point Upstreams::before_sleep(std::vector<pollfd>& events) {
  return state_->before_sleep(events);
}
void Upstreams::after_sleep(std::span<const pollfd> events) { state_->after_sleep(events); }

}  // namespace fairfeed::proxy
