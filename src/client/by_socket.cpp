// The transport for a queue in a folder: HTTP through its server's Unix socket.
//
// It does not use libcurl, which takes ten times as long to load as the rest of `fairfeed submit` takes to
// run. The other end is always our own server, which gives each reply's length, so a little HTTP is enough.
#include <fcntl.h>
#include <sys/socket.h>

#include <charconv>

#include <fmt/format.h>

#include "client/address.h"
#include "client/transport.h"
#include "os/local_socket.h"

namespace fairfeed::client {
namespace {

using namespace std::chrono_literals;
using os::Clock;

class BySocket final : public Transport {
 public:
  explicit BySocket(Queue::Address address) : address_(std::move(address)) {}

  Response send(const Message& message, const Terms& terms) override {
    terms_ = terms;
    give_up_ = Clock::now() + terms.patience;
    const std::string request = fmt::format(
        "{} {} HTTP/1.1\r\nHost: localhost\r\n{}Content-Type: application/json\r\nContent-Length: "
        "{}\r\n\r\n{}",
        message.method, target_of(message),
        address_.token.empty() ? "" : "Authorization: Bearer " + address_.token + "\r\n", message.body.size(),
        message.body);
    for (bool was_sent = false;;) {
      pollfd closed{socket_.get(), POLLIN, 0};
      const bool is_reused = socket_ && ::poll(&closed, 1, 0) == 0;
      if (!is_reused && !connect()) throw_unserved(was_sent);
      const bool is_sent = write(request);
      if (std::optional<Response> response = read()) return std::move(*response);
      socket_.close();
      if (!is_sent) continue;
      if (!is_reused) throw no_answer("it went away");
      if (!terms.may_resend) throw LostConnection{no_answer("the connection was lost")};
      was_sent = true;
    }
  }

 private:
  // The queue's folder is kept open, so a relative path still works after the program calls chdir.
  bool connect() {
    if (!folder_) {
      const int folder = ::open(address_.queue.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC);
      if (folder < 0) throw NoServer("there is no queue at " + address_.queue);
      folder_ = {folder, ""};
    }
    for (socket_.close(); !is_over();) {
      socket_ = os::connect_to(socket_in("/proc/self/fd/" + std::to_string(folder_.get())), 100ms);
      if (socket_ || errno != EAGAIN) return static_cast<bool>(socket_);
    }
    throw Unreachable("the server of the queue " + address_.queue + " is too busy to take a connection");
  }

  [[noreturn]] void throw_unserved(bool was_sent) const {
    if (was_sent) throw no_answer("it went away");
    throw NoServer("no server is running on the queue " + address_.queue);
  }

  // Sends the request, and returns whether any of it was sent. A server that hangs up partway may still have
  // replied with a refusal.
  bool write(std::string_view request) {
    std::size_t sent = 0;
    while (sent < request.size()) {
      const ssize_t count =
          ::send(socket_.get(), &request[sent], request.size() - sent, MSG_DONTWAIT | MSG_NOSIGNAL);
      if (count < 0 && errno != EAGAIN) break;
      count < 0 ? await(POLLOUT) : static_cast<void>(sent += static_cast<std::size_t>(count));
    }
    return sent > 0;
  }

  // Reads one response. Returns nothing if the connection ends first.
  std::optional<Response> read() {
    std::string bytes;
    while (bytes.find("\r\n\r\n") == std::string::npos) {
      if (!read_more(bytes)) return std::nullopt;
    }
    const std::string head = bytes.substr(0, bytes.find("\r\n\r\n") + 4);
    const auto number_after = [&](std::string_view label) {
      std::size_t number = 0;
      if (const std::size_t at = head.find(label); at != std::string::npos)
        std::from_chars(&head[at + label.size()], &head.back(), number);
      return number;
    };
    while (bytes.size() - head.size() < number_after("\r\nContent-Length: ")) {
      if (!read_more(bytes)) return std::nullopt;
    }
    if (head.find("\r\nConnection: close") != std::string::npos) socket_.close();
    return Response{static_cast<int>(number_after(" ")), std::move(bytes.erase(0, head.size()))};
  }

  bool read_more(std::string& bytes) {
    await(POLLIN);
    std::array<char, 65'536> buffer;  // NOLINT(cppcoreguidelines-pro-type-member-init): recv fills it
    const ssize_t count = ::recv(socket_.get(), buffer.data(), buffer.size(), 0);
    bytes.append(buffer.data(), static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
    return count > 0;
  }

  void await(std::int16_t what) {
    for (pollfd event{socket_.get(), what, 0}; event.revents == 0;) {
      os::wait_for({&event, 1}, std::min(give_up_, Clock::now() + 100ms));
      if (event.revents != 0 || !is_over()) continue;
      socket_.close();
      throw no_answer(terms_.stop.stop_requested() ? "it was given up" : "the time ran out");
    }
  }
  [[nodiscard]] bool is_over() const { return terms_.stop.stop_requested() || Clock::now() >= give_up_; }

  Queue::Address address_;
  os::Descriptor folder_;
  os::Descriptor socket_;
  Terms terms_;
  Clock::time_point give_up_;
};

}  // namespace

std::unique_ptr<Transport> by_socket(const Queue::Address& address) {
  return std::make_unique<BySocket>(address);
}

}  // namespace fairfeed::client
