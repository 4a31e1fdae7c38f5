// What a server shows to a browser, and how it keeps other sites from acting through one.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace fairfeed::server {

/// How a listener is reached.
struct Site {
  enum class Reach : std::uint8_t { unix_socket, loopback, network };

  Reach reach = Reach::unix_socket;
  std::string host;        ///< as it was asked to listen
  std::string public_url;  ///< empty unless it has another name, or a proxy
};

struct Visit {
  std::string_view host;
  std::string_view origin;
  std::string_view fetch_site;
  bool is_for_the_page = false;
  bool is_secure = false;
};

/// Throws a Refusal if another site's page made the request, or a name that is not the server's led to it.
void check_visit(const Site& site, const Visit& visit);

/// "https://host:port" of a URL. Empty unless it is an http or https one, with no query or password.
std::string origin_of(std::string_view url);

struct PageFile {
  const char* type;
  std::string_view content;
};

/// Those of the dashboard.
std::optional<PageFile> page_file(std::string_view path);

/// The page may load only its own files, ask only its own server, and be in no frame.
inline constexpr const char* content_security_policy =
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

}  // namespace fairfeed::server
