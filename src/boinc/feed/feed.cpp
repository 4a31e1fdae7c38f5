#include "boinc/feed/feed.h"

#include <algorithm>
#include <chrono>

#include "policy/build.h"
#include "text/input_error.h"
#include "text/numbers.h"

namespace fairfeed::boinc {
namespace {

using namespace std::chrono_literals;

constexpr core::Duration shortest_pause = 1ms;
constexpr core::Duration longest_pause = 20ms;
constexpr core::Duration longest_first_survey = 10s;  // then feeding starts with the jobs found so far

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
      catalog_(router_),
      supply_(catalog_, results_, log),
      poller_(catalog_, supply_, results_, settings.look_every),
      speeds_(HostSpeeds::read(database_)),
      header_(checked_blank(project, layout, database_, results_)),
      segment_(project, layout),
      array_(segment_, project, catalog_, supply_, results_, log),
      slot_quota_(
          array_.occupants(),
          [this](const Path& path, bool paused) { feeder_.value().set_paused(path, paused); }, log, now),
      quotas_(router_,
              [this](const Path& path, core::Share share) { feeder_.value().set_share(path, share); }),
      now_(now),
      started_(now),
      pause_(longest_pause) {
  load_tables();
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
  const bool was_jammed = is_jammed();
  const std::vector<Occupant> taken = array_.scan(now);
  for (const Occupant& one : taken) feeder_.value().vacate(job::JobId{one.job.id});
  slot_quota_.see(taken, was_jammed && !outage_, now);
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

std::map<Id, UserState> Feed::users() const {
  std::map<Id, UserState> all;
  for (const auto& [user, sent] : array_.sent_by_user()) all[user].sent = sent;
  for (const std::optional<Occupant>& occupant : array_.occupants()) {
    if (occupant) ++all[occupant->job.user].slots;
  }
  for (const Id user : quotas_.users()) all.try_emplace(user);
  for (auto& [user, state] : all) state.share = quotas_.share_of(user);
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
    if (settings_.purge_after) array_.purge_older_than(*settings_.purge_after);
  }
  supply_.wake(now_);
  const bool reviewing = supply_.review();
  keep_quotas();
  if (!project_.dont_send_jobs) fill();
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
void Feed::keep_quotas() {
  std::vector<std::shared_ptr<const Route>> routes;
  for (const feeder::StreamId stream : catalog_.take_opened()) {
    if (auto route = catalog_.route_of(stream)) {
      routes.push_back(std::move(route));
      newcomers_.insert(stream);
    }
  }
  const bool strangers =
      std::ranges::any_of(routes, [&](const auto& route) { return quotas_.lacks(*route); });
  for (const auto& route : routes) quotas_.add(*route);
  if (is_due(next_quotas_, 5s) || strangers) quotas_.update(read_quotas(database_));
}

void Feed::start_feeding() {
  const auto claimed = [this](const feeder::Row& row) {
    ++picks_;
    newcomers_.erase(row.stream);
    if (!welcomed_.empty() && !welcomed_.contains(row.stream)) feeder_.value().set_paused({}, true);
    slot_quota_.claimed(id_of(row.place.job), *catalog_.route_of(row.stream));
  };
  catalog_.news();  // discarded, because the new feeder's survey finds every stream
  feeder_.emplace(policy::build(settings_.spec), supply_, array_, now_, feeder::Options{.on_claim = claimed});
  keep_quotas();
  newcomers_.clear();
  log_(Level::normal, "found {}{}",
       text::format_count(static_cast<std::int64_t>(catalog_.size()), "unsent job"),
       poller_.is_surveying() ? " so far" : "");
}

// Withdraws jobs that a waiting job of their own stream outranks. The refund gives that stream the slot back.
void Feed::make_way_for_boosts() {
  std::map<feeder::StreamId, std::map<feeder::Place, std::size_t, std::greater<>>> worst_first;
  for (std::size_t slot = 0; slot < project_.slots && !catalog_.untold().empty(); ++slot) {
    const std::optional<Occupant>& occupant = array_.occupants()[slot];
    if (!occupant || !catalog_.untold().contains(occupant->stream)) continue;
    if (const auto row = catalog_.find(occupant->job.id))
      worst_first[occupant->stream].emplace(row->place, slot);
  }
  for (const auto& [stream, held] : worst_first) {
    auto worst = held.begin();
    for (const feeder::Place& waiting : catalog_.head_of(stream, held.size())) {
      if (waiting.priority <= worst->first.priority) break;
      array_.withdraw(worst++->second);
    }
  }
}

// Returns whether no job can enter until one leaves: the array is full, or a gate blocks all waiting jobs.
bool Feed::is_jammed() const {
  return feeder_ &&
         (array_.is_full() || (gated_ && feeder_->has_waiting() && array_.empty_count() < project_.slots));
}

// An offered slot is emptied only after the next pick. Under a gate, the job in that slot may be what blocks
// the pick, so after a new stall the excess jobs are withdrawn first.
void Feed::fill() {
  if (array_.is_full() || gated_) make_way_for_boosts();
  Slots over = slot_quota_.cap();
  if (slot_quota_.take_fresh_stall() && gated_) {
    for (const std::size_t slot : std::exchange(over, {})) array_.withdraw(slot);
  }
  const std::size_t wanted = std::min(array_.empty_count(), Array::most_in_a_turn);

  // If slots stay empty, nobody else needs them, so stalled nodes and purged jobs may have them.
  if (turn(std::move(over)) < wanted) {
    const bool woken = !feeder_.value().has_waiting() && supply_.wake(core::Time::max());
    if (slot_quota_.lift() || woken) turn({});
  }
  if (!is_jammed()) return;

  if (!newcomers_.empty() && slot_quota_.is_still()) {
    welcome();
    slot_quota_.probe_sooner();
  } else if (slot_quota_.wants_probes()) {
    probe();
  }
}

// Offers occupied slots to new streams, so that they need not wait for slots to empty. The policy still
// decides whose turn it is, and the first pick from any other stream ends the offer.
void Feed::welcome() {
  welcomed_ = std::exchange(newcomers_, {});
  std::size_t waiting = 0;
  for (const feeder::StreamId stream : welcomed_) waiting += catalog_.head_of(stream, project_.slots).size();
  turn(slot_quota_.spare(waiting));
  welcomed_.clear();
  feeder_.value().set_paused({}, false);
}

// Places probes (see slot_quota.h) at the shallowest depth of the tree where a node with jobs has no slot.
void Feed::probe() {
  bool any = false;
  for (std::size_t depth = 1; !any; ++depth) {
    std::optional<Slots> slots = slot_quota_.begin_probes(depth);
    if (!slots) break;
    any = turn(std::move(*slots)) > 0;
    if (any || !gated_) continue;
    for (const std::size_t slot : slot_quota_.one_of_each(depth)) array_.withdraw(slot);
    any = turn({}) > 0;
  }
  slot_quota_.end_probes(any);
}

// Returns how many jobs were picked.
std::size_t Feed::turn(Slots offered) {
  picks_ = 0;
  array_.offer(std::move(offered));
  feeder_.value().turn(now_);
  array_.offer({});
  return picks_;
}

bool Feed::is_due(core::Time& next, core::Duration period) const {
  if (now_ < next) return false;
  next = now_ + period;
  return true;
}

}  // namespace fairfeed::boinc
