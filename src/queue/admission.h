// The checks that a new job must pass, whether it is submitted in a request or inserted through SQL.
#pragma once

#include <map>
#include <string>

#include "queue/caller.h"
#include "queue/configuration.h"
#include "store/store.h"

namespace fairfeed::queue {

/// Thrown when a job would take its user over the limit on unfinished jobs.
class OverQuota : public Refusal {
 public:
  OverQuota(const std::string& message, std::string whose)
      : Refusal(Fault::too_many, message), user(std::move(whose)) {}

  std::string user;
};

/// Checks a group of jobs that will be stored together. Each call may throw a Refusal.
class Admission {
 public:
  Admission(store::Store& store, Configuration& configuration)
      : store_(store), configuration_(configuration) {}

  /// Checks that the job is valid, and that the caller may submit it with this user, labels and priority.
  /// Adds the labels that an admin has given its user.
  void permit(job::Spec& job, const Caller& caller) const;

  /// Checks jobs that a user has just retried, since the policy may be stricter than when they were
  /// submitted.
  void guard_retries(std::span<const store::JobRecord> jobs, const Caller& caller) const;

  /// Counts the job against its user's limit on unfinished jobs, and returns its placement under the policy.
  store::Placement place(const job::Spec& job);

  /// Records the names of the resources needed by the jobs that were placed since the last call.
  void learn_resources() { configuration_.resource_names().await(std::exchange(needed_, {})); }

 private:
  void guard(const job::Spec& job) const;
  void drop_given_labels(job::Spec& job) const;

  store::Store& store_;
  Configuration& configuration_;
  std::map<std::string, std::int64_t> queued_;
  std::set<std::string> needed_;
};

/// Admits the next slice of the jobs that applications have inserted through SQL. A refused job is marked as
/// failed, with the reason.
void admit_arrivals(store::Store& store, Configuration& configuration);

/// Throws a Refusal if a label has the name of one of a job's own fields, such as `user`.
void check_labels(const job::Labels& labels);

enum class Fractions : std::uint8_t { refused, allowed };

/// Throws a Refusal if a number of devices is not whole, or their total is over limits::max_devices. A job
/// may also need a fraction of one device.
void check_devices(const Resources& resources, Fractions fractions = Fractions::refused);

}  // namespace fairfeed::queue
