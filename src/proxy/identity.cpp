#include "proxy/identity.h"

#include <algorithm>

#include <fmt/format.h>

#include "core/limits.h"
#include "proxy/forwarding.h"

namespace fairfeed::proxy {

bool is_bypassed(std::string_view path, const Settings& settings) {
  return std::ranges::any_of(settings.bypass, [&](std::string_view pattern) {
    return pattern.ends_with('*') ? path.starts_with(pattern.substr(0, pattern.size() - 1)) : path == pattern;
  });
}

void identify(Exchange& exchange, const Settings& settings, const Rules& rules) {
  constexpr std::size_t digits_in_a_name = 12;
  const Request& request = exchange.request;
  if (!settings.user_header.empty()) {
    const std::string_view name = request.header(settings.user_header).value_or("");
    if (name.empty() || name.size() > limits::proxy_user_name_bytes ||
        request.count_of(settings.user_header) > 1) {
      throw Refusal(401, "no_user",
                    fmt::format("send one {} header, with a name of 1 to {} bytes", settings.user_header,
                                limits::proxy_user_name_bytes));
    }
    exchange.user = name;
    return;
  }

  const std::string_view key = key_in(request);
  if (!key.empty()) exchange.key_hash = hash_of_key(key);
  if (!rules.keys) {
    exchange.user = key.empty() ? request.address : "key-" + exchange.key_hash.substr(0, digits_in_a_name);
    return;
  }
  const auto found = rules.keys->find(exchange.key_hash);
  if (found == rules.keys->end())
    throw Refusal(
        401, "invalid_api_key",
        key.empty() ? "send your API key, as Authorization: Bearer KEY" : "this API key is not known");
  exchange.holder = found->second;
  exchange.user = found->second->name;
}

}  // namespace fairfeed::proxy
