#include "store/claims.h"

#include <algorithm>
#include <cassert>

#include "store/record.h"

namespace fairfeed::store {
namespace {

// The numbers are stored in queues, so they never change.
enum class ClaimEntry : std::uint8_t { added = 0, removed = 1, cancelled = 2 };

void begin_entry(std::string& bytes, ClaimEntry kind, JobId job) {
  pack(bytes, static_cast<std::int64_t>(kind));
  pack(bytes, static_cast<std::int64_t>(job));
}

}  // namespace

const Claim* Claims::find(JobId job) {
  read();
  const auto found = claims_.find(job);
  return found == claims_.end() ? nullptr : &found->second;
}

std::vector<Claim> Claims::all() {
  read();
  std::vector<Claim> sorted;
  sorted.reserve(claims_.size());
  for (const auto& [job, claim] : claims_) sorted.push_back(claim);
  std::ranges::sort(sorted, {}, &Claim::job);
  return sorted;
}

void Claims::add(Claim claim) {
  assert(!transaction().has_savepoint());
  read();
  note_added(claim);
  const auto [entry, fresh] = claims_.try_emplace(claim.job);
  if (!fresh) throw meddled_with();
  entry->second = std::move(claim);
}

void Claims::remove(JobId job, int attempt) {
  assert(!transaction().has_savepoint());
  read();
  const auto gone = claims_.extract(job);
  if (!gone || gone.mapped().tries.attempts != attempt) throw meddled_with();
  if (!gone.mapped().since) transaction().write("DELETE FROM claim WHERE job = $1").post_one(job);
  begin_entry(unsaved_, ClaimEntry::removed, job);
  ++removed_;
}

void Claims::cancel(JobId job) {
  read();
  if (std::exchange(claims_.at(job).cancelled, true)) return;
  transaction().begin();
  cancelled_.push_back(job);
  transaction().on_rollback([this, job] {
    std::erase(cancelled_, job);
    if (const auto claim = claims_.find(job); claim != claims_.end()) claim->second.cancelled = false;
  });
}

// The journal is rewritten once it is long and has more removed claims than live ones.
void Claims::save() {
  if (!is_read_) return;
  for (const JobId job : std::exchange(cancelled_, {})) note_cancelled(job);
  if (unsaved_.empty()) return;
  if (journal_.is_long(0) && removed_ > claims_.size()) {
    journal_.clear();
    unsaved_.clear();
    last_holder_.clear();
    removed_ = 0;
    for (const auto& [job, claim] : claims_) {
      if (claim.since) note_added(claim);
      if (claim.cancelled) note_cancelled(job);
    }
  }
  if (!unsaved_.empty()) journal_.append(unsaved_);
  unsaved_.clear();
}

void Claims::read() {
  if (is_read_) return;
  claims_.clear();
  unsaved_.clear();
  last_holder_.clear();
  removed_ = 0;
  // The table is read last, because the journal may still hold earlier attempts of the same job.
  journal_.replay([&](Unpacker& entry) { replay(entry); });
  transaction()
      .read("SELECT job, attempts, failures, losses FROM claim")
      .with()
      .each([&](const Statement& row) {
        claims_[row.as<JobId>(0)] = {row.as<JobId>(0), tries_in(row, 1)};
      });

  is_read_ = true;
}

void Claims::replay(Unpacker& entry) {
  const auto kind = static_cast<ClaimEntry>(entry.number());
  const JobId job{entry.number()};
  if (kind == ClaimEntry::removed) removed_ += claims_.erase(job);
  if (kind == ClaimEntry::cancelled && claims_.contains(job)) claims_[job].cancelled = true;
  if (kind != ClaimEntry::added) return;
  const auto count = [&] { return static_cast<int>(entry.number()); };
  const feeder::Tries tries{count(), count(), count()};
  const WallTime since{core::Duration{entry.number()}};
  last_holder_.resize(std::min(last_holder_.size(), static_cast<std::size_t>(entry.number())));
  claims_[job] = {job, tries, last_holder_ += entry.text(), since};
}

void Claims::note_added(const Claim& claim) {
  begin_entry(unsaved_, ClaimEntry::added, claim.job);
  for (const int count : {claim.tries.attempts, claim.tries.failures, claim.tries.losses})
    pack(unsaved_, count);
  pack(unsaved_, claim.since.value().time_since_epoch().count());
  const auto same = std::ranges::mismatch(claim.holder, last_holder_).in1 - claim.holder.begin();
  pack(unsaved_, same);
  pack(unsaved_, std::string_view{claim.holder}.substr(static_cast<std::size_t>(same)));
  last_holder_ = claim.holder;
}

void Claims::note_cancelled(JobId job) { begin_entry(unsaved_, ClaimEntry::cancelled, job); }

}  // namespace fairfeed::store
