// The dashboard's files, and the checks that stop other sites from using a browser to call the server.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace fairfeed::server {

/// Describes the addresses at which a listener can be reached.
struct Site {
  enum class Reach : std::uint8_t { unix_socket, loopback, network };

  Reach reach = Reach::unix_socket;
  std::string host;        ///< the host that it was told to listen on
  std::string public_url;  ///< the value of --public-url, or empty
};

struct Visit {
  std::string_view host;
  std::string_view origin;
  std::string_view fetch_site;
  bool is_for_the_page = false;
  bool is_secure = false;
};

/// Throws a Refusal if another site's page made the request, or if its Host is not one of the server's names.
void check_visit(const Site& site, const Visit& visit);

/// Returns a URL's origin, such as "https://host:port". Returns empty text unless the URL is http or https,
/// with no query, fragment or user name.
std::string origin_of(std::string_view url);

struct PageFile {
  const char* type;
  std::string_view content;
};

/// Returns the dashboard's file at that path, or nothing if there is none.
std::optional<PageFile> page_file(std::string_view path);

/// The dashboard may load only its own files, may call only its own server, and may not be put in a frame.
inline constexpr const char* content_security_policy =
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

}  // namespace fairfeed::server
