#include "proxy/message.h"

#include <strings.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>

#include "text/json.h"
#include "text/utf8.h"

namespace fairfeed::proxy {
namespace {

[[noreturn]] void refuse_as_bad(const std::string& message) { throw Refusal(400, "bad_request", message); }

bool is_token(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view{"!#$%&'*+-.^_`|~"}.find(static_cast<char>(c)) != std::string_view::npos;
  });
}

bool is_control(unsigned char c) { return (c < ' ' && c != '\t') || c == 0x7f; }

// Before version 1.0, libmicrohttpd adds the second line of a folded header to the header's name.
bool is_folded_framing(std::string_view name) {
  return std::ranges::any_of(std::array<std::string_view, 2>{"Content-Length", "Transfer-Encoding"},
                             [&](std::string_view plain) {
                               return name.size() > plain.size() && name[plain.size()] != '-' &&
                                      equal_but_for_case(name.substr(0, plain.size()), plain);
                             });
}

// Servers differ in what they decode before they resolve "..", so every spelling of it counts.
bool climbs(std::string_view path) {
  if (path.find('.') == std::string_view::npos && path.find('%') == std::string_view::npos) return false;
  std::string plain = text::folded(path) + '/';
  for (const auto& [from, to] :
       {std::pair<std::string_view, char>{"%2e", '.'}, {"%2f", '/'}, {"%5c", '/'}, {"\\", '/'}, {";", '/'}}) {
    for (std::size_t at = 0; (at = plain.find(from, at)) != std::string::npos;)
      plain.replace(at, from.size(), 1, to);
  }
  return plain.find("/../") != std::string::npos;
}

}  // namespace

bool equal_but_for_case(std::string_view one, std::string_view other) {
  return one.size() == other.size() &&
         (one.empty() || ::strncasecmp(one.data(), other.data(), one.size()) == 0);
}

std::optional<std::string_view> Request::header(std::string_view name) const {
  const auto found =
      std::ranges::find_if(headers, [&](const auto& one) { return equal_but_for_case(one.first, name); });
  return found == headers.end() ? std::nullopt : std::optional{found->second};
}

std::size_t Request::count_of(std::string_view name) const {
  return static_cast<std::size_t>(
      std::ranges::count_if(headers, [&](const auto& one) { return equal_but_for_case(one.first, name); }));
}

std::uint64_t Request::declared_length() const {
  const std::string_view written = header("Content-Length").value_or("0");
  std::uint64_t length = 0;
  const auto [end, error] = std::from_chars(written.data(), written.data() + written.size(), length);
  if (error != std::errc{} || end != written.data() + written.size())
    refuse_as_bad("Content-Length is not a number");
  return length;
}

void Request::check() const {
  if (method == "CONNECT" || method == "TRACE")
    throw Refusal(405, "bad_method", "this proxy does not pass on CONNECT or TRACE");
  if (!is_token(method)) refuse_as_bad("the method is not valid");
  if (!target.starts_with('/') ||
      std::ranges::any_of(target, [](unsigned char c) { return c <= ' ' || c == 0x7f || c == '#'; }))
    refuse_as_bad("the target must be a path that starts with a slash, with no space or #");
  if (climbs(path())) refuse_as_bad("the path must not have a part that is \"..\"");
  for (const auto& [name, value] : headers) {
    if (!is_token(name) || std::ranges::any_of(value, is_control))
      refuse_as_bad("a header has a character that HTTP does not allow");
    if (is_folded_framing(name)) refuse_as_bad("a header goes on over two lines");
  }
  if (count_of("Content-Length") + count_of("Transfer-Encoding") > 1)
    refuse_as_bad("the body's length is ambiguous; send one Content-Length or one Transfer-Encoding");
  const std::optional<std::string_view> coding = header("Transfer-Encoding");
  if (coding && (!equal_but_for_case(*coding, "chunked") || version == "HTTP/1.0"))
    refuse_as_bad("the only Transfer-Encoding that is understood is chunked, in HTTP/1.1");
  static_cast<void>(declared_length());
  if (count_of("Host") > 1 || count_of("Authorization") > 1)
    refuse_as_bad("Host or Authorization is sent twice");
}

Reply Reply::to(const Refusal& refusal) {
  text::JsonWriter json;
  json.begin_object().key("error").begin_object().member("message", refusal.what());
  json.member("type", "fairfeed_proxy").member("code", refusal.code).end_object().end_object();
  Reply reply{
      State::complete, refusal.status, {{"Content-Type", "application/json"}}, {}, json.take() + '\n'};
  if (refusal.status == 401) reply.headers.emplace_back("WWW-Authenticate", "Bearer");
  return reply;
}

std::string_view Reply::header(std::string_view name) const {
  const auto found =
      std::ranges::find_if(headers, [&](const auto& one) { return equal_but_for_case(one.first, name); });
  return found == headers.end() ? std::string_view{} : found->second;
}

bool is_hop_by_hop(std::string_view name, std::string_view connection) {
  constexpr std::array<std::string_view, 9> always{"Connection",
                                                   "Keep-Alive",
                                                   "Proxy-Authenticate",
                                                   "Proxy-Authorization",
                                                   "Proxy-Connection",
                                                   "TE",
                                                   "Trailer",
                                                   "Transfer-Encoding",
                                                   "Upgrade"};
  if (std::ranges::any_of(always, [&](std::string_view one) { return equal_but_for_case(one, name); }))
    return true;
  while (!connection.empty()) {
    const std::size_t comma = std::min(connection.find(','), connection.size());
    if (equal_but_for_case(text::trimmed(connection.substr(0, comma)), name)) return true;
    connection.remove_prefix(std::min(comma + 1, connection.size()));
  }
  return false;
}

}  // namespace fairfeed::proxy
