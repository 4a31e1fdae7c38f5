// What a new job must pass, whether it comes in a request or through SQL.
#pragma once

#include <map>
#include <string>

#include "queue/engine.h"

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
  explicit Admission(Engine& engine) : engine_(engine) {}

  /// Checks the job, and that the caller may say what it says, and adds the labels that its user has been
  /// given.
  void permit(store::JobSpec& job, const Caller& caller) const;

  /// Counts it against its user's limit, and finds its place.
  store::Placed place(const store::JobSpec& job);

  /// Of the jobs that have been placed since the last call.
  void learn_resources() { engine_.resource_names.await(std::exchange(needed_, {})); }

 private:
  void guard(const store::JobSpec& job) const;

  Engine& engine_;
  std::map<std::string, std::int64_t> queued_;
  std::set<std::string> needed_;
};

/// Admits a slice of the jobs that applications have stored. One that is refused fails, with the reason.
void take_in_arrivals(Engine& engine);

/// Throws a Refusal if one has the name of a part of a job.
void check_labels(const store::Labels& labels);

/// Throws a Refusal unless its devices are whole, and not too many.
void check_devices(const Resources& resources);

}  // namespace fairfeed::queue
