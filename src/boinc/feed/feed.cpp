#include "boinc/feed/feed.h"

#include <algorithm>
#include <chrono>

#include "text/input_error.h"
#include "text/numbers.h"

namespace fairfeed::boinc {
namespace {

using namespace std::chrono_literals;

constexpr core::Duration shortest_pause = 1ms;
constexpr core::Duration longest_pause = 20ms;
constexpr core::Duration longest_first_survey = 10s;  // then feeding starts with the jobs found so far

// The admin is told once no job of a class has been taken for this long, or longer if its hosts are rare.
constexpr core::Duration least_time_untaken = 5min;
constexpr core::Duration least_time_never_taken = 1min;

// Validates the tables, so that any error comes before the segment is touched, and returns a blank header.
HeaderImage checked_blank(const Project& project, const Layout& layout, Connection& database,
                          Results& results) {
  check_workunits(layout, results);
  const HeaderImage trial{layout, project, Tables::read(database), {}};
  return HeaderImage{layout};
}

}  // namespace

void check_workunits(const Layout& layout, Results& results) {
  const Binding trial{layout, "WORKUNIT", results.fetch({}).rows.columns()};
}

Feed::Feed(const Project& project, const Layout& layout, const Settings& settings, Log& log, core::Time now)
    : project_(project),
      settings_(settings),
      log_(log),
      database_(project.login, log),
      results_(database_),
      router_(settings.spec, settings.selection, log),
      groups_(project.reliable_on_priority),
      catalog_(router_, groups_),
      supply_(catalog_, results_, log),
      poller_(catalog_, supply_, results_, settings.look_every),
      speeds_(HostSpeeds::read(database_)),
      header_(checked_blank(project, layout, database_, results_)),
      segment_(project, layout),
      array_(segment_, project, catalog_, supply_, results_, log),
      classes_(groups_, array_.occupants(), now),
      history_(project, settings.spec, log),
      quotas_(router_,
              [this](const Path& path, core::Share share) {
                if (filler_) return filler_->feeder().set_share(path, share);
                first_shares_.emplace_back(path, share);
              }),
      now_(now),
      started_(now),
      pause_(longest_pause) {
  load_tables();
  set_paused(project.paused_users());
  quotas_.update(read_quotas(database_));
  poller_.survey(ChangePoller::Survey::of_jobs);
  const Record header = segment_.header();
  log_(Level::normal, "read {} platforms, {} apps, {} app_versions, {} assignments",
       header["nplatforms"].whole(), header["napps"].whole(), header["napp_versions"].whole(),
       header["nassignments"].whole());
  log_(Level::normal, "Using {} job slots", project.slots);
}

// Schedulers do not signal when they take a job, so the array is polled. The interval adapts so that about a
// fifth of the slots empty between two scans.
core::Time Feed::step(core::Time now) {
  now_ = now;
  const std::vector<Occupant> taken = array_.scan(now);
  if (filler_) {
    if (const std::optional<HostClasses::Change> change = classes_.see(taken, now)) follow(*change);
    filler_->see(taken, now);
  }
  if (taken.size() * 4 > project_.slots) pause_ = std::max(pause_ / 2, shortest_pause);
  if (taken.size() * 8 <= project_.slots) pause_ = std::min(pause_ + pause_ / 8, longest_pause);

  try {
    if (now >= next_try_ && work()) return now;
  } catch (const DatabaseError& error) {
    if (std::exchange(outage_, error.what()) != error.what())
      log_(Level::critical, "{}; trying again", error.what());
    next_try_ = now + 500ms;
  }
  return now + pause_;
}

void Feed::set_paused(const std::set<Id>& users) {
  if (users == catalog_.paused()) return;
  for (const Id user : users) {
    if (!catalog_.paused().contains(user)) log_(Level::warning, "user {} is paused", user);
  }
  for (const Id user : catalog_.paused()) {
    if (!users.contains(user)) log_(Level::warning, "user {} is resumed", user);
  }
  catalog_.set_paused(users);
}

void Feed::stop() {
  if (filler_ && history_.is_kept()) filler_->refund_all(now_);
  save_history();
}

void Feed::save_history() {
  if (filler_ && history_.is_kept()) history_.save(filler_->feeder().tree().standings());
}

std::map<Id, UserState> Feed::users() const {
  std::map<Id, UserState> all;
  for (const auto& [user, sent] : array_.sent_by_user()) all[user].sent = sent;
  for (const std::optional<Occupant>& occupant : array_.occupants()) {
    if (occupant) ++all[occupant->job.user].slots;
  }
  catalog_.for_each_stream([&](const StreamInfo& stream) {
    all[stream.group->user].backlog += static_cast<std::int64_t>(stream.jobs);
  });
  for (const auto& [user, jobs] : catalog_.unfed()) all[user].backlog += static_cast<std::int64_t>(jobs);
  for (const auto& [id, one] : classes()) {
    for (const auto& [user, jobs] : one.users) all[user].untaken += one.is_untaken ? jobs : 0;
  }
  for (const auto& [user, change] : quota_changes_) all[user].last_change = change;
  for (const Id user : catalog_.paused()) all[user].is_paused = true;
  for (const Id user : quotas_.users()) all.try_emplace(user);
  for (auto& [user, state] : all) {
    state.share = quotas_.share_of(user);
    state.is_left_out = router_.leaves_out(user);
  }
  return all;
}

std::map<ClassId, ClassState> Feed::classes() const {
  std::map<ClassId, ClassState> all = describe_classes(classes_, catalog_, array_.occupants());
  for (auto& [id, one] : all) {
    const core::Duration usual_gap = filler_ ? filler_->probes().patience(id) : core::Duration{};
    const core::Duration too_long = classes_.all().at(id).last_taken
                                        ? std::max(least_time_untaken, 2 * usual_gap)
                                        : least_time_never_taken;
    one.is_untaken = one.slots > 0 && (classes_.is_shunned(id) || now_ - one.untaken_since >= too_long);
  }
  return all;
}

// Returns true if there is more work to do immediately.
bool Feed::work() {
  if (outage_) {
    results_.find_indexes_again();
    poller_.survey(ChangePoller::Survey::of_index);
    outage_.reset();
    log_(Level::warning, "the database is back");
  }
  keep_tables();
  poller_.step(now_);
  if (!is_ready()) {
    if (poller_.is_surveying() && now_ < started_ + longest_first_survey) return true;
    start_feeding();
  }

  array_.confirm_sent();
  if (is_due(next_audit_, 1s)) {
    array_.audit();
    classes_.excuse_the_absent(now_);
    log_news();
    if (settings_.purge_after) array_.purge_older_than(*settings_.purge_after);
  }
  if (is_due(next_save_, 10s)) save_history();
  if (is_due(next_sweep_, 1min)) groups_.sweep();
  supply_.wake(now_);
  const bool reviewing = supply_.review();
  keep_quotas();
  count_jobs_sent_directly();
  if (!project_.dont_send_jobs) filler_.value().fill(now_);
  if (segment_.header()["ready"].whole() == 0) segment_.set_ready(true);
  supply_.check();
  return reviewing || poller_.is_busy();
}

void Feed::keep_tables() {
  if (reread_) {
    speeds_ = HostSpeeds::read(database_);
    results_.find_indexes_again();
    poller_.survey(ChangePoller::Survey::of_jobs);
    next_tables_ = next_quotas_ = now_;
    reread_ = false;
  }

  // When several feeders divide the jobs with --mod or --wmod, only the one with remainder 0 does this.
  const Selection& ours = settings_.selection;
  if (ours.results.remainder == 0 && ours.workunits.remainder == 0 && is_due(next_scales_, 10min)) {
    update_scales(database_, Tables::read(database_));
    next_tables_ = now_;
  }

  if (now_ < next_tables_) return;
  supply_.resume_retiring();
  try {
    next_tables_ = now_ + (load_tables() ? 30s : 0s);
    bad_tables_.clear();
  } catch (const text::InputError& error) {
    if (std::exchange(bad_tables_, error.what()) != error.what())
      log_(Level::critical, "keeping the old tables: {}", error.what());
    next_tables_ = now_ + 30s;
  }
}

// A scheduler crashes on a job whose app is not in the header, so such jobs are withdrawn before the header
// is rewritten. Returns false, and keeps the old header, if a scheduler holds one of them.
bool Feed::load_tables() {
  const Tables tables = Tables::read(database_);
  HeaderImage header{segment_.layout(), project_, tables, speeds_};
  if (router_.set_apps(tables.app_list())) poller_.survey(ChangePoller::Survey::of_jobs);

  bool clear = true;
  for (std::size_t slot = 0; slot < project_.slots; ++slot) {
    const std::optional<Occupant>& occupant = array_.occupants()[slot];
    if (occupant && !router_.apps().contains(occupant->job.app) && !array_.withdraw(slot)) clear = false;
  }
  if (!clear) return false;
  header.write(segment_, header_);
  header_ = std::move(header);
  return true;
}

// An unknown submitter makes it reread the quotas at once, so that they do not start on the default share.
// Otherwise they are read every second, or as seldom as every five if there are many.
void Feed::keep_quotas() {
  const std::vector<std::shared_ptr<const Route>> routes = catalog_.take_opened();
  const bool strangers =
      std::ranges::any_of(routes, [&](const auto& route) { return quotas_.lacks(*route); });
  for (const auto& route : routes) {
    quotas_.add(*route);
    if (filler_) filler_->add_newcomer(route);
  }
  if (now_ < next_quotas_ && !strangers) return;

  const std::map<Id, double> quotas = read_quotas(database_);
  next_quotas_ = now_ + std::clamp<core::Duration>(std::ssize(quotas) * 50ms, 1s, 5s);
  for (const Quotas::Change& change : quotas_.update(quotas)) {
    log_(Level::warning, "{}", describe(change));
    quota_changes_[change.user] = {change, now_};
  }
}

void Feed::start_feeding() {
  keep_quotas();
  catalog_.news();  // discarded, because the new feeder's survey finds every stream
  supply_.recall(history_.histories());
  filler_.emplace(settings_.spec, catalog_, supply_, array_, classes_, std::exchange(first_shares_, {}),
                  now_);
  log_(Level::normal, "found {}{}",
       text::format_count(static_cast<std::int64_t>(catalog_.size()), "unsent job"),
       poller_.is_surveying() ? " so far" : "");
}

void Feed::follow(const HostClasses::Change& change) {
  quotas_.add_class(change.to);
  catalog_.follow_groups();
  logged_as_untaken_.erase(change.from);
  if (change.is_join) {
    log_(Level::normal, "class {} is now part of class {}", change.from, change.to);
  } else {
    log_(Level::normal, "the jobs of {} do not go to the same hosts as the rest, so they are now in class {}",
         classes()[change.to].whose(), change.to);
  }
}

void Feed::count_jobs_sent_directly() {
  for (const SentDirectly& job : catalog_.take_sent_directly()) {
    array_.count_as_sent(job.user);
    try {
      filler_.value().feeder().charge({job.keys}, job.cost);
    } catch (const Refused& refusal) {
      log_(Level::warning, "cannot charge user {} for a targeted job: {}", job.user, refusal.what());
    }
  }
}

void Feed::log_news() {
  std::set<ClassId> untaken;
  for (const auto& [id, one] : classes()) {
    if (one.is_untaken && untaken.insert(id).second && !logged_as_untaken_.contains(id)) {
      log_(Level::warning, "no host takes the jobs of {}; none of these {} has been taken for {}",
           one.whose(), text::format_count(one.jobs), text::format_duration(now_ - one.untaken_since));
    } else if (!one.is_untaken && logged_as_untaken_.contains(id) && classes_.all().at(id).last_taken) {
      log_(Level::normal, "hosts take the jobs of {} again", one.whose());
    }
  }
  logged_as_untaken_ = std::move(untaken);

  for (const auto& [user, jobs] : catalog_.unfed()) {
    if (router_.leaves_out(user) && !poller_.is_surveying() && logged_as_left_out_.insert(user).second) {
      log_(Level::warning, "user {} has {}, but is left out by --user", user,
           text::format_count(static_cast<std::int64_t>(jobs), "unsent job"));
    }
  }
}

bool Feed::is_due(core::Time& next, core::Duration period) const {
  if (now_ < next) return false;
  next = now_ + period;
  return true;
}

}  // namespace fairfeed::boinc
