#include "served.h"

#include <algorithm>
#include <future>
#include <thread>

#include <fmt/core.h>

#include "client/link.h"

namespace fairfeed::bench {

Served::Served() : address_{.queue = scratch_.path() / "queue"} {
  command_.push_back("--queue=" + address_.queue);
  start();
}

Served::Served(const std::string& url, const std::vector<std::string>& flags) : address_{.queue = url} {
  const std::string port = fmt::format("127.0.0.1:{}", test::free_port());
  command_.insert(command_.end(), {"--queue=" + url, "--listen=" + port});
  command_.insert(command_.end(), flags.begin(), flags.end());
  start();
  address_ = {.server = "http://" + port,
              .token = client::Link{address_}.post("/v1/tokens", {{"role", "admin"}}).at("token")};
}

void Served::start() {
  server_.reset();
  scratch_.write("log", "");
  server_.emplace([&] { test::become(command_, scratch_.path() / "log"); });
  if (!test::eventually([&] { return scratch_.read("log").find("serving") != std::string::npos; }))
    throw std::runtime_error(scratch_.read("log"));
}

double Served::megabytes() const {
  const std::string status = about("status");
  return std::stod(status.substr(status.find("VmHWM:") + 6)) * 1'024 / 1e6;
}

std::int64_t Served::descriptors() const {
  return std::distance(std::filesystem::directory_iterator{fmt::format("/proc/{}/fd", server_.value().pid())},
                       {});
}

double Served::cpu_seconds() const { return std::stod(about("schedstat")) / 1e9; }

std::string Served::about(const char* file) const {
  return test::contents_of(fmt::format("/proc/{}/{}", server_.value().pid(), file));
}

std::vector<Queue::Job> jobs_of(std::size_t count, std::size_t first_user, std::size_t users,
                                const Resources& need) {
  std::vector<Queue::Job> jobs;
  jobs.reserve(count);
  for (std::size_t job = 0; job < count; ++job)
    jobs.push_back(
        {.payload = "true", .user = fmt::format("u{}", first_user + job * users / count), .need = need});
  return jobs;
}

double p99_to_start(const Queue::Address& address, int samples,
                    const std::function<void(const std::string&)>& submit) {
  Queue worker{address};
  std::vector<double> times;
  for (int sample = 0; sample < samples; ++sample) {
    auto leased = std::async(std::launch::async, [&] {
      return std::pair{worker.lease({}), std::chrono::steady_clock::now()};
    });
    std::this_thread::sleep_for(std::chrono::milliseconds{5});
    const auto before = std::chrono::steady_clock::now();
    submit(fmt::format("new{}", sample));
    const auto [leases, at] = leased.get();
    times.push_back(std::chrono::duration<double, std::milli>(at - before).count());
    worker.complete(leases);
  }
  std::ranges::sort(times);
  return times[times.size() * 99 / 100];
}

}  // namespace fairfeed::bench
