// The feed loop: jobs from a Source, in the order of a policy, to an Outlet.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>

#include "core/subject.h"
#include "core/tree.h"
#include "fairfeed/policy.h"
#include "feeder/outlet.h"
#include "feeder/source.h"
#include "feeder/streams.h"

namespace fairfeed::feeder {

struct Counts {
  std::int64_t sent = 0;           ///< attempts handed over and not withdrawn
  std::int64_t stale_reports = 0;  ///< late or repeated, and so ignored
  std::int64_t commits = 0;
  ReadCounts reading;
};

/// A job that an earlier feeder handed over, and that has not been reported.
struct Adoptee {
  Row row;
  std::string user;
  int retries = 0;
  std::optional<core::Subject> subject;  ///< with none, it only awaits its report, and is not charged
  core::Duration age{};
  core::Duration paid{};  ///< the part of its age that the saved usage includes
  bool has_holder = false;
};

struct Options {
  /// How often to look for jobs of which there was no news.
  core::Duration survey_every = std::chrono::minutes{1};

  /// How much of the latest usage a crash may forgive.
  core::Duration checkpoint_every = std::chrono::milliseconds{100};

  /// The outlet picks by what jobs need of their workers.
  bool by_need = false;

  /// Told of each result, just before it is committed.
  std::function<void(const Result&)> on_result;

  /// Told of each job as it is picked. What it pauses is out of the next pick.
  std::function<void(const Row&)> on_claim;
};

/// It never sleeps and reads no clock: its owner calls `turn` whenever the outlet or the source stirs, and at
/// `next_timer`. If a call throws, destroy it; a new one on the same database carries on.
class Feeder : private Picker {
 public:
  Feeder(const Policy<core::Subject>& policy, Source& source, Outlet& outlet, core::Time now,
         Options options = {}, std::span<const Adoptee> running = {});

  /// Records what has ended and fills the outlet, in one commit.
  void turn(core::Time now);

  /// Saves the usage that is not yet saved. Call it after the last turn.
  void checkpoint();

  /// The saved usage includes the time that jobs with no holder had run by then.
  [[nodiscard]] std::optional<core::Time> last_checkpoint() const { return last_checkpoint_; }

  /// Why the first job of the stream is not the next for a worker with that room. Empty if the stream has no
  /// job in the tree.
  struct Explained {
    Reason reason;
    std::optional<JobId> ahead;
  };
  std::optional<Explained> explain(StreamId stream, const Resources& room);

  /// The job no longer counts as running, or holds any resource. Its report is still to come.
  void vacate(JobId job);

  void set_share(const Path& path, core::Share share) { tree_.set_share(path, share); }
  void set_paused(const Path& path, bool paused) { tree_.set_paused(path, paused); }

  [[nodiscard]] core::Time next_timer() const;
  [[nodiscard]] bool has_waiting() const { return tree_.waiting() > 0; }
  [[nodiscard]] std::size_t out() const { return streams_.out_count(); }

  /// True when no job is out, and none was waiting as of the last turn.
  [[nodiscard]] bool drained() const { return streams_.open_count() == 0; }

  [[nodiscard]] Counts counts() const;
  [[nodiscard]] const core::Tree& tree() const { return tree_; }

  /// Between turns: each job that is out, with its user; and each stream that has a job waiting, with its
  /// keys and its node.
  void for_each_out(const std::function<void(const Row&, const std::string&)>& visit) const {
    streams_.for_each_out(visit);
  }
  void for_each_backlog(
      const std::function<void(const std::vector<std::string>&, const core::Node&)>& visit) const {
    streams_.for_each_backlog(visit);
  }

 private:
  std::optional<Pick> peek(const Resources& room) override;
  std::optional<Pick> claim(const Resources& room) override;
  void name_holder(std::string holder) override;

  void adopt(const Adoptee& job);
  void checkpoint_if_due();

  void settle(const Outcome& report);
  void listen(core::Time now);
  void claim(core::Job& picked);
  void commit();

  Source& source_;
  Outlet& outlet_;
  Options options_;
  core::Tree tree_;
  Streams streams_;
  Changes changes_;
  core::Time next_survey_;
  core::Time next_checkpoint_;
  std::optional<core::Time> last_checkpoint_;
  Counts counts_;
};

}  // namespace fairfeed::feeder
