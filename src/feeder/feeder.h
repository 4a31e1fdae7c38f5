// The feed loop, which moves jobs from a Source to an Outlet in the order that a policy chooses.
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
  std::int64_t sent = 0;            ///< attempts handed over and not withdrawn
  std::int64_t stale_outcomes = 0;  ///< outcomes that were late or repeated, and so ignored
  std::int64_t commits = 0;
  ReadCounts reading;
};

/// A job that an earlier feeder handed over, and whose outcome has not yet come.
struct RunningJob {
  Row row;
  std::string user;
  int retries = 0;
  std::optional<core::Subject> subject;  ///< if absent, the job is not charged and only awaits its outcome
  core::Past past{};
  bool has_holder = false;
  std::optional<core::MachineId> machine;
  std::optional<core::Stoppable> stoppable;
};

struct Options {
  /// How often to scan all streams, to find jobs that the source gave no News of.
  core::Duration survey_every = std::chrono::minutes{1};

  /// How often to save usage. A crash loses at most this much of it.
  core::Duration checkpoint_every = std::chrono::milliseconds{100};

  /// Whether jobs need resources of their machine, and if so, the backfill on machines.
  bool by_need = false;
  Backfill backfill{};
  core::PreemptionRules preemption{};

  /// How far the clock of Likeness::since is ahead of the feeder's.
  core::Duration wall_clock_ahead{};

  /// The shares to set before any node is made, since saved usage was counted at them.
  std::vector<std::pair<Path, core::Share>> shares{};

  /// What has been spent of each budget so far.
  std::vector<std::pair<core::Spent, core::Budget>> spending{};

  /// This is called with each result, just before it is committed.
  std::function<void(const Result&)> on_result;

  /// This is called with each job as it is picked. If it pauses a node, the next pick skips that node.
  std::function<void(const Row&)> on_claim;
};

/// A feeder never sleeps and reads no clock. Its owner calls `turn` when the outlet or the source changes,
/// and at `next_timer`. If a call throws, destroy the feeder; a new one carries on from the database.
class Feeder : private Picker {
 public:
  Feeder(const Policy<core::Subject>& policy, Source& source, Outlet& outlet, core::Time now,
         Options options = {}, std::span<const RunningJob> running = {});

  /// Records the attempts that have ended and fills the outlet, usually in one commit. The first jobs of
  /// the streams `out_of_turn` go first; see core::Tree::start_out_of_turn.
  void turn(core::Time now, std::span<const StreamId> out_of_turn = {});

  /// Saves the usage that is not yet saved. Call it after the last turn.
  void checkpoint();

  /// Returns when usage was last saved. That usage includes the run time until then of jobs with no holder.
  [[nodiscard]] std::optional<core::Time> last_checkpoint() const { return last_checkpoint_; }

  /// `explain` returns why a stream's first job is not next for a worker that has `room` free. It returns
  /// nothing if the stream has no job in the tree.
  struct Explained {
    Reason reason;
    std::optional<JobId> ahead;
    core::Tree::Vacancies vacancies;
  };
  std::optional<Explained> explain(StreamId stream, const Resources& room);

  /// See core::Tree::learned_runtime. Throws Refused if the policy has no place for the job.
  std::optional<core::Duration> learned_runtime(const core::Subject& job, const core::Outlook& outlook) {
    return tree_.learned_runtime(&job, outlook);
  }

  /// Stops counting the job as running, and frees its resources. Its outcome is still expected.
  void vacate(JobId job);

  /// Moves a job that is out to where `job.subject` leads. Its time so far stays charged to its old nodes.
  /// If `job` is older than was known, it is charged for the difference.
  void move(const RunningJob& job, core::Time now);

  /// Charges for a job that was started without the feeder. Throws Refused if the policy has no place for it.
  void charge(const core::Subject& job, core::Cost cost) { tree_.charge(tree_.route(&job).node(), cost); }

  [[nodiscard]] const core::Budgets& budgets() const { return tree_.budgets(); }
  std::vector<core::Spent> take_unsaved_spending() { return tree_.take_unsaved_spending(); }

  void set_share(const Path& path, core::Share share) { tree_.set_share(path, share); }
  void set_limit(const Path& path, const Resources& capacity) { tree_.set_limit(path, capacity); }
  void set_rate(const Path& path, const std::optional<Rate>& rate) { tree_.set_rate(path, rate); }
  void set_max_running(const Path& path, std::size_t most) { tree_.set_max_running(path, most); }
  void set_paused(const Path& path, bool paused) { tree_.set_paused(path, paused); }

  [[nodiscard]] core::Time next_timer() const;
  [[nodiscard]] bool has_waiting() const { return tree_.waiting() > 0; }
  [[nodiscard]] std::size_t out() const { return streams_.out_count(); }

  /// Returns true if no job is out with the outlet, and none was waiting as of the last turn.
  [[nodiscard]] bool drained() const { return streams_.open_count() == 0; }

  [[nodiscard]] Counts counts() const;
  [[nodiscard]] const core::Tree& tree() const { return tree_; }

  /// These visit each job that is out, with its user, and each stream that has a job waiting, with its keys
  /// and its node. Call them only between turns.
  void for_each_out(const std::function<void(const Row&, const std::string&)>& visit) const {
    streams_.for_each_out(visit);
  }
  void for_each_backlog(
      const std::function<void(const std::vector<std::string>&, const core::Node&)>& visit) const {
    streams_.for_each_backlog(visit);
  }

 private:
  [[nodiscard]] bool may_pick() const override { return has_waiting(); }
  core::Machines& machines() override { return tree_.machines(); }
  std::optional<Pick> peek() override;
  bool claim() override;
  void name_holder(std::string holder) override;

  void adopt(const RunningJob& job);
  void put_in_tree(OutJob& out, const RunningJob& job, const core::Past& past);
  void checkpoint_if_due();

  void record(const Outcome& outcome);
  void listen(core::Time now);
  void claim(core::Job& picked);
  void commit();
  void preempt();

  Source& source_;
  Outlet& outlet_;
  Options options_;
  core::Tree tree_;
  Streams streams_;
  Changes changes_;
  core::Assignment peeked_;
  core::Time next_survey_;
  core::Time next_checkpoint_;
  std::optional<core::Time> last_checkpoint_;
  Counts counts_;
};

}  // namespace fairfeed::feeder
