#include "feeder/feeder.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "core/prefetch.h"

namespace fairfeed::feeder {

Feeder::Feeder(const Policy<core::Subject>& policy, Source& source, Outlet& outlet, core::Time now,
               Options options, std::span<const RunningJob> running)
    : source_(source),
      outlet_(outlet),
      options_(std::move(options)),
      tree_(rule_of(policy), {}, {options_.by_need ? core::need_of : nullptr, options_.backfill},
            options_.preemption),
      streams_(source, tree_, options_.wall_clock_ahead),
      next_survey_(now + options_.survey_every),
      next_checkpoint_(now) {
  tree_.advance(now);
  for (const auto& [path, share] : std::exchange(options_.shares, {})) tree_.set_share(path, share);
  tree_.restore(source_.standings());
  for (auto& [spent, budget] : std::exchange(options_.spending, {}))
    tree_.restore_spending(std::move(spent), budget);
  // Running jobs are charged first, or their users would be lifted to the fair-share floor and then charged.
  for (const RunningJob& job : running) adopt(job);
  streams_.hear(source_.survey());
  commit();
}

void Feeder::turn(core::Time now, std::span<const StreamId> out_of_turn) {
  tree_.advance(now);
  const std::vector<Outcome> outcomes = outlet_.collect();
  for (const Outcome& outcome : outcomes) {
    if (const OutJob* out = streams_.find_out(outcome.job)) core::prefetch(&out->held());
  }
  for (const Outcome& outcome : outcomes) record(outcome);

  // A job that will be retried must be back in its stream before the next pick.
  if (std::ranges::any_of(changes_.results, [](const Result& r) { return r.verdict == Verdict::again; })) {
    checkpoint_if_due();
    commit();
  }
  listen(now);

  std::size_t room = outlet_.room();
  for (const StreamId stream : out_of_turn) {
    Held* first = streams_.first_of(stream);
    if (room == 0 || first == nullptr || !tree_.start_out_of_turn(*first)) continue;
    claim(*first);
    --room;
  }
  for (; room > 0; --room) {
    core::Job* picked = tree_.next();
    if (picked == nullptr) break;
    claim(*picked);
  }
  outlet_.pick(*this);

  checkpoint_if_due();
  commit();
  preempt();
}

void Feeder::preempt() {
  for (core::Job* victim :
       tree_.preempt([this](core::MachineId machine) { return outlet_.free_slots(machine); }))
    outlet_.preempt(static_cast<Held*>(victim)->row.place.job);
}

void Feeder::checkpoint_if_due() {
  if (tree_.now() < next_checkpoint_ || !tree_.has_unsaved()) return;
  changes_.standings = tree_.take_unsaved();
  next_checkpoint_ = tree_.now() + options_.checkpoint_every;
}

void Feeder::checkpoint() {
  changes_.standings = tree_.take_unsaved();
  commit();
}

void Feeder::adopt(const RunningJob& job) {
  OutJob& out = streams_.adopt(job.row);
  out.retries = job.retries;
  out.user = job.user;
  out.has_holder = job.has_holder;
  put_in_tree(out, job, job.past);
  ++counts_.sent;
}

void Feeder::move(const RunningJob& job, core::Time now) {
  OutJob* out = streams_.find_out(job.row.place.job);
  if (out == nullptr || out->has_ended || out->vacated || out->held().line == nullptr) return;
  tree_.advance(now);
  const core::Duration charged = std::min(tree_.detach(out->held()), job.past.age);
  static_cast<core::Job&>(out->held()) = {};
  put_in_tree(*out, job, {job.past.age, charged, charged});
}

void Feeder::put_in_tree(OutJob& out, const RunningJob& job, const core::Past& past) {
  Held& held = out.held();
  if (job.subject) streams_.run_in_tree(held, job.row, *job.subject, past, job.machine);
  held.row.size = held.line != nullptr ? held.line->size : 1;
  if (held.line == nullptr) return;
  if (out.has_holder) tree_.save_for_adoption(held);
  if (job.stoppable) tree_.allow_stop(held, *job.stoppable);
}

void Feeder::name_holder(std::string holder) {
  if (!holder.empty()) {
    OutJob& out = *streams_.find_out(changes_.claims.back().place.job);
    out.has_holder = true;
    tree_.save_for_adoption(out.held());
  }
  changes_.holders.push_back(std::move(holder));
}

std::optional<Feeder::Explained> Feeder::explain(StreamId stream, const Resources& room) {
  const Held* first = streams_.first_of(stream);
  if (first == nullptr) return std::nullopt;
  const auto [reason, ahead] = tree_.explain(*first, &room);
  return Explained{reason,
                   ahead == nullptr ? std::nullopt : std::optional{static_cast<Held*>(ahead)->row.place.job},
                   tree_.vacancies_for(*first)};
}

std::optional<Picker::Pick> Feeder::peek() {
  peeked_ = tree_.assign();
  if (peeked_.job == nullptr) return std::nullopt;
  const Held& held = *static_cast<const Held*>(peeked_.job);
  return Pick{held.row.place.job, peeked_.machine, held.stream->need, held.row.likeness.timeout};
}

bool Feeder::claim() {
  if (!tree_.start_on(peeked_)) return false;
  claim(*peeked_.job);
  return true;
}

void Feeder::vacate(JobId job) {
  OutJob* out = streams_.find_out(job);
  if (out != nullptr && !out->has_ended && !out->vacated) out->vacated.emplace(tree_.release(out->held()));
}

core::Time Feeder::next_timer() const {
  const core::Time next =
      std::min({next_survey_, tree_.next_token().value_or(next_survey_), tree_.next_look()});
  return tree_.has_unsaved() ? std::min(next, next_checkpoint_) : next;
}

Counts Feeder::counts() const {
  Counts counts = counts_;
  counts.reading = streams_.counts();
  return counts;
}

void Feeder::record(const Outcome& outcome) {
  OutJob* out = streams_.find_out(outcome.job);
  if (out == nullptr || out->has_ended || out->held().row.tries.attempts != outcome.attempt) {
    ++counts_.stale_outcomes;
    return;
  }
  out->has_ended = true;
  const bool withdrawn = outcome.ending == Ending::withdrawn;
  if (withdrawn) --counts_.sent;
  if (out->held().line == nullptr) {
    // It was never in the tree.
  } else if (out->vacated) {
    withdrawn ? tree_.give_back(out->held()) : tree_.settle(out->held());
  } else if (withdrawn) {
    tree_.refund(out->held());
  } else {
    // None of a leased job's time is saved yet, and no later feeder will charge it, so save usage now.
    if (out->has_holder && out->held().line->meter != nullptr && outcome.runtime > options_.checkpoint_every)
      next_checkpoint_ = {};
    outcome.ending == Ending::preempted ? tree_.finish_stopped(out->held(), outcome.runtime)
                                        : tree_.finish(out->held(), outcome.runtime);
  }
  Result& result = changes_.results.emplace_back(judge(out->held().row, out->retries, outcome));
  result.user = std::move(out->user);
  if (options_.on_result) options_.on_result(result);
}

void Feeder::listen(core::Time now) {
  streams_.hear(source_.news());
  if (now < next_survey_) return;
  streams_.hear(source_.survey());
  next_survey_ = now + options_.survey_every;
}

// With many streams, most of a pick is spent waiting for memory. So the likeliest next key is fetched
// meanwhile, and then its first job.
void Feeder::claim(core::Job& picked) {
  const core::Node* next = tree_.root().ready.first();
  core::prefetch(next);
  OutJob& out = streams_.send(picked);
  next = tree_.root().ready.first();
  if (next != nullptr && next->is_line) core::prefetch(static_cast<const Held*>(next->jobs.first()));
  out.machine = peeked_.machine;
  Row& row = out.held().row;
  ++row.tries.attempts;
  row.size = picked.line->size;
  changes_.claims.push_back(row);
  if (options_.on_claim) options_.on_claim(row);
}

// A claim is on disk before its job is handed over, and a job counts as out until its result is on disk.
void Feeder::commit() {
  std::vector<Launch> launches = source_.commit(changes_);
  if (!changes_.results.empty() || !changes_.claims.empty() || !changes_.standings.empty()) ++counts_.commits;
  if (!changes_.standings.empty()) last_checkpoint_ = tree_.now();
  counts_.sent += std::ssize(launches);

  for (const Launch& launch : launches) {
    OutJob& out = *streams_.find_out(launch.job);
    out.retries = launch.work.retries;
    out.user = launch.work.user;
    if (launch.work.preemptible)
      tree_.allow_stop(out.held(), {launch.work.stops, launch.work.grace, out.machine});
  }
  outlet_.hand_over(launches);
  for (const Result& result : changes_.results) streams_.forget_out(result.outcome.job);
  changes_.results.clear();
  changes_.claims.clear();
  changes_.holders.clear();
  changes_.standings.clear();
}

}  // namespace fairfeed::feeder
