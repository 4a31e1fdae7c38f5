// A lab's queue, with jobs that run for as long as a test wants, and a second machine.
#pragma once

#include "support/accounts.h"

namespace fairfeed::test {

using testing::EndsWith;
using testing::IsEmpty;
using testing::StartsWith;

template <class Fixture>
class WithALab : public Fixture {
 protected:
  /// The end of a submit. The job adds a line to `name`.runs, and prints one before and after `name`.go
  /// appears.
  static std::string gated(const std::string& name) {
    return fmt::format(
        " --shell -- 'echo $$ >>{0}.runs; echo before; until [ -e {0}.go ]; do sleep 0.02; done; echo after'",
        name);
  }

  /// Waits for a gated job's latest run, and returns its process.
  pid_t await_run(const std::string& name, std::size_t count = 1) {
    return std::stoi(this->await_lines(name + ".runs", count).back());
  }

  void serve_by_tcp(const std::string& flags) {
    this->serve(fmt::format("--run-others --listen 127.0.0.1:{} {}", port_, flags));
  }

  /// Starts a worker of the server of `serve_by_tcp`, and waits until it is listed.
  Process& add_box(const std::string& name, const std::string& flags = "-j 2") {
    if (!this->has("worker.token")) this->ok("fairfeed token create --role worker >worker.token");
    Process& box = this->spawn(fmt::format("fairfeed work --server {} --token-file worker.token --name {} {}",
                                           this->url, name, flags),
                               name + ".log");
    EXPECT_TRUE(eventually([&] { return !worker(name).is_null() && worker(name).at("state") != "gone"; }))
        << this->read(name + ".log");
    return box;
  }

  Json workers() { return this->api("GET", "/v1/workers")["workers"]; }
  Json worker(const std::string& name) {
    for (const Json& one : workers()) {
      if (one["name"] == name) return one;
    }
    return {};
  }

  std::string log_of(int id) { return this->ok(fmt::format("fairfeed logs {}", id)); }

 private:
  unsigned port_ = free_port();
};

using Lab = WithALab<Team>;
using LabOnEitherStore = WithALab<OnEitherStore>;
using LabWithAccounts = WithALab<Accounts>;

}  // namespace fairfeed::test
