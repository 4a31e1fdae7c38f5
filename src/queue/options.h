// How a queue's service is set up.
#pragma once

#include <filesystem>
#include <functional>
#include <set>

#include "feeder/feeder.h"
#include "policy/spec.h"
#include "queue/terms.h"

namespace fairfeed::queue {

/// A run brings its own policy, and has one worker.
struct RunSettings {
  policy::Spec policy;
  Resources has;  ///< A job needs as much of each as its column of that name says.
};

struct Options {
  std::filesystem::path folder;  ///< This is empty for a queue in PostgreSQL.
  std::string name;              ///< It tells this server from the others on its database.
  std::string owner;             ///< The account that it runs as.
  bool serving = false;          ///< Without this it carries out commands, and starts no job.
  bool runs_others = false;      ///< It takes the commands of accounts other than the owner's.
  /// Users may choose these labels. Unless it is serving, it takes those of the last server.
  std::set<std::string> open_labels;
  std::optional<std::int64_t>
      max_queued;  ///< The most unfinished jobs of one user; by default, as last time.
  std::int64_t log_limit = std::int64_t{10} << 20U;
  std::optional<Duration> keep;  ///< How long a job is kept once it has ended; by default, as last time.
  Duration backoff = std::chrono::seconds{1};
  Duration checkpoint_every = feeder::Options{}.checkpoint_every;
  std::uint64_t first_token =
      0;  ///< Leases are numbered from here, which should be far from an earlier server's.
  /// A server gives the steady clock here, so that its own time can be shared out and its stalls noticed.
  std::function<Time()> stopwatch;
  std::function<void(const std::string&)> tell = [](const std::string&) {};
  std::function<void(const std::string&)> warn = [](const std::string&) {};
  std::function<std::string()> dashboard_url = [] { return ""; };
  /// This is set for `fairfeed run`, whose queue has no other users, no quotas and no logs, and keeps every
  /// job.
  std::optional<RunSettings> run;
};

/// Returns the options of a service that this process runs on that queue, which is a folder or a URL.
Options options_for(const std::string& queue);

struct PolicyFile {
  std::string name;
  std::string text;
};

}  // namespace fairfeed::queue
