#include "cli/listening.h"

#include "cli/flag.h"
#include "cli/input.h"
#include "core/limits.h"

namespace fairfeed::cli {
namespace {

std::string read_pem(std::string_view flag, const std::string& path) {
  Input input{path, nullptr};
  std::string bytes(limits::max_pem_bytes + 1, '\0');
  std::size_t size = 0;
  while (const std::size_t count = input.read(std::span{bytes}.subspan(size))) {
    if ((size += count) > limits::max_pem_bytes)
      refuse_flag(flag, path, "this is over 1 MB; name a file in PEM");
  }
  return bytes.substr(0, size);
}

}  // namespace

server::Port listen_at(const std::string& address, bool is_safe) {
  try {
    server::Port port = server::bind_port(address);
    if (port.site.reach == server::Site::Reach::loopback || is_safe) return port;
  } catch (const std::invalid_argument& error) {
    refuse_flag("--listen", address, error.what());
  }
  refuse_flag("--listen", address,
              "beyond this machine, secrets and requests would travel in the clear; give --tls-cert and "
              "--tls-key, or on a network that you trust, --allow-plain");
}

std::optional<server::Tls> tls_from(const std::optional<std::string>& certificate,
                                    const std::optional<std::string>& key) {
  if (!certificate) return std::nullopt;
  return server::Tls{read_pem("--tls-cert", *certificate), read_pem("--tls-key", key.value_or(""))};
}

}  // namespace fairfeed::cli
