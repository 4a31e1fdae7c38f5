#include "client/link.h"

#include <curl/curl.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "os/account.h"

namespace fairfeed::client {
namespace {

constexpr const char* system_queue = "/var/lib/fairfeed";

std::string variable(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing here sets one
  return value != nullptr ? value : "";
}

std::string escaped(const std::string& text) {
  const std::unique_ptr<char, void (*)(void*)> result{
      curl_easy_escape(nullptr, text.c_str(), static_cast<int>(text.size())), curl_free};
  return result.get();
}

std::size_t keep_bytes(char* bytes, std::size_t size, std::size_t count, void* body) {
  static_cast<std::string*>(body)->append(bytes, size * count);
  return size * count;
}

int heed_stop(void* stop, curl_off_t /*to get*/, curl_off_t /*got*/, curl_off_t /*to send*/,
              curl_off_t /*sent*/) {
  return static_cast<int>(static_cast<std::stop_token*>(stop)->stop_requested());
}

CURL* make_handle() {
  static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  CURL* handle = started == CURLE_OK ? curl_easy_init() : nullptr;
  if (handle == nullptr) throw QueueError(0, "cannot start libcurl");
  return handle;
}

}  // namespace

std::filesystem::path own_queue() {
  if (::geteuid() == 0) return system_queue;
  if (const std::filesystem::path state = variable("XDG_STATE_HOME"); state.is_absolute())
    return state / "fairfeed";
  std::filesystem::path home = variable("HOME");
  if (home.empty()) home = os::find_account(os::name_of(::geteuid())).value_or(os::Account{}).home;
  return home / ".local/state/fairfeed";
}

Queue::Address resolved(Queue::Address address) {
  if (address.server.empty() && address.folder.empty()) {
    address.server = variable("FAIRFEED_SERVER");
    if (address.server.empty()) address.folder = variable("FAIRFEED_QUEUE");
  }
  if (address.server.empty() && address.folder.empty()) {
    std::error_code unreadable;
    const bool shared = !std::filesystem::exists(own_queue(), unreadable) &&
                        std::filesystem::exists(socket_in(system_queue), unreadable);
    address.folder = shared ? system_queue : own_queue().string();
  }
  if (address.token.empty() && !address.server.empty()) address.token = variable("FAIRFEED_TOKEN");
  if (address.cacert.empty()) address.cacert = variable("FAIRFEED_CACERT");
  return address;
}

std::string body_of(int status, std::string body) {
  if (status == 200) return body;
  const Json error = Json::parse(body, nullptr, false);
  if (!error.contains("message") || !error["message"].is_string())
    throw QueueError(status, "the server answered " + std::to_string(status) + ", and may not be fairfeed");
  throw QueueError(status, error["message"],
                   error.contains("index") ? std::optional{error["index"].get<std::size_t>()} : std::nullopt);
}

std::string encoded(const Json& body) {
  try {
    return body.dump();
  } catch (const Json::type_error&) {
    throw QueueError(400, "some of this text is not UTF-8; write binary data in base64");
  }
}

Link::Link(Queue::Address address) : address_(std::move(address)), handle_(make_handle(), curl_easy_cleanup) {
  if (std::ranges::any_of(address_.token, [](char letter) { return letter <= ' '; }))
    throw QueueError(400, "a token is one word, with no spaces");
  curl_slist* headers =
      curl_slist_append(curl_slist_append(nullptr, "Content-Type: application/json"), "Expect:");
  if (!address_.token.empty())
    headers = curl_slist_append(headers, ("Authorization: Bearer " + address_.token).c_str());
  headers_ = std::shared_ptr<curl_slist>{headers, curl_slist_free_all};

  CURL* curl = handle_.get();
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, 10L);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, keep_bytes);
  curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, heed_stop);
  curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
  if (!address_.server.starts_with("https:"))
    curl_easy_setopt(curl, CURLOPT_PROXY, "");  // it would see the token
  if (!address_.cacert.empty()) curl_easy_setopt(curl, CURLOPT_CAINFO, address_.cacert.c_str());
  while (address_.server.ends_with('/')) address_.server.pop_back();
}

std::string Link::send(const std::string& method, const std::string& path, const Query& query,
                       const std::string& body) {
  CURL* curl = handle_.get();
  const bool local = address_.server.empty();

  // A socket's address holds about 100 bytes, so it is reached through its open folder.
  if (local && !folder_) {
    const int folder = ::open(address_.folder.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0) throw Unreachable("there is no queue at " + address_.folder);
    folder_ = {folder, ""};
    curl_easy_setopt(curl, CURLOPT_UNIX_SOCKET_PATH,
                     socket_in("/proc/self/fd/" + std::to_string(folder)).c_str());
  }
  std::string url = (local ? "http://localhost" : address_.server) + path;
  for (const auto& [key, value] : query)
    url += (key == query.begin()->first ? "?" : "&") + key + "=" + escaped(value);

  std::string reply;
  std::array<char, CURL_ERROR_SIZE> detail{};
  curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(body.size()));
  curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body.data());
  if (method == "GET") curl_easy_setopt(curl, CURLOPT_HTTPGET, 1L);
  curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, method.c_str());
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &reply);
  curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &stop);
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, detail.data());
  curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, patience.count());
  const CURLcode code = curl_easy_perform(curl);
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, nullptr);

  long status = 0;  // NOLINT(google-runtime-int): libcurl's type
  long sent = 0;    // NOLINT(google-runtime-int)
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
  curl_easy_getinfo(curl, CURLINFO_REQUEST_SIZE, &sent);
  if (code == CURLE_OK) return body_of(static_cast<int>(status), std::move(reply));
  const std::string cause = detail[0] != '\0' ? detail.data() : curl_easy_strerror(code);
  if (code == CURLE_URL_MALFORMAT || code == CURLE_UNSUPPORTED_PROTOCOL)
    throw QueueError(400, "the server's address is not like https://HOST:PORT");
  if (sent > 0)
    throw QueueError(0, "the server did not answer, so the request may or may not have taken effect: " +
                            (local ? "it went away" : cause));
  throw Unreachable(local ? "no server is running on the queue " + address_.folder
                          : "cannot reach " + address_.server + ": " + cause);
}

}  // namespace fairfeed::client
