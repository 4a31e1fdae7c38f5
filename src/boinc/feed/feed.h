// The feed loop for a BOINC project. It connects the other parts, and decides when each of them runs.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>

#include "boinc/feed/array.h"
#include "boinc/feed/change_poller.h"
#include "boinc/feed/header.h"
#include "boinc/feed/quotas.h"
#include "boinc/feed/slot_quota.h"
#include "feeder/feeder.h"

namespace fairfeed::boinc {

struct Settings {
  policy::Spec spec;  ///< as returned by adapt_policy
  Selection selection;
  std::optional<core::Duration> purge_after;
  core::Duration look_every = std::chrono::milliseconds{250};  ///< how often to poll for new jobs
};

struct UserState {
  std::optional<double> share;
  std::int64_t slots = 0;
  std::int64_t sent = 0;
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

  [[nodiscard]] bool is_ready() const { return feeder_.has_value(); }
  [[nodiscard]] bool has_database() const { return !outage_; }
  [[nodiscard]] const Segment& segment() const { return segment_; }
  [[nodiscard]] const Occupants& occupants() const { return array_.occupants(); }

  /// Returns the users who have a quota, hold a slot, or have had a job sent.
  [[nodiscard]] std::map<Id, UserState> users() const;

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
  void make_way_for_boosts();
  [[nodiscard]] bool is_jammed() const;
  void fill();
  void welcome();
  void probe();
  std::size_t turn(Slots offered);
  bool is_due(core::Time& next, core::Duration period) const;

  const Project& project_;
  const Settings& settings_;
  bool gated_ = settings_.spec.has_gates();
  Log& log_;
  Connection database_;
  Results results_;
  Router router_;
  Catalog catalog_;
  Supply supply_;
  ChangePoller poller_;
  HostSpeeds speeds_;
  HeaderImage header_;
  Segment segment_;
  Array array_;
  SlotQuota slot_quota_;
  Quotas quotas_;
  std::optional<feeder::Feeder> feeder_;  // created once the initial scan of the jobs ends or times out

  core::Time now_;
  core::Time started_;
  core::Time next_tables_;
  core::Time next_scales_;
  core::Time next_quotas_;
  core::Time next_audit_;
  core::Time next_try_;
  core::Duration pause_;
  std::optional<std::string> outage_;
  std::string bad_tables_;
  bool reread_ = false;
  std::size_t picks_ = 0;
  std::set<feeder::StreamId> newcomers_;  // new streams that have not had a job picked yet
  std::set<feeder::StreamId> welcomed_;
};

}  // namespace fairfeed::boinc
