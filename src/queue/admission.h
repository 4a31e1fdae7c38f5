// What a new job must pass, whether it comes in a request or through SQL.
#pragma once

#include <map>
#include <string>

#include "queue/caller.h"
#include "queue/configuration.h"
#include "store/store.h"

namespace fairfeed::queue {

/// The user has as many unfinished jobs as they may.
class OverQuota : public Refusal {
 public:
  OverQuota(const std::string& message, std::string whose)
      : Refusal(Fault::too_many, message), user(std::move(whose)) {}

  std::string user;
};

/// For jobs that are stored together. Each call may throw a Refusal.
class Admission {
 public:
  Admission(store::Store& store, Configuration& configuration)
      : store_(store), configuration_(configuration) {}

  /// Checks the job, and that the caller may say what it says, and adds the labels that its user has been
  /// given.
  void permit(job::Spec& job, const Caller& caller) const;

  /// Counts it against its user's limit, and finds its place.
  store::Placement place(const job::Spec& job);

  /// Of the jobs that have been placed since the last call.
  void learn_resources() { configuration_.resource_names().await(std::exchange(needed_, {})); }

 private:
  void guard(const job::Spec& job) const;

  store::Store& store_;
  Configuration& configuration_;
  std::map<std::string, std::int64_t> queued_;
  std::set<std::string> needed_;
};

/// Admits a slice of the jobs that applications have stored. One that is refused fails, with the reason.
void admit_arrivals(store::Store& store, Configuration& configuration);

/// Throws a Refusal if one has the name of a part of a job.
void check_labels(const job::Labels& labels);

/// Throws a Refusal unless its devices are whole, and not too many.
void check_devices(const Resources& resources);

}  // namespace fairfeed::queue
