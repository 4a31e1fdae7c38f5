#include "boinc/feed/array.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <ctime>

namespace fairfeed::boinc {
namespace {

using namespace std::chrono_literals;

constexpr core::Duration first_look = 10ms;
constexpr core::Duration time_to_mark_sent = 3s;
constexpr core::Duration longest_rest = 10min;

}  // namespace

Array::Array(const Segment& segment, const Project& project, Catalog& catalog, Supply& supply,
             Results& results, Log& log)
    : segment_(segment),
      project_(project),
      catalog_(catalog),
      supply_(supply),
      results_(results),
      log_(log),
      occupants_(segment.slot_count()) {}

std::vector<Occupant> Array::scan(core::Time now) {
  now_ = now;
  std::vector<Occupant> taken;
  empty_.clear();
  for (std::size_t slot = occupants_.size(); slot-- > 0;) {
    std::optional<Occupant>& occupant = occupants_[slot];
    std::int32_t state = segment_.state(slot).load();
    if (state == slot_empty) {
      empty_.push_back(slot);
      if (!occupant) continue;
      leaving_.emplace(now + first_look, Leaving{*occupant, now});
      taken.push_back(std::move(*occupant));
      occupant.reset();
    } else if (state == slot_present) {
      if (!occupant && segment_.take_back(slot)) empty_.push_back(slot);
    } else if (!is_alive(state) && segment_.state(slot).compare_exchange_strong(state, slot_present)) {
      log_(Level::normal, "slot {} was held by process {}, which is dead; resetting it", slot, state);
    }
  }
  for (std::optional<Occupant>& occupant : occupants_) {
    if (occupant) occupant->outlasted += taken.size();
  }
  return taken;
}

// A scheduler empties a slot before it marks the job as sent, and may never mark it. For up to 3 seconds the
// job therefore stays claimed, so that it is not fed or charged twice.
void Array::confirm_sent() {
  if (leaving_.empty() || leaving_.begin()->first + first_look > now_) return;
  std::vector<Id> ids;
  for (auto due = leaving_.begin(); due != leaving_.end() && due->first <= now_; ++due)
    ids.push_back(due->second.occupant.job.id);
  const std::map<Id, Fate> fates = results_.fates(ids);

  std::set<Id> sent_workunits;
  while (!leaving_.empty() && leaving_.begin()->first <= now_) {
    auto due = leaving_.extract(leaving_.begin());
    const auto& [occupant, left] = due.mapped();
    const Fate fate = fates.at(occupant.job.id);
    if (fate == Fate::unsent && now_ - left < time_to_mark_sent) {
      due.key() = std::min(now_ + (now_ - left), left + time_to_mark_sent);
      leaving_.insert(std::move(due));
      continue;
    }
    if (fate == Fate::unsent)
      log_(Level::normal, "[RESULT#{}] left its slot but was not sent", occupant.job.id);
    if (fate == Fate::dropped) catalog_.update({occupant.job.id});
    if (fate == Fate::sent) sent_workunits.insert(occupant.job.workunit);
    report(occupant, fate);
  }
  recheck_copies(sent_workunits);
}

// Sending one copy of a workunit may commit the others to that host's class, or to its app version.
void Array::recheck_copies(const std::set<Id>& workunits) {
  std::map<Id, std::size_t> slots;
  for (std::size_t slot = 0; slot < occupants_.size(); ++slot) {
    const std::optional<Occupant>& one = occupants_[slot];
    if (one && one->job.hr_class == 0 && workunits.contains(one->job.workunit)) slots[one->job.id] = slot;
  }
  recheck(slots);
}

void Array::audit() {
  std::map<Id, std::size_t> slots;
  for (std::size_t count = std::min(occupants_.size(), most_in_a_turn); count > 0; --count) {
    const std::size_t slot = next_audit_++ % occupants_.size();
    const std::optional<Occupant>& occupant = occupants_[slot];
    if (occupant && now_ - occupant->since >= 500ms) slots[occupant->job.id] = slot;
  }
  recheck(slots);
}

void Array::recheck(const std::map<Id, std::size_t>& slots) {
  std::vector<Id> ids;
  ids.reserve(slots.size());
  for (const auto& [id, slot] : slots) ids.push_back(id);
  const std::vector<Job> jobs = results_.look_up(ids);
  supply_.absorb(jobs);

  for (const Job& job : jobs) {
    const std::size_t slot = slots.at(job.id);
    if (const std::optional<feeder::Row> row = catalog_.find(job.id)) {
      Occupant& occupant = occupants_[slot].value();
      occupant.group = catalog_.about(row->stream).value().group;
      if (occupant.job.priority == job.priority && occupant.job.hr_class == job.hr_class) continue;
      occupant.job = job;
      occupant.shown_priority = job.priority;
      describe(slot, occupant);
    } else if (const std::optional<Occupant> gone = take_back(slot)) {
      log_(Level::normal, "removing result [RESULT#{}] from slot {}, as it is no longer to be sent", job.id,
           slot);
      report(*gone, job.fate);
    }
  }
}

// A purged job is held back for a while, or it would be its user's next job again. Its workunit is released
// from its homogeneous redundancy class, in case it is stuck because hosts of that class are rare.
void Array::purge_older_than(core::Duration age) {
  for (std::size_t slot = 0; slot < occupants_.size(); ++slot) {
    const std::optional<Occupant>& occupant = occupants_[slot];
    const std::optional<Occupant> stale =
        occupant && now_ - occupant->since > age ? take_back(slot) : std::nullopt;
    if (!stale) continue;
    log_(Level::normal, "removing result [RESULT#{}] from slot {}, as it is stale", stale->job.id, slot);
    supply_.rest(stale->job.id, now_ + std::min(10 * age, std::max(age, longest_rest)));
    report(*stale, Fate::unsent);
    if (stale->job.hr_class != 0) results_.uncommit(stale->job.workunit);
  }
}

bool Array::withdraw(std::size_t slot) {
  const std::optional<Occupant> occupant = take_back(slot);
  if (!occupant) return false;
  log_(Level::normal, "removing result [RESULT#{}] from slot {}, to make way", occupant->job.id, slot);
  report(*occupant, Fate::unsent);
  return true;
}

void Array::withdraw_misplaced() {
  for (std::size_t slot = 0; slot < occupants_.size(); ++slot) {
    const std::optional<Occupant>& one = occupants_[slot];
    if (one && (one->host_class != one->group->host_class() || catalog_.paused().contains(one->job.user)))
      withdraw(slot);
  }
}

std::size_t Array::room() const { return std::min(empty_.size() + offered_.size(), most_in_a_turn); }

void Array::hand_over(std::span<job::Launch> launches) {
  // Schedulers break ties by position, so a run of like jobs in neighbouring slots would bias the evidence.
  if (!launches.empty() && empty_.size() < occupants_.size()) std::ranges::shuffle(empty_, random_);
  std::ranges::reverse(offered_);
  for (const job::Launch& launch : launches) {
    const std::optional<Fetched> work = supply_.fetched(id_of(launch.job));
    if (const std::optional<std::size_t> slot = work ? free_slot() : std::nullopt; work && slot) {
      fill(*slot, *work, launch.attempt);
    } else {
      outcomes_.push_back({launch.job, launch.attempt, job::Ending::withdrawn});
    }
  }
  std::ranges::reverse(offered_);
  if (!launches.empty()) probes_.clear();
  if (project_.job_size_matching && !launches.empty()) rank_sizes();
}

std::optional<Occupant> Array::take_back(std::size_t slot) {
  if (!occupants_[slot] || !segment_.take_back(slot)) return std::nullopt;
  empty_.push_back(slot);
  return std::exchange(occupants_[slot], std::nullopt);
}

std::optional<std::size_t> Array::free_slot() {
  for (; empty_.empty() && !offered_.empty(); offered_.pop_back()) withdraw(offered_.back());
  if (empty_.empty()) return std::nullopt;
  const std::size_t slot = empty_.back();
  empty_.pop_back();
  return slot;
}

void Array::fill(std::size_t slot, const Fetched& work, int attempt) {
  if (!binding_ || bound_columns_ != work.columns) {
    binding_.emplace(segment_.layout(), "WORKUNIT", work.columns);
    bound_columns_ = work.columns;
  }
  const Record record = segment_.slot(slot);
  binding_->fill(record.child("workunit"), work.row);
  record["resultid"].set(work.job.id);
  record["res_server_state"].set(state_unsent);
  record["res_report_deadline"].set_real(work.row.real("res_report_deadline"));
  record["time_added_to_shared_memory"].set(std::time(nullptr));
  record["fpops_size"].set_real(0);
  Occupant& occupant = occupants_[slot].emplace(
      Occupant{work.job, attempt, work.stream.route, work.stream.group, class_of(work.stream.id), now_});
  if (const auto probe = probes_.find(work.job.id); probe != probes_.end()) {
    occupant.is_probe = true;
    const std::int64_t lowered =
        occupant.shown_priority - std::max<std::int64_t>(occupant.score() - probe->second, 0);
    occupant.shown_priority = static_cast<std::int32_t>(std::max<std::int64_t>(lowered, INT32_MIN));
  }
  describe(slot, occupant);
  segment_.state(slot).store(slot_present);  // must be last, as schedulers may now take the job
  log_(Level::normal, "adding result [RESULT#{}] in slot {}", work.job.id, slot);
}

// Writes the members that can change while a job is in its slot. A job that is committed to a class of host
// is marked as infeasible, because schedulers prefer such jobs and it should not be kept waiting.
void Array::describe(std::size_t slot, const Occupant& occupant) const {
  const Job& job = occupant.job;
  const Record record = segment_.slot(slot);
  const int reliable_from = project_.reliable_on_priority;
  record["res_priority"].set(occupant.shown_priority);
  record["need_reliable"].set(reliable_from != 0 && job.priority >= reliable_from ? 1 : 0);
  record["infeasible_count"].set(job.hr_class > 0 ? 1 : 0);
}

// Sets each slot's fpops_size to its job's size, in standard deviations from the mean of the array.
void Array::rank_sizes() const {
  double count = 0;
  double mean = 0;
  double squares = 0;
  for (const std::optional<Occupant>& occupant : occupants_) {
    if (!occupant) continue;
    const double step = occupant->job.flops - mean;
    mean += step / ++count;
    squares += step * (occupant->job.flops - mean);
  }
  for (std::size_t slot = 0; slot < occupants_.size(); ++slot) {
    if (const std::optional<Occupant>& occupant = occupants_[slot]) {
      segment_.slot(slot)["fpops_size"].set_real(
          squares > 0 ? (occupant->job.flops - mean) / std::sqrt(squares / count) : 0);
    }
  }
}

void Array::report(const Occupant& occupant, Fate fate) {
  if (fate == Fate::sent) ++sent_[occupant.job.user];
  outcomes_.push_back({job::JobId{occupant.job.id}, occupant.attempt,
                       fate == Fate::sent ? job::Ending::exited : job::Ending::withdrawn});
}

}  // namespace fairfeed::boinc
