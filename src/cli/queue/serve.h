// What `fairfeed serve` has been asked for, and its two kinds of server.
#pragma once

#include <optional>
#include <string>

#include "cli/queue/work.h"
#include "os/supervisor.h"
#include "server/http.h"
#include "server/listen.h"

namespace fairfeed::cli {

/// Its flags are checked, and its port is bound.
struct ServePlan {
  /// Throws text::InputError or a Refusal.
  explicit ServePlan(const QueueFlags& typed);

  [[nodiscard]] queue::Options options_with(std::function<std::string()> dashboard_url) const {
    queue::Options all = options;
    all.dashboard_url = std::move(dashboard_url);
    return all;
  }

  /// Once it is ready.
  void announce(const std::string& policy_in_force) const;

  const QueueFlags& flags;
  os::Supervisor supervisor;
  std::string queue;
  queue::Options options;
  queue::Offer offer;
  std::size_t workers = 0;
  std::optional<queue::PolicyFile> policy;
  std::optional<server::Tls> tls;
  std::optional<server::Port> port;
  rlimit open_files{};  ///< as the limit was before the server raised it
};

/// The timer of a service, on the clock of a sleep.
inline os::Clock::time_point wake_time(core::Time timer) {
  return std::min(timer, queue::Now::read().steady + std::chrono::hours{1});
}

// Each returns when it has been drained.
void serve_folder(ServePlan& plan, os::Signals& signals);
void serve_database(ServePlan& plan, os::Signals& signals);

}  // namespace fairfeed::cli
