#include "server/listen.h"

#include <netdb.h>
#include <netinet/in.h>

#include <array>
#include <memory>
#include <stdexcept>
#include <system_error>

#include "text/numbers.h"

namespace fairfeed::server {
namespace {

std::pair<std::string, std::string> host_and_port(const sockaddr_storage& address) {
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  ::getnameinfo(reinterpret_cast<const sockaddr*>(&address), sizeof address, host.data(), host.size(),
                port.data(), port.size(), NI_NUMERICHOST | NI_NUMERICSERV);
  return {host.data(), port.data()};
}

}  // namespace

Port bind_port(const std::string& address) {
  const std::size_t colon = address.rfind(':');
  if (colon == std::string::npos || colon == 0)
    throw std::invalid_argument("write HOST:PORT, like 127.0.0.1:7700");
  std::string host = address.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  const std::string number = std::to_string(text::parse_whole(address.substr(colon + 1), 0, 65'535));

  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int code = ::getaddrinfo(host.c_str(), number.c_str(), &hints, &found); code != 0) {
    if (code == EAI_AGAIN)
      throw std::runtime_error("cannot look up " + host + " just now: " + ::gai_strerror(code));
    throw std::invalid_argument(::gai_strerror(code));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> list{found, ::freeaddrinfo};

  Port port{
      {::socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "cannot make a socket"}};
  const int on = 1;
  ::setsockopt(port.socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  sockaddr_storage bound{};
  socklen_t size = sizeof bound;
  if (::bind(port.socket.get(), found->ai_addr, found->ai_addrlen) != 0 ||
      ::getsockname(port.socket.get(), reinterpret_cast<sockaddr*>(&bound), &size) != 0) {
    // At boot, the port may still be in use or the address not yet assigned, so these are worth retrying.
    if (errno == EADDRINUSE || errno == EADDRNOTAVAIL) os::throw_errno("cannot listen at " + address);
    throw std::invalid_argument(std::generic_category().message(errno));
  }
  const auto [numeric, chosen] = host_and_port(bound);
  port.address = (bound.ss_family == AF_INET6 ? "[" + numeric + "]" : numeric) + ":" + chosen;
  const bool is_loopback = numeric.starts_with("127.") || numeric == "::1";
  port.site = {is_loopback ? Site::Reach::loopback : Site::Reach::network, host};
  return port;
}

std::string host_of(const sockaddr_storage& address) { return host_and_port(address).first; }

}  // namespace fairfeed::server
