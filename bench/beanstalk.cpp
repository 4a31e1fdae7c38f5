#include <unistd.h>

#include <array>
#include <chrono>
#include <stdexcept>
#include <string>
#include <system_error>
#include <thread>

#include "harness.h"
#include "os/folder.h"
#include "os/local_socket.h"
#include "peers.h"

namespace fairfeed::bench {
namespace {

os::Descriptor connect_once_up(const std::filesystem::path& path) {
  for (int tries = 500;; std::this_thread::sleep_for(std::chrono::milliseconds{10})) {
    try {
      return os::connect_to_own(path);
    } catch (const std::system_error&) {
      if (--tries == 0) throw;
    }
  }
}

std::string ask(const os::Descriptor& server, std::string_view request, std::string_view start,
                std::string_view end) {
  os::write_all(server.get(), request);
  std::string reply;
  for (std::array<char, 256> buffer{}; !reply.ends_with(end);) {
    const ssize_t count = ::read(server.get(), buffer.data(), buffer.size());
    if (count <= 0) throw std::runtime_error("beanstalkd hung up");
    reply.append(buffer.data(), static_cast<std::size_t>(count));
  }
  if (!reply.starts_with(start)) throw std::runtime_error("beanstalkd said " + reply);
  return reply.substr(start.size());
}

}  // namespace

Rates beanstalkd_rates(std::int64_t jobs) {
  const os::Folder folder = os::Folder::temporary();
  const std::string socket = folder.path() / "socket";
  const Child daemon{
      std::vector<std::string>{"beanstalkd", "-l", "unix:" + socket, "-b", folder.path(), "-f", "0"}};
  const os::Descriptor server = connect_once_up(socket);

  const double in = seconds_of([&] {
    for (std::int64_t i = 0; i < jobs; ++i) ask(server, "put 0 0 60 4\r\ntrue\r\n", "INSERTED ", "\r\n");
  });
  const double out = seconds_of([&] {
    for (std::int64_t i = 0; i < jobs; ++i) {
      const std::string job = ask(server, "reserve\r\n", "RESERVED ", "true\r\n");
      ask(server, "delete " + job.substr(0, job.find(' ')) + "\r\n", "DELETED", "\r\n");
    }
  });
  return {static_cast<double>(jobs) / in, static_cast<double>(jobs) / out};
}

}  // namespace fairfeed::bench
