// The table `live_key`, which has a row for the unique key and for the sequence of each unfinished job.
//
// At most one job *holds* a key, and its row has the place 0. The others' places are their ids. The holder of
// a unique key is the one job that was admitted with it. The holder of a sequence is the one job that may be
// queued, and stays so through its retries. Any other job of the sequence that becomes ready is *parked*: it
// is held until the jobs ahead of it have ended. Nothing is kept in memory, so there may be millions of keys.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "store/claims.h"
#include "store/record.h"
#include "store/transaction.h"

namespace fairfeed::store {

/// A parked job is held until this time, which never comes.
inline constexpr WallTime parked_until{core::Duration{std::int64_t{1} << 62U}};

struct LiveKey {
  static LiveKey unique_of(const job::Spec& job) { return {job.user, job.unique_key, job.submitter}; }
  static LiveKey sequence_of(const job::Spec& job) { return {job.user, job.sequence, ""}; }
  auto operator<=>(const LiveKey&) const = default;  // NOLINT(modernize-use-nullptr): a false alarm

  std::string user;
  std::string name;
  std::string submitter;  ///< This is empty for a sequence, which all the user's submitters share.
};

struct FirstWithKey {
  JobId job{};
  bool holds = false;
};

/// Returns, for each of the keys that is in use, its holder or else its oldest job.
std::map<LiveKey, FirstWithKey> first_with_keys(Transaction& transaction, const std::set<LiveKey>& keys);

class LiveKeys final : Transaction::Participant {
 public:
  explicit LiveKeys(Transaction& transaction) : Participant(transaction) {}

  /// Adds the rows of jobs that are new, or are being retried.
  void add(std::span<const JobRecord> jobs);
  /// Call this for jobs that may have been stored through SQL, which adds their rows itself.
  void note(std::span<const JobRecord> jobs);
  /// Removes the rows of jobs that have ended. Returns whether that may have ended another job's parking.
  bool remove(JobIds jobs);

  struct Rivals {
    std::map<JobId, JobId> losers;  ///< Each of the given jobs that must not run, and the one that does.
    std::map<JobId, JobId>
        replaced;  ///< Each earlier holder that a debounced job took over from, and that job.
  };
  /// Gives each unique key of these jobs, which are being admitted, its holder.
  Rivals claim_unique_keys(std::span<const JobRecord> jobs, Claims& running);
  /// Returns those of these jobs whose unique key a debounced job took over while they ran.
  std::set<JobId> replaced_among(std::span<const JobRecord> jobs);

  /// Lets each of these jobs hold its sequence if its turn has come. Returns those that must be parked.
  std::set<JobId> take_turns(std::span<const JobRecord* const> jobs);

 private:
  void forget() noexcept override { has_any_.reset(); }

  std::optional<bool> has_any_;
};

}  // namespace fairfeed::store
