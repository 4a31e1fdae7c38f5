// Turns what a new job says of batches into the barriers that it comes after.
#pragma once

#include <map>
#include <tuple>

#include "store/store.h"

namespace fairfeed::queue {

/// A job comes after the jobs of a batch that were stored before it. If it is in that batch itself, the jobs
/// of its own submit are left out, or each would wait for the one before.
class BarrierAdder {
 public:
  /// `first` is the first job of the submit.
  BarrierAdder(store::Store& store, std::string submitter, std::optional<std::int64_t> upload,
               job::JobId first)
      : store_(store), submitter_(std::move(submitter)), upload_(upload), first_(first) {}

  /// Call this for the jobs in order. It may throw a Refusal.
  void add_to(store::JobRecord& job);
  /// Throws the Refusal that `add_to` would for a batch that does not exist. It writes nothing.
  void check_batches_of(const job::Spec& job) const;

 private:
  using Kind = store::Barrier::Kind;

  job::JobId awaiting(const job::Spec& job, Kind kind, const std::string& batch);
  job::JobId limiting(const job::Spec& job);
  job::JobId find(store::Barrier like, bool is_own);

  store::Store& store_;
  std::string submitter_;
  std::optional<std::int64_t> upload_;
  job::JobId first_;
  std::map<std::string_view, job::JobId> latest_;  // each batch's latest job so far
  std::map<std::tuple<Kind, std::string, std::string, bool, std::int64_t>, job::JobId> known_;
};

}  // namespace fairfeed::queue
