#include "queue/engine.h"

#include <algorithm>
#include <deque>

#include <fmt/core.h>

#include "policy/build.h"
#include "policy/read.h"
#include "queue/admission.h"
#include "store/lines.h"
#include "text/input_error.h"

namespace fairfeed::queue {
namespace {

using namespace std::chrono_literals;

constexpr std::int64_t default_max_queued = 10'000'000;
constexpr Duration default_keep = std::chrono::days{30};
constexpr std::int64_t lines_sampled = 2'000;
constexpr int slices_at_a_start = 40;  // of regrouping, so that a small queue never runs out of order
constexpr int slices_at_a_recovery = 10;
constexpr Duration upload_patience = 10min;

std::unique_ptr<store::Logs> logs_of(const Options& options, store::Writer& writer) {
  if (writer.database().brand() == store::Brand::postgres) return std::make_unique<store::TableLogs>(writer);
  return std::make_unique<store::FileLogs>(options.folder);
}

std::vector<JobId> jobs_in(std::span<const store::Claim> claims) {
  std::vector<JobId> ids;
  ids.reserve(claims.size());
  for (const store::Claim& claim : claims) ids.push_back(claim.job);
  return ids;
}

}  // namespace

Engine::Engine(store::Database& database, Options chosen, Now now)
    : options(std::move(chosen)),
      writer(database),
      logs(logs_of(options, writer)),
      jobs(writer, [this](const store::JobSpec& job) { return rules_->try_to_place(job); }) {
  set_time(now);
  read_settings();
  must_restart_ = options.serving;
  if (options.serving || !store::is_shared(database)) return;
  make_shared();
  return_dead_jobs();
}

// Those that were in the slots died with the last server. If the disk is full, the next server will see to
// them.
void Engine::return_dead_jobs() try {
  feeder::Changes changes;
  std::vector<store::Claim> dead = lookup.all_claims();
  std::erase_if(dead, [](const store::Claim& claim) { return !claim.holder.empty(); });
  for (const store::JobRecord& job : lookup.jobs(jobs_in(dead))) {
    const feeder::Tries tries = dead.at(changes.results.size()).tries;
    const feeder::Report report{
        .job = job.id, .attempt = tries.attempts, .ending = feeder::Ending::interrupted};
    changes.results.emplace_back(feeder::judge({.tries = tries}, 0, report)).user = job.user;
  }
  store::SharedSource{writer, jobs, {}}.commit(changes);
} catch (const store::DatabaseError&) {
  writer.roll_back();
}

void Engine::set_time(Now now) {
  now_ = now;
  jobs.set_time(now.wall);
  crew.set_time(now);
}

void Engine::turn(bool with_chores) {
  if (health.should_try_again(now_.steady)) try_to_recover();
  if (with_chores && failure().empty()) do_chores();
  if (is_stirring()) sample_if_due();
  if (feeder_) {
    feeder_->turn(now_.steady);
  } else {
    writer.commit();
    writer.take_news();
  }
  if (failure().empty() && must_restart_) {
    checkpoint();
    stop_feeding();
    read_settings();
    install();
    if (options.serving) start_feeding();
    must_restart_ = false;
  }
  note_chores();
  health.tell_if_recovered(now_.steady);
}

// Starting a feeder can take seconds, so first see whether a write goes through.
void Engine::try_to_recover() {
  if (options.serving && !options.folder.empty() && health.damage().empty()) remove_old_logs();
  settings.set("recovered_us", std::to_string(now_.wall.time_since_epoch().count()));
  writer.commit();
  health.recover(now_.steady);
  must_restart_ = true;
}

// On a full disk no row can be deleted, but the files of the jobs that are due to go can.
void Engine::remove_old_logs() {
  for (int slice = 0; slice < slices_at_a_recovery; ++slice) {
    for (const auto& [job, attempts] : chores.find_old(now_.wall - keep_, logs_removed_to_))
      logs->remove(job, attempts);
    if (logs_removed_to_ == JobId{}) return;
  }
}

void Engine::fail(const std::exception& error) {
  writer.roll_back();
  stop_feeding();
  jobs.dependencies().start_over();
  uploads.start_over();
  arrivals.start_over();
  may_have_ended_ = true;
  next_release_ = WallTime{};
  health.fail(error, now_.steady);
  try {
    read_settings();  // the failed requests may have changed what is kept of them here
  } catch (const store::DatabaseError&) {
    // They are read again at the recovery.
  }
}

Time Engine::next_timer() const {
  if (!failure().empty()) return health.next_timer();
  if (must_restart_) return {};
  if (writer.grouping() < 0) return Time::max();
  if (regrouping_ || may_have_ended_ || jobs.dependencies().may_have_marked() || uploads.may_have_work() ||
      arrivals.may_have_more() || (next_release_ && *next_release_ <= now_.wall))
    return {};
  if (!feeder_) return Time::max();
  Time next = std::min({feeder_->next_timer(), next_forgetting_, health.next_timer()});
  if (next_tidying_ <= now_.steady + 5ms)
    next = std::min(next, next_tidying_);  // otherwise it can wait for a turn
  if (is_stirring()) next = std::min(next, meter.next_sample());

  // The wall clock may be set meanwhile.
  if (next_release_) next = std::min(next, now_.steady + std::min<Duration>(*next_release_ - now_.wall, 10s));
  return next;
}

void Engine::undo_part() {
  writer.undo_part();
  jobs.dependencies().forget_whether_any();
}

void Engine::checkpoint() {
  if (feeder_) feeder_->checkpoint();
}

void Engine::sample_if_due() {
  if (!feeder_ || now_.steady < meter.next_sample()) return;
  meter.sample(scene());
  writes_sampled_ = writer.writes();
}

void Engine::make_shared() {
  if (writer.grouping() < 0) install();
}

void Engine::apply(const PolicyFile& policy) {
  if (policy.text == rules_->text() && policy.name == policy_name_ && settings.get("policy") == policy.text)
    return;
  try {
    const Rules fresh{policy.name, policy.text, options.owner};
    std::vector<feeder::PageWanted> heads;
    for (const store::StreamRecord& stream : lookup.streams(writer.grouping(), "", lines_sampled))
      heads.push_back({stream.id, {}, 1});
    std::vector<JobId> firsts;
    for (const std::vector<feeder::Row>& page : store::read_pages(writer.database(), heads))
      firsts.push_back(page.at(0).place.job);
    for (const store::JobRecord& job : lookup.jobs(firsts)) {
      try {
        if (rules_->try_to_place(job)) static_cast<void>(fresh.place(job));
      } catch (const std::invalid_argument& error) {
        throw Refusal(
            Fault::conflict,
            fmt::format(
                "under that policy job {} could not run: {}. Change the policy, or cancel such jobs first",
                static_cast<std::int64_t>(job.id), error.what()));
      }
    }
  } catch (const text::InputError& error) {
    throw Refusal(Fault::invalid, error.what());
  }
  settings.set("policy", policy.text);
  settings.set("policy_name", policy.name);
  must_restart_ = true;
  crew.reconsider();
}

void Engine::set_member(const std::string& user, const store::Member& member) {
  settings.set_member(user, member);
  const store::Member old = std::exchange(members_[user], member);
  if (member.paused) {
    paused_users_.insert(user);
  } else {
    paused_users_.erase(user);
  }
  if (member.share && member.share != old.share)
    new_shares_.insert_or_assign(user, core::Share{*member.share});
  for (const store::StreamRecord& stream : lookup.streams(writer.grouping(), user)) writer.changed(stream.id);
  crew.reconsider();
}

void Engine::set_paused(bool paused) {
  settings.set("paused", paused ? "1" : "0");
  paused_ = paused;
  if (feeder_) feeder_->set_paused({}, paused);
  crew.reconsider();
}

const store::Member& Engine::member(const std::string& user) const {
  static const store::Member plain;
  const auto found = members_.find(user);
  return found == members_.end() ? plain : found->second;
}

void Engine::read_settings() {
  std::string text = settings.get("policy").value_or(std::string{policy::built_in_text("fair").value_or("")});
  policy_name_ = settings.get("policy_name").value_or("fair");
  if (!rules_ || rules_->text() != text)
    rules_ = std::make_unique<Rules>(policy_name_, std::move(text), options.owner);
  const bool grouped = settings.get("grouping") == rules_->grouping();
  writer.set_grouping(grouped ? std::stoll(settings.get("grouping_number").value_or("-1")) : -1);

  members_ = store::read_members(writer.database());
  paused_users_.clear();
  for (const auto& [user, member] : members_) {
    if (member.paused) paused_users_.insert(user);
  }
  paused_ = settings.get("paused") == "1";
  resource_names.read();
  const std::vector<std::string> open = store::decode_keys(settings.get("open_labels").value_or("[]"));
  open_labels_ = options.serving ? options.open_labels : std::set<std::string>{open.begin(), open.end()};
  max_queued_ = options.max_queued.value_or(
      std::stoll(settings.get("max_queued").value_or(std::to_string(default_max_queued))));
  const std::optional<std::string> kept = settings.get("keep_us");
  keep_ = options.keep.value_or(kept ? Duration{std::stoll(*kept)} : default_keep);
}

// Makes the tables agree with the policy in force.
void Engine::install() {
  if (writer.grouping() < 0) {
    const std::int64_t number = std::stoll(settings.get("grouping_number").value_or("0")) + 1;
    settings.set("grouping", rules_->grouping());
    settings.set("grouping_number", std::to_string(number));
    writer.set_grouping(number);
  }
  if (const std::string basis = rules_->spec().basis(); settings.get("basis") != basis) {
    store::forget_usage_not_on(writer.begin(), basis);
    settings.set("basis", basis);
  }
  settings.set("open_labels", store::encode_keys({open_labels_.begin(), open_labels_.end()}));
  settings.set("max_queued", std::to_string(max_queued_));
  settings.set("keep_us", std::to_string(keep_.count()));
}

void Engine::start_feeding() {
  chores.begin_regrouping();
  regrouping_ = true;
  for (int slice = 0; slice < slices_at_a_start && regrouping_; ++slice) regrouping_ = chores.regroup();
  writer.commit();
  writer.take_news();
  writer.tallies().read_all();

  const std::vector<store::Claim> claims = lookup.all_claims();
  crew.reconcile(claims, lookup);
  new_shares_.clear();
  source_ = std::make_unique<store::SharedSource>(
      writer, jobs,
      store::SharedSource::Options{rules_->spec().basis(), options.backoff, &paused_users_,
                                   [this](const feeder::News& news) { give_share(news.keys); }});

  const std::vector<store::JobRecord> running = lookup.jobs(jobs_in(claims));
  std::deque<store::Placed> placings;  // which the subjects point into
  std::vector<feeder::Adoptee> adoptees;
  for (const store::Claim& claim : claims) {
    const store::JobRecord& job = running.at(adoptees.size());
    std::optional<store::Placed> placed = rules_->try_to_place(job);
    adoptees.push_back(adoptee_of(claim, job, placed ? &placings.emplace_back(std::move(*placed)) : nullptr));
  }
  // Nobody else writes, so there is nothing for a survey to find.
  feeder_ = std::make_unique<feeder::Feeder>(
      policy::build(rules_->with_shares(members_)), *source_, crew, now_.steady,
      feeder::Options{.survey_every = limits::max_timeout,
                      .checkpoint_every = options.checkpoint_every,
                      .by_need = true,
                      .on_result = [this](const feeder::Result& result) { meter.count(result); }},
      adoptees);
  feeder_->set_paused({}, paused_);
  meter.start(rules_->spec(), scene());
}

void Engine::stop_feeding() {
  if (feeder_ && feeder_->last_checkpoint()) last_checkpoint_ = feeder_->last_checkpoint().value_or(Time{});
  feeder_.reset();
}

// The saved usage has none of a leased job's time, and that of a job in the slots up to the last checkpoint.
// So one that died with an earlier server has nothing more to pay.
feeder::Adoptee Engine::adoptee_of(const store::Claim& claim, const store::JobRecord& job,
                                   const store::Placed* placed) const {
  const Lease& lease = crew.leases().at(job.id);
  feeder::Adoptee adoptee{.row = {.place = {job.priority, job.id}, .tries = claim.tries},
                          .user = job.user,
                          .retries = job.retries,
                          .has_holder = !claim.holder.empty()};
  if (placed == nullptr || lease.has_died_with_its_server) return adoptee;
  adoptee.row.cost = placed->cost;
  adoptee.row.estimate = placed->estimate;
  adoptee.subject = core::Subject{placed->keys, placed->sort, &placed->need};
  adoptee.age = now_.steady - lease.since;
  if (!adoptee.has_holder) adoptee.paid = std::clamp(last_checkpoint_ - lease.since, {}, adoptee.age);
  return adoptee;
}

void Engine::do_chores() {
  if (writer.grouping() < 0) return;
  if (uploads.may_have_work() && jobs.dependencies().may_have_marked()) marked_go_next_ = !marked_go_next_;
  const bool updated = (marked_go_next_ || !uploads.may_have_work()) && jobs.dependencies().update_marked();
  if (updated) {
    may_have_ended_ = true;
    next_release_ = WallTime{};
  } else {
    uploads.work(256);
  }
  if (arrivals.may_have_more() && !must_restart_) take_in_arrivals(*this);
  note_chores();
  if (may_have_ended_) {
    may_have_ended_ = chores.tell_dependents();
    if (may_have_ended_) next_release_ = WallTime{};
  }
  if (next_release_ && *next_release_ <= now_.wall) next_release_ = chores.release_due();
  regrouping_ = regrouping_ && chores.regroup();

  // A stream must not be deleted before the feeder has heard that it is empty, nor a job before the marked
  // jobs that come after it have heard how it ended.
  if (feeder_ && now_.steady >= next_forgetting_ && !writer.has_news() &&
      !jobs.dependencies().may_have_marked())
    forget_old_jobs();
  if (feeder_ && now_.steady >= next_tidying_) forget_old_requests();
}

void Engine::note_chores() {
  may_have_ended_ = jobs.take_any_ended() || may_have_ended_;
  if (const std::optional<WallTime> hold = jobs.take_earliest_hold())
    next_release_ = std::min(next_release_.value_or(*hold), *hold);
}

// Each sets its next time first, so that a damaged page in its way does not stop the queue at every turn.
void Engine::forget_old_jobs() {
  next_forgetting_ = now_.steady + std::clamp<Duration>(keep_ / 10, 100ms, 1h);
  if (chores.forget(now_.wall - keep_, [&](JobId job, int attempts) { logs->remove(job, attempts); }))
    next_forgetting_ = now_.steady + 5ms;
}

void Engine::forget_old_requests() {
  next_tidying_ = now_.steady + 1min;
  uploads.expire(now_.wall - upload_patience);
  if (receipts.forget(now_.wall)) next_tidying_ = now_.steady + 5ms;
}

void Engine::give_share(const std::vector<std::string>& keys) {
  const auto share = new_shares_.find(store::user_of_stream(keys));
  if (share == new_shares_.end()) return;
  for (const Path& path : rules_->shares_of(keys)) feeder_->set_share(path, share->second);
}

}  // namespace fairfeed::queue
