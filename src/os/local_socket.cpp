#include "os/local_socket.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <string>

namespace fairfeed::os {
namespace {

// A socket address holds about 100 bytes, so a longer path is reached through its folder in /proc/self/fd.
class Address {
 public:
  explicit Address(const std::filesystem::path& path) {
    std::string name = path;
    if (name.size() >= sizeof address_.sun_path) {
      folder_ = open_file(path.parent_path(), O_PATH | O_DIRECTORY);
      name = "/proc/self/fd/" + std::to_string(folder_.get()) + "/" + path.filename().string();
    }
    name.copy(address_.sun_path, sizeof address_.sun_path - 1);
  }

  [[nodiscard]] const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&address_); }

 private:
  Descriptor folder_;
  sockaddr_un address_{.sun_family = AF_UNIX};
};

// A message of one number and one descriptor.
struct Envelope {
  explicit Envelope(std::uint32_t& number) : body{&number, sizeof number} {}

  iovec body;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr header{
      .msg_iov = &body, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
};

std::optional<ucred> credentials_of(int socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return ::getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 ? std::optional{peer}
                                                                          : std::nullopt;
}

bool is_own(const Descriptor& socket) { return peer_of(socket.get()) == ::geteuid(); }

}  // namespace

std::optional<uid_t> peer_of(int socket) {
  const std::optional<ucred> peer = credentials_of(socket);
  return peer ? std::optional{peer->uid} : std::nullopt;
}

void continue_peer(const Descriptor& socket) {
  if (const pid_t pid = credentials_of(socket.get()).value_or(ucred{}).pid; pid > 0) ::kill(pid, SIGCONT);
}

Descriptor connect_to(const std::filesystem::path& path, std::chrono::milliseconds patience) {
  Descriptor socket{::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), "cannot make a socket"};
  const timeval timeout{patience.count() / 1'000, patience.count() % 1'000 * 1'000};
  ::setsockopt(socket.get(), SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
  const Address address{path};
  if (TEMP_FAILURE_RETRY(::connect(socket.get(), address.get(), sizeof(sockaddr_un))) == 0) return socket;
  const int cause = errno;
  socket.close();
  errno = cause;
  return {};
}

Descriptor listen_at(const std::filesystem::path& path) {
  Descriptor socket{::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "cannot make a socket"};
  ::unlink(path.c_str());
  if (::bind(socket.get(), Address{path}.get(), sizeof(sockaddr_un)) != 0 ||
      ::chmod(path.c_str(), S_IRUSR | S_IWUSR) != 0 || ::listen(socket.get(), SOMAXCONN) != 0) {
    throw_errno("cannot listen at " + path.string());
  }
  return socket;
}

Descriptor accept_own(const Descriptor& listener) {
  for (;;) {
    const int fd = ::accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC);
    if (fd < 0 && (errno == EAGAIN || errno == ECONNABORTED)) return {};
    Descriptor socket{fd, "cannot accept a worker"};
    if (is_own(socket)) return socket;
  }
}

Descriptor connect_to_own(const std::filesystem::path& path) {
  Descriptor socket = connect_to(path);
  if (!socket) throw_errno("nothing listens at " + path.string());
  if (!is_own(socket)) {
    errno = EACCES;
    throw_errno("another account listens at " + path.string());
  }
  return socket;
}

bool send_parcel(const Descriptor& socket, std::uint32_t number, const Descriptor& file) {
  Envelope envelope{number};
  cmsghdr* rights = CMSG_FIRSTHDR(&envelope.header);
  rights->cmsg_len = CMSG_LEN(sizeof(int));
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  const int fd = file.get();
  std::memcpy(CMSG_DATA(rights), &fd, sizeof fd);
  return ::sendmsg(socket.get(), &envelope.header, MSG_NOSIGNAL) == sizeof number;
}

std::optional<Parcel> receive_parcel(const Descriptor& socket) {
  std::uint32_t number = 0;
  Envelope envelope{number};
  if (TEMP_FAILURE_RETRY(::recvmsg(socket.get(), &envelope.header, MSG_CMSG_CLOEXEC)) != sizeof number)
    return {};
  const cmsghdr* rights = CMSG_FIRSTHDR(&envelope.header);
  if (rights == nullptr || rights->cmsg_type != SCM_RIGHTS) return {};
  int fd = -1;
  std::memcpy(&fd, CMSG_DATA(rights), sizeof fd);
  return Parcel{number, {fd, "cannot receive a descriptor"}};
}

void ring(const Descriptor& socket) { ::send(socket.get(), "!", 1, MSG_NOSIGNAL | MSG_DONTWAIT); }

bool answer(const Descriptor& socket) {
  std::array<char, 64> rings{};
  const ssize_t count = ::recv(socket.get(), rings.data(), rings.size(), MSG_DONTWAIT);
  return count > 0 || (count < 0 && errno == EAGAIN);
}

}  // namespace fairfeed::os
