// Measures each user's recent service against their entitlement. The figures are kept only in memory.
#pragma once

#include <array>
#include <chrono>
#include <deque>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "feeder/feeder.h"
#include "policy/spec.h"
#include "queue/dispatcher.h"
#include "store/tallies.h"

namespace fairfeed::queue {

/// Both amounts are in Meter::unit.
struct Served {
  double service = 0;
  double entitlement = 0;
};

/// Takes a sample every few seconds. Users who had jobs waiting at both ends of the interval are entitled to
/// their combined service in the ratio of their shares, level by level, as in the simulator. Any other user
/// got all that they asked for, so their entitlement equals their service.
class Meter {
 public:
  struct Part : Served {
    std::int64_t queued = 0;
    Duration oldest_wait{};
  };

  /// Service and entitlement are totals over the interval. The other figures are as they stood at its end.
  struct Sample {
    WallTime from;
    WallTime to;
    double service = 0;
    std::int64_t queued = 0;
    std::map<std::string, Part> users;  ///< only the most served, and those with most jobs unfinished
  };

  struct Inputs {
    const feeder::Feeder& feeder;
    const Dispatcher& dispatcher;
    const store::Lookup& lookup;
    const store::Tallies& tallies;
    Now now;
  };

  static constexpr std::array<Duration, 3> spans{std::chrono::minutes{10}, std::chrono::hours{2},
                                                 std::chrono::hours{24}};

  /// Starts measuring a new feeder. If the policy's unit has changed, it discards the earlier figures.
  void start(const policy::Spec& spec, const Inputs& inputs);
  /// `held` is the time for which the job kept its place from others.
  void count(const feeder::Result& result, Duration held);

  /// Returns when to call `sample`. More users lengthen the interval, to keep the cost near 0.1%.
  [[nodiscard]] Time next_sample() const { return next_sample_; }
  void sample(const Inputs& inputs);

  /// Returns the unit of service: "jobs", "runtime" (in seconds), or the name of the policy's cost label.
  [[nodiscard]] const std::string& unit() const { return unit_; }

  /// Returns whether some node shares by another unit, so that a shortfall in this one may be intended.
  [[nodiscard]] bool is_mixed() const { return is_mixed_; }
  [[nodiscard]] WallTime since() const { return since_; }

  /// Returns the samples that cover `spans[span]`, oldest first.
  [[nodiscard]] const std::deque<Sample>& samples(std::size_t span) const { return tracks_.at(span); }

  /// Returns the user's totals, which decay over ten minutes, or twenty jobs per user if that is longer.
  [[nodiscard]] Served recent(const std::string& user) const;

  /// Returns `recent`, or the part of it since the user's backlog began if they have fared worse in that.
  /// Otherwise what a user got while nobody competed would hide that they are now starved.
  [[nodiscard]] Served worst(const std::string& user) const;

  /// These return, as of the last sample, the simulator's fairness index over the users with jobs waiting or
  /// running, and the users who are furthest below their entitlement, worst first.
  [[nodiscard]] double fairness() const { return fairness_; }
  [[nodiscard]] const std::vector<std::string>& short_users() const { return short_users_; }

  /// Returns waiting users who have had nothing, or too little, but of too few jobs to rule out chance.
  [[nodiscard]] const std::vector<std::string>& doubtful_users() const { return doubtful_users_; }

  // These are totals since the process started.
  std::array<std::int64_t, 4> attempts{};  ///< indexed by job::Verdict
  Duration run_time{};

 private:
  struct Record {
    Served recent;
    Served spell;  // the part of `recent` that is since the user's backlog began
    Served latest;
    double gained = 0;  // the service since the last sample
    std::int64_t running = 0;
    bool had_backlog = false;
    bool has_backlog = false;
  };
  using Entry = std::pair<const std::string, Record>;

  [[nodiscard]] double amount_of(const feeder::Row& row, Duration ran) const;
  void add_running(const Inputs& inputs, double sign);
  std::size_t share_out(const feeder::Feeder& feeder);
  void fade(Duration passed, std::size_t contestants);
  void judge();
  [[nodiscard]] Sample describe(const Inputs& inputs) const;
  void keep(const Sample& sample);

  std::string unit_;
  bool by_time_ = false;
  bool by_work_ = false;  // whether run time is weighted by each job's size
  bool is_mixed_ = false;
  WallTime since_;
  std::unordered_map<std::string, Record> users_;
  std::array<std::deque<Sample>, spans.size()> tracks_;
  Now last_;
  Time next_sample_ = Time::max();
  std::int64_t ended_ = 0;  // the attempts that have ended since the last sample
  double job_size_ = 1;     // a moving average of the service of an ended attempt
  int sizes_seen_ = 0;
  double running_size_ = 0;  // the mean service so far of the running jobs
  double fairness_ = 1;
  std::vector<std::string> short_users_;
  std::vector<std::string> doubtful_users_;
};

}  // namespace fairfeed::queue
