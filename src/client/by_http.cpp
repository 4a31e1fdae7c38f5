#include <curl/curl.h>
#include <fcntl.h>

#include <array>
#include <cerrno>

#include "client/transport.h"
#include "os/descriptor.h"
#include "os/lazy.h"

namespace fairfeed::client {
namespace {

constexpr const char* libcurl = "libcurl.so.4";
FAIRFEED_LAZY(libcurl, curl_easy_cleanup);
FAIRFEED_LAZY(libcurl, curl_easy_getinfo);
FAIRFEED_LAZY(libcurl, curl_easy_init);
FAIRFEED_LAZY(libcurl, curl_easy_perform);
FAIRFEED_LAZY(libcurl, curl_easy_setopt);
FAIRFEED_LAZY(libcurl, curl_easy_strerror);
FAIRFEED_LAZY(libcurl, curl_global_init);
FAIRFEED_LAZY(libcurl, curl_slist_append);
FAIRFEED_LAZY(libcurl, curl_slist_free_all);

constexpr std::chrono::milliseconds ping_after{900};  // libcurl calls back once a second

std::size_t keep_bytes(char* bytes, std::size_t size, std::size_t count, void* body) {
  static_cast<std::string*>(body)->append(bytes, size * count);
  return size * count;
}

// Without this, a program that the caller starts would inherit the connection, and so the caller's rights.
int close_on_exec(void* /*unused*/, curl_socket_t socket, curlsocktype /*purpose*/) {
  return ::fcntl(socket, F_SETFD, FD_CLOEXEC) == 0 ? CURL_SOCKOPT_OK : CURL_SOCKOPT_ERROR;
}

CURL* make_handle() {
  static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  CURL* handle = started == CURLE_OK ? curl_easy_init() : nullptr;
  if (handle == nullptr) throw QueueError(0, "cannot start libcurl");
  return handle;
}

class ByHttp final : public Transport {
 public:
  explicit ByHttp(Queue::Address address) : address_(std::move(address)) {
    curl_slist* headers =
        curl_slist_append(curl_slist_append(nullptr, "Content-Type: application/json"), "Expect:");
    if (!address_.token.empty())
      headers = curl_slist_append(headers, ("Authorization: Bearer " + address_.token).c_str());
    headers_.reset(headers);

    CURL* curl = handle_.get();
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, detail_.data());
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, keep_bytes);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_progress);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, this);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    curl_easy_setopt(curl, CURLOPT_SOCKOPTFUNCTION, close_on_exec);
    curl_easy_setopt(curl, CURLOPT_PREREQFUNCTION, before_sending);
    curl_easy_setopt(curl, CURLOPT_PREREQDATA, this);
    if (!address_.server.starts_with("https:"))
      curl_easy_setopt(curl, CURLOPT_PROXY, "");  // a proxy would see the token in plain text
    if (!address_.cacert.empty()) curl_easy_setopt(curl, CURLOPT_CAINFO, address_.cacert.c_str());
    while (address_.server.ends_with('/')) address_.server.pop_back();
  }

  Response send(const Message& message, const Terms& terms) override {
    CURL* curl = handle_.get();
    const std::string url = address_.server + target_of(message);
    Response response;
    terms_ = terms;
    next_ping_ = os::Clock::now() + ping_after;
    curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
    curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(message.body.size()));
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, message.body.data());
    if (message.method == "GET") curl_easy_setopt(curl, CURLOPT_HTTPGET, 1L);
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, message.method.c_str());
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &response.body);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, terms.patience.count());
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS,
                     terms.ping_patience.count() > 0 ? terms.ping_patience.count() : 10'000L);
    sendings_ = 0;
    const CURLcode code = curl_easy_perform(curl);
    if (code != CURLE_OK) fail(code, detail_[0] != '\0' ? detail_.data() : curl_easy_strerror(code));
    has_answered_ = true;
    response.status = number(CURLINFO_RESPONSE_CODE);
    return response;
  }

 private:
  [[nodiscard]] int number(CURLINFO what) const {
    long value = 0;  // NOLINT(google-runtime-int): libcurl's type
    curl_easy_getinfo(handle_.get(), what, &value);
    return static_cast<int>(value);
  }

  [[noreturn]] void fail(CURLcode code, std::string cause) const {
    if (code == CURLE_URL_MALFORMAT || code == CURLE_UNSUPPORTED_PROTOCOL)
      throw QueueError(400, "the server's address is not like https://HOST:PORT");
    if (sendings_ > 1 && !terms_.may_resend) throw LostConnection{no_answer("the connection was lost")};
    if (code == CURLE_ABORTED_BY_CALLBACK)
      cause = terms_.stop.stop_requested() ? "it was given up" : "it has fallen silent";
    const bool has_hung_up = code == CURLE_GOT_NOTHING || code == CURLE_RECV_ERROR;
    if (has_hung_up && !has_answered_ && !address_.server.starts_with("https:"))
      cause += "; if the server has a certificate, write https://";
    if (number(CURLINFO_REQUEST_SIZE) > 0) throw no_answer(cause);

    throw Unreachable("cannot reach " + address_.server + ": " + cause);
  }

  // Pings the server on a second connection, since a frozen or unreachable one looks just like a long poll.
  bool is_alive() try {
    if (terms_.ping_patience.count() == 0 || os::Clock::now() < next_ping_) return true;
    if (!pinger_) pinger_ = by_http(address_);
    pinger_->send({"GET", "/v1/ping"}, {terms_.ping_patience, terms_.stop});
    next_ping_ = os::Clock::now() + ping_after;
    return true;
  } catch (const std::exception&) {
    return false;
  }

  // Aborts a resend that is not allowed. libcurl has no option for that, but calls this before each send.
  static int before_sending(void* self, char* /*to*/, char* /*from*/, int /*to port*/, int /*from port*/) {
    ByHttp& transport = *static_cast<ByHttp*>(self);
    return ++transport.sendings_ > 1 && !transport.terms_.may_resend ? CURL_PREREQFUNC_ABORT
                                                                     : CURL_PREREQFUNC_OK;
  }

  static int on_progress(void* self, curl_off_t /*to get*/, curl_off_t /*got*/, curl_off_t /*to send*/,
                         curl_off_t /*sent*/) {
    ByHttp& transport = *static_cast<ByHttp*>(self);
    return static_cast<int>(transport.terms_.stop.stop_requested() || !transport.is_alive());
  }

  Queue::Address address_;

  std::array<char, CURL_ERROR_SIZE> detail_{};  // libcurl empties it for each request
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers_{nullptr, curl_slist_free_all};
  std::unique_ptr<CURL, void (*)(CURL*)> handle_{make_handle(), curl_easy_cleanup};
  Terms terms_;
  int sendings_ = 0;  // how many times the current request has been sent
  bool has_answered_ = false;
  std::unique_ptr<Transport> pinger_;
  os::Clock::time_point next_ping_;
};

}  // namespace

std::unique_ptr<Transport> by_http(Queue::Address address) {
  return std::make_unique<ByHttp>(std::move(address));
}

}  // namespace fairfeed::client
