#include "queue/engine.h"

#include <algorithm>

#include <fmt/core.h>

#include "policy/build.h"
#include "policy/read.h"
#include "store/sqlite/lines.h"
#include "text/input_error.h"

namespace fairfeed::queue {
namespace {

using namespace std::chrono_literals;

constexpr std::int64_t default_max_queued = 10'000'000;
constexpr std::int64_t lines_sampled = 2'000;
constexpr int slices_at_a_start = 40;  // of regrouping, so that a small queue never runs out of order
constexpr Duration upload_patience = 10min;

}  // namespace

Engine::Engine(store::Database& database, Options chosen, Now now)
    : options(std::move(chosen)),
      writer(database),
      jobs(writer, [this](const store::JobSpec& job) { return rules_->try_to_place(job); }) {
  set_time(now);
  read_settings();
  must_restart_ = options.serving;
  if (!options.serving && writer.grouping() >= 0) return_dead_jobs();
}

// Those that were in the slots died with the last server. If the disk is full, the next server will see to
// them.
void Engine::return_dead_jobs() try {
  feeder::Changes changes;
  for (const store::Claim& claim : lookup.claims()) {
    const feeder::Report report{
        .job = claim.job, .attempt = claim.tries.attempts, .ending = feeder::Ending::interrupted};
    if (claim.holder.empty()) changes.results.push_back(feeder::judge({.tries = claim.tries}, 0, report));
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

void Engine::turn() {
  if (!failure_.empty() && now_.steady >= next_recovery_) {
    // Starting a feeder can take seconds, so first see whether a write goes through.
    settings.set("recovered_us", std::to_string(now_.wall.time_since_epoch().count()));
    writer.commit();
    options.tell("the queue is taking writes again");
    failure_.clear();
    must_restart_ = true;
  }
  if (failure_.empty()) do_chores();
  if (feeder_) {
    feeder_->turn(now_.steady);
  } else {
    writer.commit();
    writer.take_news();
  }
  if (failure_.empty() && must_restart_) {
    checkpoint();
    feeder_.reset();
    read_settings();
    install();
    if (options.serving) start_feeding();
    must_restart_ = false;
    chores_left_ = true;
  }
  if (jobs.take_stirred()) chores_left_ = true;
}

void Engine::fail(const std::string& cause) {
  writer.roll_back();
  feeder_.reset();
  if (std::exchange(failure_, cause) != cause)
    options.tell("cannot write the queue, so no job starts for now: " + cause);
  next_recovery_ = now_.steady >= next_recovery_ + 1s ? now_.steady : now_.steady + 1s;
  try {
    read_settings();  // the failed requests may have changed what is kept of them here
  } catch (const store::DatabaseError&) {
    // They are read again at the recovery.
  }
}

Time Engine::next_timer() const {
  if (!failure_.empty()) return next_recovery_;
  if (chores_left_ || must_restart_) return {};
  if (!feeder_) return Time::max();
  Time next = std::min(feeder_->next_timer(), next_forgetting_);

  // The wall clock may be set meanwhile.
  if (next_release_) next = std::min(next, now_.steady + std::min<Duration>(*next_release_ - now_.wall, 10s));
  return next;
}

void Engine::checkpoint() {
  if (feeder_) feeder_->checkpoint();
}

void Engine::make_shared() {
  if (writer.grouping() < 0) install();
}

void Engine::apply(const PolicyFile& policy) {
  try {
    const Rules fresh{policy.name, policy.text, options.owner};
    for (const store::StreamRecord& stream : lookup.streams(writer.grouping(), "", lines_sampled)) {
      const JobId first = store::read_page(writer.database(), stream.id, {}, 1).at(0).place.job;
      const store::JobRecord job = lookup.job(first).value();
      try {
        if (rules_->try_to_place(job)) static_cast<void>(fresh.place(job));
      } catch (const std::invalid_argument& error) {
        throw Refusal(
            Fault::conflict,
            fmt::format(
                "under that policy job {} could not run: {}. Change the policy, or cancel such jobs first",
                static_cast<std::int64_t>(first), error.what()));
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
  for (const store::StreamRecord& stream : lookup.streams(writer.grouping(), user, -1))
    writer.changed(stream.id);
  crew.reconsider();
}

void Engine::set_paused(bool paused) {
  settings.set("paused", paused ? "1" : "0");
  paused_ = paused;
  if (feeder_) feeder_->set_paused({}, paused);
  crew.reconsider();
}

void Engine::learn_resources(const Resources& resources) {
  if (std::ranges::all_of(resources,
                          [&](const Resources::Item& item) { return resources_.contains(item.name); }))
    return;
  std::set<std::string> all = resources_;
  for (const auto& [name, amount] : resources) all.insert(name);
  if (all.size() > limits::max_resource_names) {
    throw Refusal(Fault::too_many,
                  fmt::format("a queue knows at most {} names of resources", limits::max_resource_names));
  }
  settings.set("resources", store::encode_keys({all.begin(), all.end()}));
  resources_ = std::move(all);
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

  members_ = settings.members();
  paused_users_.clear();
  for (const auto& [user, member] : members_) {
    if (member.paused) paused_users_.insert(user);
  }
  paused_ = settings.get("paused") == "1";
  const std::vector<std::string> names =
      store::decode_keys(settings.get("resources").value_or(R"(["cpus", "gpus", "memory"])"));
  resources_ = {names.begin(), names.end()};
  max_queued_ = options.max_queued.value_or(
      std::stoll(settings.get("max_queued").value_or(std::to_string(default_max_queued))));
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
    settings.forget_usage_not_on(basis);
    settings.set("basis", basis);
  }
  settings.set("max_queued", std::to_string(max_queued_));
}

void Engine::start_feeding() {
  chores.begin_regrouping();
  for (int slice = 0; slice < slices_at_a_start && chores.regroup(); ++slice) continue;
  writer.commit();
  writer.take_news();

  const std::vector<store::Claim> claims = lookup.claims();
  crew.reconcile(claims, lookup);
  new_shares_.clear();
  source_ = std::make_unique<store::SharedSource>(
      writer, jobs,
      store::SharedSource::Options{rules_->spec().basis(), options.backoff, &paused_users_,
                                   [this](const feeder::News& news) { give_share(news.keys); }});

  // Nobody else writes, so there is nothing for a survey to find.
  feeder_ = std::make_unique<feeder::Feeder>(policy::build(rules_->with_shares(members_)), *source_, crew,
                                             now_.steady,
                                             feeder::Options{.survey_every = limits::max_timeout,
                                                             .checkpoint_every = options.checkpoint_every,
                                                             .by_need = true});
  feeder_->set_paused({}, paused_);
  for (const store::Claim& claim : claims) {
    const store::JobRecord job = lookup.job(claim.job).value();
    const std::optional<store::Placed> placed = rules_->try_to_place(job);
    const store::Placed at = placed.value_or(store::Placed{});
    const core::Subject subject{at.keys, at.sort, &at.need};
    feeder_->adopt(
        {{}, {job.priority, job.id}, at.cost, at.estimate, claim.tries}, job.retries,
        placed ? &subject : nullptr,
        std::clamp<Duration>(now_.wall - claim.since.value_or(now_.wall), {}, limits::max_timeout));
  }
}

void Engine::do_chores() {
  if (writer.grouping() < 0) {
    chores_left_ = false;
    return;
  }
  bool more = uploads.work(256);
  more = chores.tell_dependents() || more;
  next_release_ = chores.release_due();
  more = chores.regroup() || more;

  // A stream must not be deleted before the feeder has heard that it is empty.
  if (feeder_ && now_.steady >= next_forgetting_ && !writer.has_news()) {
    uploads.expire(now_.wall - upload_patience);
    const bool unfinished =
        chores.forget(now_.wall - options.keep, [&](JobId job, int attempts) { logs.remove(job, attempts); });
    next_forgetting_ = now_.steady + (unfinished ? 5ms : std::clamp<Duration>(options.keep / 10, 100ms, 1h));
    more = true;  // an upload may have been discarded
  }
  chores_left_ = more;
}

// A stream's keys end with its user, its need and its grouping.
void Engine::give_share(const std::vector<std::string>& keys) {
  const auto share = new_shares_.find(keys.at(keys.size() - 3));
  if (share == new_shares_.end()) return;
  for (const Path& path : rules_->shares_of(keys)) feeder_->set_share(path, share->second);
}

}  // namespace fairfeed::queue
