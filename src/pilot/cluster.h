// A cluster on which pilots run. A pilot is a `fairfeed work` that runs as one of the cluster's own jobs.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "core/units.h"
#include "fairfeed/resources.h"

namespace fairfeed::pilot {

using Words = std::vector<std::string>;

/// What all the pilots of a pool have in common.
struct Plan {
  /// Returns the arguments of fairfeed for one pilot. `certificate` is where it finds a copy of `cacert`.
  [[nodiscard]] Words arguments_of(const std::string& name, const std::string& certificate) const;
  /// Returns how long its worker may run, which is a little less than the cluster allows.
  [[nodiscard]] std::optional<core::Duration> working_time() const;

  std::string pool;
  std::int64_t most = 0;
  Resources has;
  std::size_t slots = 1;
  std::optional<core::Duration> max_time;
  core::Duration max_idle{};
  core::Duration interval{};
  std::string server;  ///< The URL at which pilots reach the queue.
  std::string cacert;
  std::optional<std::string> program;  ///< The path of fairfeed on the cluster.
  std::optional<std::string> exec;     ///< The program that takes payloads.
  bool enforces = false;
  Words site_flags;  ///< These are for sbatch or kubectl.
};

/// What the cluster says of one pilot.
struct Status {
  enum class State : std::uint8_t {
    pending,
    running,
    ended,  ///< It has left, or was cancelled or evicted.
    failed,
  };

  State state{};
  std::string reason;  ///< What it waits for, or why it failed.
};

/// A command of the cluster has failed. The message has what that said.
class ClusterError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Any call may throw a ClusterError.
class Cluster {
 public:
  virtual ~Cluster() = default;

  /// Returns each pilot that it knows of, by name. There may be those of other pools too.
  virtual std::map<std::string, Status> list() = 0;
  /// Submits a pilot, and gives it the token without putting that on any command line.
  virtual void start(const std::string& name, const std::string& token) = 0;
  /// Withdraws a pilot that is pending.
  virtual void cancel(const std::string& name) = 0;
  /// Removes what is left of a pilot that is over. If it has failed, this returns anything more that is known
  /// of why.
  virtual std::string clear(const std::string& name, bool has_failed) = 0;
};

/// These throw text::InputError if the plan does not suit the cluster, or its commands are missing.
std::unique_ptr<Cluster> on_slurm(const Plan& plan, const std::filesystem::path& logs);
std::unique_ptr<Cluster> on_kubernetes(const Plan& plan, const std::string& pod_template);

}  // namespace fairfeed::pilot
