// The feed loop on a BOINC project: what to do, and when.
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
  policy::Spec spec;  ///< from adapt_policy
  Selection selection;
  std::optional<core::Duration> purge_after;
  core::Duration look_every = std::chrono::milliseconds{250};  ///< for new jobs
};

struct UserState {
  std::optional<double> share;
  std::int64_t slots = 0;
  std::int64_t sent = 0;
};

/// Throws text::InputError unless a slot can be filled from the database's workunits.
void check_workunits(const Layout& layout, Results& results);

/// It never sleeps and reads no clock. Its owner calls `step` again at the time that `step` returns.
class Feed {
 public:
  /// Makes the segment. Throws text::InputError, DatabaseError or std::system_error. All must outlive it.
  Feed(const Project& project, const Layout& layout, const Settings& settings, Log& log, core::Time now);

  /// Outlasts a failure of the database.
  core::Time step(core::Time now);

  /// Reads the tables again, and every unsent job.
  void reread() { reread_ = true; }

  [[nodiscard]] bool is_ready() const { return feeder_.has_value(); }
  [[nodiscard]] bool has_database() const { return !outage_; }
  [[nodiscard]] const Segment& segment() const { return segment_; }
  [[nodiscard]] const Occupants& occupants() const { return array_.occupants(); }

  /// Those with a quota, a slot or a job sent.
  [[nodiscard]] std::map<Id, UserState> users() const;

  /// Why it is not feeding; empty if it is.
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
  std::optional<feeder::Feeder> feeder_;  // from the end of the first survey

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
  std::set<feeder::StreamId> newcomers_;  // that have had no job picked yet
  std::set<feeder::StreamId> welcomed_;
};

}  // namespace fairfeed::boinc
