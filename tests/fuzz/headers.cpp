// The proxy's checks of a request. libmicrohttpd splits it into a target and headers, as this does.
#include <algorithm>

#include <nlohmann/json.hpp>

#include "proxy/message.h"
#include "targets.h"

namespace fairfeed::fuzz {

// The first line is the target, and each other is NAME:VALUE.
void proxied_request(std::string_view bytes) {
  const auto take_line = [&] {
    const std::string_view line = bytes.substr(0, bytes.find('\n'));
    bytes.remove_prefix(std::min(line.size() + 1, bytes.size()));
    return line;
  };
  proxy::Request request{.method = "POST", .version = "HTTP/1.1", .target = std::string{take_line()}};
  while (!bytes.empty()) {
    const std::string_view line = take_line();
    const std::size_t colon = std::min(line.find(':'), line.size());
    request.headers.emplace_back(line.substr(0, colon), line.substr(std::min(colon + 1, line.size())));
  }
  try {
    request.check();
  } catch (const proxy::Refusal& refusal) {
    return require(nlohmann::json::accept(proxy::Reply::to(refusal).unsent), "a refusal is not JSON");
  }
  require(request.count_of("Content-Length") + request.count_of("Transfer-Encoding") <= 1,
          "its end is given twice");
  require(request.target.find_first_of(std::string_view{" \r\0", 3}) == std::string::npos,
          "its target could end a line");
  for (const auto& [name, value] : request.headers) {
    require(
        name.find_first_of(" \t\r") == std::string_view::npos && value.find('\r') == std::string_view::npos,
        "a header could be read as two");
    static_cast<void>(proxy::is_hop_by_hop(name, request.header("Connection").value_or("")));
  }
  static_cast<void>(request.declared_length());
}

}  // namespace fairfeed::fuzz
