// A shared queue at work: its tables, the policy in force, the feeder and the workers.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "feeder/feeder.h"
#include "queue/crew.h"
#include "queue/health.h"
#include "queue/meter.h"
#include "queue/resource_names.h"
#include "queue/rules.h"
#include "store/shared/arrivals.h"
#include "store/shared/chores.h"
#include "store/shared/logs.h"
#include "store/shared/receipts.h"
#include "store/shared/sessions.h"
#include "store/shared/shared_source.h"
#include "store/shared/uploads.h"

namespace fairfeed::queue {

struct Options {
  std::filesystem::path folder;  ///< empty for a queue in PostgreSQL
  std::string name;              ///< among several servers
  std::string owner;             ///< the account that it runs as
  bool serving = false;          ///< otherwise it answers requests, and feeds nothing
  bool runs_others = false;
  std::set<std::string> open_labels;       ///< unless it is serving, as the last server had them
  std::optional<std::int64_t> max_queued;  ///< of each user; by default, as the last server had it
  std::int64_t log_limit = std::int64_t{10} << 20U;
  std::optional<Duration> keep;  ///< by default, as the last server had it
  Duration backoff = std::chrono::seconds{1};
  Duration checkpoint_every = feeder::Options{}.checkpoint_every;
  std::uint64_t first_token = 0;  ///< of a lease; far from any earlier server's

  /// A server gives the steady clock here, so that its own time can be shared out and its stalls noticed.
  std::function<Time()> stopwatch;

  std::function<void(const std::string&)> tell = [](const std::string&) {};
  std::function<void(const std::string&)> warn = [](const std::string&) {};
  std::function<std::string()> dashboard_url = [] { return ""; };
};

struct PolicyFile {
  std::string name;
  std::string text;
};

/// It reads no clock and never sleeps. If a call throws, call `fail`; it then recovers from the database.
class Engine {
 public:
  Engine(store::Database& database, Options chosen, Now now);

  void set_time(Now now);
  [[nodiscard]] Now now() const { return now_; }

  /// Does a slice of the chores if it may, and a turn of the feeder, and commits.
  void turn(bool with_chores);
  void fail(const std::exception& error);
  [[nodiscard]] Time next_timer() const;

  /// Of a request that is refused.
  void undo_part();

  /// Saves the usage that is not yet saved.
  void checkpoint();

  /// An idle queue is sampled only for those who look.
  void sample_if_due();

  /// Before the first change, after which `run` leaves the queue alone.
  void make_shared();

  /// It comes into force at the end of the turn. Throws a Refusal if it is bad, or has no place for a job
  /// that is next in its line.
  void apply(const PolicyFile& policy);
  void set_member(const std::string& user, const store::Member& member);
  void set_paused(bool paused);

  [[nodiscard]] const Rules& rules() const { return *rules_; }
  [[nodiscard]] const std::string& policy_name() const { return policy_name_; }
  [[nodiscard]] const store::Member& member(const std::string& user) const;
  [[nodiscard]] const std::map<std::string, store::Member>& members() const { return members_; }
  [[nodiscard]] bool is_paused() const { return paused_; }
  [[nodiscard]] const std::set<std::string>& open_labels() const { return open_labels_; }
  [[nodiscard]] std::int64_t max_queued() const { return max_queued_; }

  /// Null unless it is serving, and the database is taking writes.
  [[nodiscard]] feeder::Feeder* feeder() const { return feeder_.get(); }
  [[nodiscard]] const std::string& failure() const { return health.failure(); }

  const Options options;
  store::Writer writer;
  const std::unique_ptr<store::Logs> logs;
  const store::Lookup lookup = writer.lookup();
  store::Settings settings{writer};
  store::Sessions sessions{writer};
  store::Receipts receipts{writer};
  store::Jobs jobs;
  store::Uploads uploads{writer, jobs};
  store::Chores chores{writer, jobs};
  store::Arrivals arrivals{writer};
  Crew crew{{store::FileLogs{options.folder}, options.log_limit, options.owner, options.first_token,
             options.stopwatch != nullptr}};
  ResourceNames resource_names{settings, lookup, crew};
  Meter meter;
  Health health{options.tell, options.warn};

 private:
  [[nodiscard]] Meter::Scene scene() const { return {*feeder_, crew, lookup, writer.tallies(), now_}; }
  [[nodiscard]] bool is_stirring() const {
    return feeder_ && (feeder_->out() > 0 || writer.writes() != writes_sampled_);
  }
  void read_settings();
  void return_dead_jobs();
  void install();
  void start_feeding();
  void stop_feeding();
  [[nodiscard]] feeder::Adoptee adoptee_of(const store::Claim& claim, const store::JobRecord& job,
                                           const store::Placed* placed) const;
  void do_chores();
  void note_chores();
  void try_to_recover();
  void remove_old_logs();
  void forget_old_jobs();
  void forget_old_requests();
  void give_share(const std::vector<std::string>& keys);

  Now now_;
  std::unique_ptr<Rules> rules_;
  std::string policy_name_;
  std::map<std::string, store::Member> members_;
  std::set<std::string> paused_users_;
  std::map<std::string, core::Share> new_shares_;  // since the feeder was made
  std::set<std::string> open_labels_;
  std::int64_t max_queued_ = 0;
  Duration keep_{};
  bool paused_ = false;
  std::unique_ptr<store::SharedSource> source_;
  std::unique_ptr<feeder::Feeder> feeder_;

  Time last_checkpoint_;  // of an earlier feeder of this engine
  std::uint64_t writes_sampled_ = 0;
  bool must_restart_ = false;

  // A chore asks the database only when there may be something to do.
  bool regrouping_ = false;
  bool may_have_ended_ = true;
  bool marked_go_next_ = false;  // marked jobs and uploads take turns
  std::optional<WallTime> next_release_ = WallTime{};
  Time next_forgetting_;
  Time next_tidying_;  // of uploads and receipts
  JobId logs_removed_to_{};
};

}  // namespace fairfeed::queue
