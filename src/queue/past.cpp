#include "queue/past.h"

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "policy/build.h"
#include "queue/capacity.h"
#include "queue/rules.h"
#include "queue/run_times.h"
#include "text/display.h"
#include "text/numbers.h"

namespace fairfeed::queue {
namespace {

// A job that starts within this time of another's end is taken to have been handed that one's slot.
constexpr Duration longest_handover = std::chrono::milliseconds{100};

bool has_rates(const policy::Spec& spec) {
  return std::ranges::any_of(spec.nodes, [](const auto& node) { return !node.second.rates.empty(); });
}

}  // namespace

Past::Past(store::Database& database, const store::Lookup& lookup, Options options)
    : options_(std::move(options)) {
  for (const policy::Spec& spec : options_.policies) classifiers_.emplace_back(spec);
  cuts_ = store::read_history(
      database, lookup, options_.period,
      [&](const store::JobRecord& job, std::span<const store::Stint> stints) { add(job, stints); });
  if (means_[""].count == 0)
    throw Refusal(Fault::conflict, "no job has run to its end in that time, so there is nothing to replay");
  if (!has_rates(options_.policies[0])) add_handovers();
  if (!stays_.empty()) lay_out(database);
  if (stays_.empty())
    throw Refusal(Fault::conflict, "under that policy none of these jobs could run: " + why_unplaced_);
}

void Past::add(const store::JobRecord& job, std::span<const store::Stint> stints) {
  const auto renamed = options_.renamed.find("user");
  const std::string name = renamed == options_.renamed.end() ? job.user : label_of(job, renamed->second);
  for (const store::Stint& stint : stints) {
    const Duration length = length_of(job, stint);
    const Likeness* likeness = likeness_of(job, length);
    if (likeness == nullptr) continue;
    const auto [user, is_new] = ids_.try_emplace(name, static_cast<sim::UserId>(names_.size()));
    if (is_new) names_.push_back(name);
    stays_.push_back(
        {job.id, user->second, likeness, job.ready(), stint.queued, stint.started, stint.cancelled, length});
    if (!stint.ran) ++guessed_;
  }
}

// A job that has not ended is taken to last its estimate, or else as long as the most similar jobs that have.
Duration Past::length_of(const store::JobRecord& job, const store::Stint& stint) {
  Duration length = stint.ran.value_or(stated_estimate(job));
  for (const std::string& group : {job.user + '\0' + job.batch, job.user, std::string{}}) {
    Mean& mean = means_[group];
    if (stint.ran) mean = {mean.sum + *stint.ran, mean.count + 1};
    if (!stint.ran && length == Duration::zero() && mean.count > 0) length = mean.sum / mean.count;
  }
  if (!stint.ran && job.timeout > Duration::zero()) length = std::min(length, job.timeout);
  if (!stint.ran && stint.started) length = std::max(length, options_.now - *stint.started);
  return std::max(length, Duration{1});
}

// Returns null if some policy has no place for the job. A policy may read its true run time as a label.
const Past::Likeness* Past::likeness_of(const store::JobRecord& job, Duration length) try {
  policy::JobLabels labels = labels_of(job);
  labels.stops = 0;
  labels.is_preemptible = job.preemptible || options_.preempts_all;
  labels.value_of = [&](std::string_view name) {
    const auto renamed = options_.renamed.find(std::string{name});
    std::string value = label_of(job, renamed == options_.renamed.end() ? name : renamed->second);
    return value.empty() && name == "runtime" ? fmt::format("{}us", length.count()) : value;
  };
  Resources need = job.need;
  need.set(job.is_payload ? takes_payloads : runs_commands, 1);
  std::string key = to_string(need);
  Likeness made{&needs_.try_emplace(key, need).first->second, job.priority};
  for (const policy::Classifier& classifier : classifiers_) {
    const auto& [keys, sort, cost, outlook, max_runtime] =
        made.under.emplace_back(classifier.classify(labels));
    key +=
        fmt::format("\n{} {} {} {} {} {} {}", job.priority, sort, cost.millionths(), outlook.estimate.count(),
                    outlook.timeout.count(), outlook.kind, fmt::join(keys, std::string_view{"\0", 1}));
  }
  return &likenesses_.try_emplace(std::move(key), std::move(made)).first->second;
} catch (const std::invalid_argument& error) {
  if (unplaced_++ == 0) why_unplaced_ = text::printable(error.what());
  return nullptr;
}

// Between one job's end and the start of a job that was waiting for its slot, the queue commits and the
// worker wakes. The simulator starts jobs in no time, so that time is added to the job that ended.
void Past::add_handovers() {
  std::vector<std::tuple<WallTime, bool, std::size_t>>
      steps;  // the time, whether it is a start, and the stay
  for (std::size_t index = 0; index < stays_.size(); ++index) {
    if (const std::optional<WallTime> started = stays_[index].started)
      steps.insert(steps.end(), {{*started, true, index}, {*started + stays_[index].length, false, index}});
  }
  std::ranges::sort(steps);
  std::vector<std::pair<WallTime, std::size_t>> ends;
  for (const auto& [time, is_a_start, index] : steps) {
    if (!is_a_start) ends.emplace_back(time, index);
    if (!is_a_start || ends.empty()) continue;
    const auto [end, earlier] = ends.back();
    if (time - end > longest_handover || stays_[index].queued > end) continue;
    stays_[earlier].length += time - end;
    ends.pop_back();
  }
}

void Past::lay_out(store::Database& database) {
  std::vector<Use> uses;
  WallTime latest;
  origin_ = WallTime::max();
  for (const Stay& stay : stays_) {
    uses.push_back({stay.likeness->need, stay.started, stay.length});
    origin_ = std::min(origin_, stay.queued);
    latest =
        std::max(latest, std::min(stay.started ? *stay.started + stay.length : stay.queued, options_.now));
  }
  const PastMachines recorded{store::read_machines(database, origin_), uses, latest, options_.now};
  end_ = recorded.end();
  recorded_ = recorded.changes(origin_, {});
  store::MachineRecord chosen = options_.slots > 0 ? peak_of(uses) : store::MachineRecord{};
  chosen.slots = options_.slots;
  const PastMachines replayed =
      options_.slots > 0 ? PastMachines{{chosen}, uses, latest, options_.now} : recorded;
  replayed_ = replayed.changes(origin_, options_.limits);
  machines_described_ = replayed.described();

  std::set<const Resources*> unmet;
  for (const auto& [name, need] : needs_) {
    if (!recorded.could_run(need) || !replayed.could_run(need)) unmet.insert(&need);
  }
  const auto left_out =
      std::erase_if(stays_, [&](const Stay& stay) { return unmet.contains(stay.likeness->need); });
  if (left_out > 0 && unplaced_ == 0) why_unplaced_ = "no worker could run them";
  unplaced_ += static_cast<std::int64_t>(left_out);
  for (const Stay& stay : stays_)
    jobs_.push_back(
        {stay.queued - origin_, stay.length, stay.user, static_cast<std::uint32_t>(jobs_.size())});
  sim::sort_by_arrival(jobs_);
}

sim::Schedule Past::actual(Progress progress) const { return run(0, true, std::move(progress)); }
sim::Schedule Past::replay(std::size_t policy, Progress progress) const {
  return run(policy, false, std::move(progress));
}

// Whatever started before the horizon starts when it really did, and the policy schedules the rest.
sim::Schedule Past::run(std::size_t policy, bool is_actual, Progress progress) const {
  const WallTime horizon = is_actual ? end_ : std::max(options_.period.since, origin_);
  const auto is_given = [&](const Stay& stay) {
    return stay.started && (is_actual || *stay.started < horizon);
  };
  std::vector<Duration> starts;
  starts.reserve(jobs_.size());
  for (const sim::Job& job : jobs_) {
    const Stay& stay = stays_[job.source];
    starts.push_back(is_given(stay) ? stay.started.value_or(origin_) - origin_ : Duration{-1});
  }
  std::vector<core::Share> shares;
  shares.reserve(names_.size());
  for (const std::string& user : names_)
    shares.emplace_back(options_.shares.contains(user) ? options_.shares.at(user) : 1);

  core::Subject subject;  // the simulator is done with each task before it asks for the next
  const auto task_of = [&](const sim::Job& job) {
    const Stay& stay = stays_[job.source];
    const policy::Classified& placed = stay.likeness->under[policy];
    subject = {placed.keys, placed.sort, stay.likeness->need};
    sim::Task task{.subject = &subject,
                   .priority = stay.likeness->priority,
                   .cost = placed.cost,
                   .outlook = placed.outlook,
                   .place = static_cast<std::uint32_t>(stay.job)};
    if (is_given(stay)) return task;
    task.age = std::max(stay.queued - stay.ready, Duration{});
    task.max_runtime = placed.max_runtime;
    if (stay.cancelled) task.leaves = *stay.cancelled - origin_;
    if (options_.ignores_estimates && !is_actual) task.outlook.estimate = {};
    task.is_preemptible = options_.preempts_all && !is_actual;
    return task;
  };
  const policy::Spec& spec = options_.policies[policy];
  return sim::schedule({.policy = rule_of(policy::build(spec)),
                        .jobs = jobs_,
                        .task_of = task_of,
                        .shares = shares,
                        .progress = std::move(progress),
                        .given_starts = starts,
                        .takers = {core::need_of, spec.backfill()},
                        .machine_changes = is_actual ? recorded_ : replayed_,
                        .horizon = horizon - origin_,
                        .preemption = spec.preemption});
}

std::vector<report::Remark> Past::remarks() const {
  std::vector<report::Remark> all{{.text = fmt::format("The replay has up to {}.", machines_described_)}};
  if (guessed_ > 0) {
    all.push_back({"unfinished", guessed_,
                   fmt::format("The run time is a guess for {} that did not run to an end.",
                               text::format_count(guessed_, "job"))});
  }
  if (cuts_.attempts)
    all.push_back({.text = "These are the newest; `fairfeed simulate --from-queue` replays all."});
  if (cuts_.waiting) {
    all.push_back(
        {.text = fmt::format("Of the jobs that are still queued, it has only the first {}.",
                             text::format_count(static_cast<std::int64_t>(options_.period.most_waiting)))});
  }
  if (unplaced_ > 0) {
    all.push_back({"no_place", unplaced_,
                   fmt::format("Left out {} with no place under one of the policies: {}.",
                               text::format_count(unplaced_, "job"), why_unplaced_),
                   true});
  }
  return all;
}

}  // namespace fairfeed::queue
