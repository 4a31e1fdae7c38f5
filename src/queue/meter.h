// What each user has lately been served, beside what they were entitled to. It is kept in memory only.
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

/// In the unit that the policy shares out.
struct Served {
  double service = 0;
  double entitlement = 0;
};

/// Every few seconds it takes a sample. What was served in that time to the users who had jobs waiting at
/// both ends is due to them in the ratio of their shares, level by level, as in the simulator. Anyone else
/// got all that they asked for, and so what was due.
class Meter {
 public:
  struct Part : Served {
    std::int64_t queued = 0;
    Duration oldest_wait{};
  };

  /// Service is of the whole time, and the rest is as it stood at the end.
  struct Sample {
    WallTime from;
    WallTime to;
    double service = 0;
    std::int64_t queued = 0;
    std::map<std::string, Part> users;  ///< the few that matter most
  };

  struct Scene {
    const feeder::Feeder& feeder;
    const Dispatcher& dispatcher;
    const store::Lookup& lookup;
    const store::Tallies& tallies;
    Now now;
  };

  static constexpr std::array<Duration, 3> spans{std::chrono::minutes{10}, std::chrono::hours{2},
                                                 std::chrono::hours{24}};

  /// For each new feeder. A new unit makes it forget the past.
  void start(const policy::Spec& spec, const Scene& scene);
  void count(const feeder::Result& result);

  /// Samples are further apart with more users, so that they take about a thousandth of the time.
  [[nodiscard]] Time next_sample() const { return next_sample_; }
  void sample(const Scene& scene);

  /// "jobs", "runtime" in seconds, or a label.
  [[nodiscard]] const std::string& unit() const { return unit_; }

  /// Some node shares out another thing, so a user may be short in this unit as the policy intends.
  [[nodiscard]] bool is_mixed() const { return is_mixed_; }
  [[nodiscard]] WallTime since() const { return since_; }

  /// Oldest first, of the span at that index.
  [[nodiscard]] const std::deque<Sample>& samples(std::size_t span) const { return tracks_.at(span); }

  /// The past counts for less: over ten minutes, or twenty jobs for each user if those take longer.
  [[nodiscard]] Served recent(const std::string& user) const;

  /// As of the last sample: the simulator's index of those with jobs in hand, and those who are well short of
  /// their due, the worst first.
  [[nodiscard]] double fairness() const { return fairness_; }
  [[nodiscard]] const std::vector<std::string>& short_users() const { return short_users_; }

  // Since the process started.
  std::array<std::int64_t, 4> attempts{};  ///< by job::Verdict
  Duration run_time{};

 private:
  struct Record {
    Served recent;
    Served latest;
    double gained = 0;  // by the jobs that have ended since the last sample, less what they had by then
    std::int64_t running = 0;
    bool had_backlog = false;
    bool has_backlog = false;
  };
  using Entry = std::pair<const std::string, Record>;

  [[nodiscard]] double amount_of(const feeder::Row& row, Duration ran) const;
  void add_running(const Scene& scene, double sign);
  std::size_t share_out(const feeder::Feeder& feeder);
  void fade(Duration passed, std::size_t contestants);
  void judge();
  [[nodiscard]] Sample describe(const Scene& scene) const;
  void keep(const Sample& sample);

  std::string unit_;
  bool by_time_ = false;
  bool is_mixed_ = false;
  WallTime since_;
  std::unordered_map<std::string, Record> users_;
  std::array<std::deque<Sample>, spans.size()> tracks_;
  Now last_;
  Time next_sample_ = Time::max();
  std::int64_t ended_ = 0;   // since the last sample
  double job_size_ = 1;      // the mean of those that have lately ended
  double running_size_ = 0;  // and of those that are running, so far
  double fairness_ = 1;
  std::vector<std::string> short_users_;
};

}  // namespace fairfeed::queue
