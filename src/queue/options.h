// How a queue's service is set up.
#pragma once

#include <filesystem>
#include <functional>
#include <set>

#include "feeder/feeder.h"
#include "policy/spec.h"
#include "queue/terms.h"
#include "store/deferred_writes.h"

namespace fairfeed::queue {

/// The settings of `fairfeed run`, which brings its own policy and counts as one worker.
struct RunSettings {
  policy::Spec policy;
  Resources has;  ///< The run's resources. A job's need of each is in its column of the same name.
};

struct Options {
  std::filesystem::path folder;  ///< This is empty for a queue in PostgreSQL.
  std::string name;              ///< This server's name among the servers on its database.
  std::string owner;             ///< The account that the service runs as.
  bool serving = false;          ///< If false, the service carries out commands but starts no job.
  bool has_spool = false;        ///< Whether the jobs on this machine outlive the service.
  bool runs_others = false;      ///< Whether it runs the commands of accounts other than the owner's.
  /// Whether a turn may end with its commit in flight, so that the next can begin. It must have no slots.
  bool overlaps_commits = false;
  /// The labels that users may set although the policy shares by them. It is ignored unless `serving`.
  std::set<std::string> open_labels;
  std::optional<std::int64_t>
      max_queued;  ///< The most unfinished jobs of one user. Unset keeps the stored value.
  std::int64_t log_limit = std::int64_t{10} << 20U;
  std::optional<Duration> keep;  ///< How long an ended job is kept. Unset keeps the stored value.
  Duration backoff = std::chrono::seconds{1};
  Duration checkpoint_every = feeder::Options{}.checkpoint_every;
  std::size_t least_deferred = store::usual_least_deferred;
  std::uint64_t first_token =
      0;  ///< Lease tokens are numbered from here, which should be far from any earlier server's numbers.
  /// A server sets this to read the steady clock, so that it can time slow requests and notice stalls.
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

/// Returns the folder of a queue that has the records of the jobs running on its machine; see job/spool.h.
inline std::filesystem::path spool_in(const std::filesystem::path& queue) { return queue / "running"; }

struct PolicyFile {
  std::string name;
  std::string text;
};

}  // namespace fairfeed::queue
