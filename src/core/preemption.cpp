// When to look for jobs to stop, and how much work stops may cost. victims.cpp chooses the jobs.
#include "core/preemption.h"

#include <algorithm>

#include "core/limits.h"

namespace fairfeed::core {
namespace {

// A look reads every job that may be stopped, so there is one only at a whole second. This returns the next.
Time whole_second(Time time) { return std::chrono::ceil<std::chrono::seconds>(time); }

// The allowance for lost work can be saved up for this long.
constexpr Duration allowance_kept = std::chrono::days{1};

// Returns the largest fraction that these jobs and amounts are of the machines, or of a limit at or above
// `top`.
template <class AmountOf>
double largest_part(const Nodes& nodes, const Node& top, double part_of_slots, AmountOf amount_of) {
  double part = part_of_slots;
  const auto weigh = [&](ResourceId id, Int128 total) {
    if (total > 0) part = std::max(part, static_cast<double>(amount_of(id)) / static_cast<double>(total));
  };
  for (ResourceId id = 0; id < nodes.fleet.resources.size(); ++id) weigh(id, nodes.fleet.resources[id]);
  for (const Node* node = &top; node != nullptr; node = node->parent) {
    if (!node->limit) continue;
    for (const Limit::Stock& stock : node->limit->stocks()) weigh(stock.id, stock.capacity);
  }
  return part;
}

}  // namespace

void Preemption::add(Job& job, const Stoppable& terms) {
  if (terms.stops >= rules_.max_stops) return;
  const Time old_enough = std::max(job.started() + rules_.min_runtime, tree_.now);
  next_look_ = std::min(next_look(), whole_second(old_enough));
  running_.emplace(&job, Running{terms, &job});
}

// The time that a job takes to stop is lost too.
void Preemption::remove(const Job& job) {
  const auto gone = running_.extract(&job);
  if (!gone) return;
  earn();
  if (const std::optional<Time> told = gone.mapped().told)
    budget_ -= part_of_job(*job.line, tree_.nodes.root()) * static_cast<double>((tree_.now - *told).count());
  if (is_idle()) busy_ = 0;
}

bool Preemption::can_lend() const { return budget_now() > 0 && budget_now() >= reserve(); }

Time Preemption::lends_at() const {
  const double pace = rules_.max_lost * busy_;
  if (can_lend() || pace <= 0) return Time::max();
  const Duration wait{nearest((reserve() - budget_now()) / pace)};
  return whole_second(tree_.now + std::min<Duration>(wait, limits::max_timeout) + Duration{1});
}

bool Preemption::begin_look(const FreeSlots& free_slots) {
  const Node& root = tree_.nodes.root();
  slots_ = tree_.machines.exist() ? tree_.nodes.fleet.slots : root.running + free_slots({}).value_or(0);
  earn();
  busy_ = is_idle() ? 0 : std::min(part_of(root, root), 1.0);
  if (const auto counts = std::tuple{root.started, root.waiting, root.running};
      std::exchange(counts_, counts) != counts)
    changed_at_ = tree_.now;
  if (root.waiting == 0) {
    short_since_.clear();
    next_look_ = Time::max();
    return false;
  }
  next_look_ = std::min(next_look_, whole_second(tree_.now));
  return next_look_ <= tree_.now;
}

// History and the allowance change with time alone, so the looks go on while nothing else happens. They grow
// further apart, so that a quiet month takes only a few dozen.
void Preemption::end_look() {
  const Time now = tree_.now;
  short_since_ = std::exchange(still_short_, {});
  next_look_ = now + std::max<Duration>(std::chrono::minutes{1}, (now - changed_at_) / 2);
  const auto wake_at = [&](Time time) { next_look_ = time > now ? std::min(next_look_, time) : next_look_; };
  for (const auto& [job, running] : running_) wake_at(job->started() + rules_.min_runtime);
  for (const auto& [line, since] : short_since_) wake_at(since + rules_.min_wait);
  next_look_ = whole_second(next_look_);
}

double Preemption::full_budget() const {
  return rules_.max_lost * static_cast<double>(allowance_kept.count());
}

// It is enough to stop every job once, unless that is more than half of what can be saved up.
double Preemption::reserve() const {
  return std::min(static_cast<double>(rules_.restart_cost.count()), full_budget() / 2);
}

double Preemption::budget_now() const {
  const Duration passed = tree_.now - earned_until_;
  return std::min(budget_ + rules_.max_lost * busy_ * static_cast<double>(passed.count()), full_budget());
}

double Preemption::part_of(const Node& below, const Node& top) const {
  return largest_part(tree_.nodes, top,
                      slots_ > 0 ? static_cast<double>(below.running) / static_cast<double>(slots_) : 0,
                      [&](ResourceId id) { return id < below.held.size() ? below.held[id] : 0; });
}

double Preemption::part_of_job(const Node& line, const Node& top) const {
  return largest_part(tree_.nodes, top, slots_ > 0 ? 1 / static_cast<double>(slots_) : 0,
                      [&](ResourceId id) { return shape_of(line)[id]; });
}

double Preemption::loss_of(const Job& job) const {
  const Duration lost = std::min(tree_.now - job.started(), rules_.restart_cost);
  return part_of_job(*job.line, tree_.nodes.root()) * static_cast<double>(lost.count());
}

void Preemption::earn() {
  budget_ = budget_now();
  earned_until_ = tree_.now;
}

}  // namespace fairfeed::core
