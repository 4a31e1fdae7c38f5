#include "queue/past_machines.h"

#include <algorithm>
#include <map>
#include <set>

#include <fmt/core.h>

#include "queue/capacity.h"
#include "text/display.h"
#include "text/numbers.h"

namespace fairfeed::queue {
namespace {

using store::MachineRecord;
using Steps = std::vector<std::pair<WallTime, double>>;

// Workers that leave within this time of each other count as leaving together.
constexpr Duration together = std::chrono::seconds{5};

double highest_sum(Steps steps) {
  std::ranges::sort(steps);
  double sum = 0;
  double most = 0;
  for (const auto& [time, change] : steps) most = std::max(most, sum += change);
  return most;
}

// Returns the amounts of what jobs need, without those of kinds.
Resources without_kinds(const Resources& all) {
  Resources amounts;
  for (const auto& [name, amount] : all) {
    if (!is_kind(name)) amounts.set(name, amount);
  }
  return amounts;
}

}  // namespace

// Starts and run times come from different clocks, so two jobs that ran one after the other in a slot can
// seem to overlap. Each is therefore shortened a little.
MachineRecord peak_of(std::span<const Use> uses) {
  std::map<std::string, Steps> steps;  // the empty name stands for slots
  for (const auto& [need, start, length] : uses) {
    if (!start) continue;
    const WallTime end =
        *start +
        std::max(length - std::min<Duration>(length / 10, std::chrono::milliseconds{20}), Duration{1});
    steps[""].insert(steps[""].end(), {{*start, 1}, {end, -1}});
    for (const auto& [name, amount] : without_kinds(*need))
      steps[name].insert(steps[name].end(), {{*start, amount}, {end, -amount}});
  }
  MachineRecord peak{.has = {{std::string{runs_commands}, core::inexhaustible},
                             {std::string{takes_payloads}, core::inexhaustible}}};
  for (auto& [name, own] : steps) {
    const double most = highest_sum(std::move(own));
    if (name.empty()) peak.slots = static_cast<std::size_t>(most);
    if (!name.empty()) peak.has.set(name, most);
  }
  return peak;
}

PastMachines::PastMachines(std::vector<MachineRecord> records, std::span<const Use> uses, WallTime latest,
                           WallTime now)
    : records_(std::move(records)), end_(latest) {
  const WallTime first = records_.empty() ? WallTime::max() : records_[0].from;
  std::vector<Use> unrecorded;
  std::ranges::copy_if(uses, std::back_inserter(unrecorded),
                       [&](const Use& use) { return use.start && *use.start < first; });
  if (!unrecorded.empty())
    records_.insert(records_.begin(), peak_of(unrecorded))->until = std::min(first, latest);

  std::map<const Resources*, bool> is_awaited;
  for (const Use& use : uses) is_awaited[use.need] |= !use.start;
  std::set<std::string> needed;
  std::map<std::string, std::pair<const Resources*, bool>> in_order;
  for (const auto& [need, awaited] : is_awaited) {
    for (const auto& [name, amount] : *need) needed.insert(name);
    in_order[to_string(*need)] = {need, awaited};
  }
  for (MachineRecord& record : records_) {
    end_ = std::max(end_, record.until.value_or(now));
    for (const auto& [name, amount] : std::exchange(record.has, {})) {
      if (needed.contains(name)) record.has.set(name, amount);
    }
  }
  for (const auto& [name, need] : in_order) keep_last_for(*need.first, need.second);
}

// Another policy may finish later than the real one did. So the last workers that could run a kind of job
// stay for it. If such jobs were really left waiting, those workers instead come back when the history ends.
void PastMachines::keep_last_for(const Resources& need, bool is_awaited) {
  WallTime last;
  for (const MachineRecord& record : records_) {
    if (fits(need, record.has)) last = std::max(last, record.until.value_or(WallTime::max()));
  }
  std::map<std::int64_t, std::size_t> latest;  // of each worker
  for (std::size_t index = 0; index < records_.size() && last != WallTime::max(); ++index) {
    if (fits(need, records_[index].has) && records_[index].until >= last - together)
      latest[records_[index].worker] = index;
  }
  for (const auto& [worker, index] : latest) {
    MachineRecord back = records_[index];
    back.from = is_awaited ? end_ : std::exchange(back.until, {}).value_or(end_);
    back.until.reset();
    records_.push_back(std::move(back));
  }
}

bool PastMachines::could_run(const Resources& need) const {
  return std::ranges::any_of(records_, [&](const MachineRecord& record) { return fits(need, record.has); });
}

// Workers that have no resource that any job needs differ only in their slots, so they count as one machine.
std::vector<sim::MachineChange> PastMachines::changes(WallTime origin, const Resources& unlimited) const {
  std::map<std::string, std::size_t> machines;
  std::vector<std::tuple<Duration, bool, std::size_t>> steps;  // the time, whether it opens, and the record
  std::vector<std::size_t> machine_of;
  for (const MachineRecord& record : records_) {
    const std::string key =
        without_kinds(record.has).empty() ? to_string(record.has) : std::to_string(record.worker);
    const Duration from = std::max(record.from, origin) - origin;
    const Duration until = record.until ? std::max(*record.until, origin) - origin : Duration::max();
    if (from < until) steps.emplace_back(from, true, machine_of.size());
    if (from < until && record.until) steps.emplace_back(until, false, machine_of.size());
    machine_of.push_back(machines.try_emplace(key, machines.size()).first->second);
  }
  std::ranges::sort(steps);
  std::vector<sim::MachineSpec> specs(machines.size());
  std::vector<sim::MachineChange> all;
  for (const auto& [time, opens, index] : steps) {
    const MachineRecord& record = records_[index];
    sim::MachineSpec& spec = specs[machine_of[index]];
    spec.slots = opens ? spec.slots + record.slots : spec.slots - record.slots;
    if (opens || spec.slots == 0) spec.has = opens ? record.has : Resources{};
    for (const auto& [name, limit] : unlimited) spec.has.set(name, core::inexhaustible);
    all.push_back({time, machine_of[index], spec});
  }
  return all;
}

std::string PastMachines::described() const {
  std::map<std::string, Steps> steps;
  for (const MachineRecord& record : records_) {
    Resources amounts = without_kinds(record.has);
    amounts.set("", static_cast<double>(record.slots));
    for (const auto& [name, amount] : amounts)
      steps[name].insert(steps[name].end(),
                         {{record.from, amount}, {record.until.value_or(WallTime::max()), -amount}});
  }
  const auto slots = static_cast<std::int64_t>(highest_sum(steps[""]));
  Resources most;
  for (const auto& [name, own] : steps) {
    if (!name.empty()) most.set(name, highest_sum(own));
  }
  return text::format_count(slots, "slot") +
         (most.empty() ? "" : " with " + text::printable(to_string(most)));
}

}  // namespace fairfeed::queue
