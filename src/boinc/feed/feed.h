// The feed loop for a BOINC project. It connects the other parts, and decides when each of them runs.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>

#include "boinc/feed/change_poller.h"
#include "boinc/feed/filler.h"
#include "boinc/feed/header.h"
#include "boinc/feed/history_file.h"
#include "boinc/feed/quotas.h"
#include "boinc/feed/report.h"

namespace fairfeed::boinc {

struct Settings {
  policy::Spec spec;  ///< as returned by adapt_policy
  Selection selection;
  std::optional<core::Duration> purge_after;
  core::Duration look_every = std::chrono::milliseconds{250};  ///< how often to poll for new jobs
};

/// Throws text::InputError unless the workunit table has a column for every member of the struct WORKUNIT.
void check_workunits(const Layout& layout, Results& results);

/// A Feed never sleeps or reads a clock. Its owner calls `step` again at the time that `step` returns.
class Feed {
 public:
  /// Creates the segment. Throws text::InputError, DatabaseError or std::system_error. The arguments that are
  /// passed by reference must outlive the Feed.
  Feed(const Project& project, const Layout& layout, const Settings& settings, Log& log, core::Time now);

  /// Does the work that is due, and returns when to call again. A database error is logged and retried later.
  core::Time step(core::Time now);

  /// Makes the next step start reloading the tables and all unsent jobs.
  void reread() { reread_ = true; }

  /// Stops feeding these users' jobs, and resumes any others who were paused.
  void set_paused(const std::set<Id>& users);

  /// Call after the last `step`. If the policy keeps a history, this empties the array and saves that.
  void stop();

  [[nodiscard]] bool is_ready() const { return filler_.has_value(); }
  [[nodiscard]] bool has_database() const { return !outage_; }
  [[nodiscard]] const Segment& segment() const { return segment_; }
  [[nodiscard]] const Occupants& occupants() const { return array_.occupants(); }

  /// Returns the users who have a quota or a job, have had a job sent, or are paused.
  [[nodiscard]] std::map<Id, UserState> users() const;

  /// Returns the classes that have jobs.
  [[nodiscard]] std::map<ClassId, ClassState> classes() const;
  [[nodiscard]] core::Time now() const { return now_; }

  /// Returns the reason why no jobs are being fed, or an empty string if they are.
  [[nodiscard]] std::string_view unreadiness() const {
    if (!has_database()) return "waiting for the database";
    return is_ready() ? "" : "reading the backlog";
  }

 private:
  bool work();
  void keep_tables();
  bool load_tables();
  void keep_quotas();
  void start_feeding();
  void follow(const HostClasses::Change& change);
  void count_jobs_sent_directly();
  void log_news();
  void save_history();
  bool is_due(core::Time& next, core::Duration period) const;

  const Project& project_;
  const Settings& settings_;
  Log& log_;
  Connection database_;
  Results results_;
  Router router_;
  Groups groups_;
  Catalog catalog_;
  Supply supply_;
  ChangePoller poller_;
  HostSpeeds speeds_;
  HeaderImage header_;
  Segment segment_;
  Array array_;
  HostClasses classes_;
  HistoryFile history_;
  Quotas quotas_;
  std::vector<std::pair<Path, core::Share>> first_shares_;
  std::optional<Filler> filler_;  // created once the initial scan of the jobs ends or times out

  core::Time now_;
  core::Time started_;
  core::Time next_tables_;
  core::Time next_scales_;
  core::Time next_quotas_;
  core::Time next_audit_;
  core::Time next_save_;
  core::Time next_sweep_;
  core::Time next_try_;
  core::Duration pause_;
  std::optional<std::string> outage_;
  std::string bad_tables_;
  bool reread_ = false;
  std::map<Id, std::pair<Quotas::Change, core::Time>> quota_changes_;
  std::set<ClassId> logged_as_untaken_;
  std::set<Id> logged_as_left_out_;
};

}  // namespace fairfeed::boinc
