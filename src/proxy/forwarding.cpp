#include "proxy/forwarding.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "text/utf8.h"

namespace fairfeed::proxy {
namespace {

constexpr std::array<std::string_view, 3> key_headers{"Authorization", "X-Api-Key", "Api-Key"};

template <class Names>
bool is_among(std::string_view name, const Names& names) {
  return std::ranges::any_of(names, [&](std::string_view one) { return equal_but_for_case(one, name); });
}

template <class Headers>
std::string connection_options_in(const Headers& headers) {
  std::string options;
  for (const auto& [name, value] : headers) {
    if (equal_but_for_case(name, "Connection")) options.append(value).append(",");
  }
  return options;
}

}  // namespace

std::string_view key_in(const Request& request) {
  constexpr std::string_view scheme = "Bearer ";
  const std::string_view authorization = request.header(key_headers[0]).value_or("");
  if (equal_but_for_case(authorization.substr(0, scheme.size()), scheme))
    return text::trimmed(authorization.substr(scheme.size()));
  return request.header(key_headers[1]).value_or(request.header(key_headers[2]).value_or(authorization));
}

// To libcurl, "Name:" means not to add that header itself, and "Name;" is one with an empty value.
std::vector<std::string> headers_to_forward(const Exchange& exchange, const Settings& settings,
                                            bool checks_keys) {
  constexpr std::array<std::string_view, 4> renewed{"Host", "Content-Length", "Expect", "X-Forwarded-For"};
  const Request& request = exchange.request;
  const bool keeps_key = !checks_keys && settings.upstream_key.empty();
  const std::string options = connection_options_in(request.headers);

  std::vector<std::string> lines{"Expect:", "Accept:", "Content-Type:"};
  lines.reserve(request.headers.size() + 7);
  std::string forwarded_for = "X-Forwarded-For: ";
  for (const auto& [name, value] : request.headers) {
    if (equal_but_for_case(name, "X-Forwarded-For")) forwarded_for.append(value).append(", ");
    if (is_hop_by_hop(name, options) || is_among(name, renewed) ||
        (!keeps_key && is_among(name, key_headers)))
      continue;
    if (exchange.tokens && equal_but_for_case(name, "Accept-Encoding"))
      continue;  // so that the reply can be read
    lines.emplace_back(name).append(value.empty() ? ";" : ": ").append(value);
  }
  lines.push_back(forwarded_for + request.address);
  if (!request.header("X-Forwarded-Proto"))
    lines.emplace_back(request.is_secure ? "X-Forwarded-Proto: https" : "X-Forwarded-Proto: http");
  if (const auto host = request.header("Host"); host && !request.header("X-Forwarded-Host"))
    lines.emplace_back("X-Forwarded-Host: ").append(*host);
  if (!settings.upstream_key.empty() && !exchange.user.empty())
    lines.push_back("Authorization: Bearer " + settings.upstream_key);
  return lines;
}

// libmicrohttpd keeps a record for each of the request's headers, and a second copy of its cookies.
bool has_room_for_headers(const Exchange& exchange, const Settings& settings) {
  constexpr std::size_t record = 64;
  const Request& request = exchange.request;
  std::size_t bytes = 8 * record + request.target.size() + request.header("Cookie").value_or("").size();
  for (const auto& [name, value] : request.headers) bytes += name.size() + value.size() + record;
  for (const auto& [name, value] : exchange.reply.headers) bytes += name.size() + value.size() + 4;
  return bytes <= settings.max_headers;
}

void prepare_for_client(Reply& reply, const Settings& settings) {
  const std::string_view written = reply.header("Content-Length");
  std::uint64_t length = 0;
  if (reply.header("Transfer-Encoding").empty() &&
      std::from_chars(written.data(), written.data() + written.size(), length).ec == std::errc{})
    reply.length = length;

  const std::string options = connection_options_in(reply.headers);
  std::erase_if(reply.headers, [&](const auto& header) {
    const auto& [name, value] = header;
    return is_hop_by_hop(name, options) || equal_but_for_case(name, "Content-Length") ||
           (!settings.upstream_key.empty() && value.find(settings.upstream_key) != std::string::npos);
  });
}

}  // namespace fairfeed::proxy
