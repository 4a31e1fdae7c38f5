// The jobs of one submit, which are stored all together or not at all.
#pragma once

#include <unordered_set>
#include <variant>

#include "queue/admission.h"

namespace fairfeed::queue {

/// A large submit takes several turns, so that it keeps nobody waiting. Its jobs are first checked, a slice
/// in each turn, and then stored in one. If they come after so many others that admitting them would take
/// long, they are stored in slices too, in an upload of their own.
///
/// Each call may throw a Refusal, whose index says which job is at fault.
class Submission {
 public:
  /// With `upload`, the jobs are staged in that upload of the caller's.
  Submission(store::Store& store, Configuration& configuration, Caller caller,
             std::optional<std::int64_t> upload, Now now)
      : store_(store),
        configuration_(configuration),
        caller_(std::move(caller)),
        upload_(upload),
        asked_(now) {}

  /// Checks one slice more of the `count` jobs, which `read` returns by index. Returns whether all are
  /// checked and this turn has time left to store them.
  bool check_some(std::size_t count, const std::function<job::Spec(std::size_t)>& read);
  /// Returns whether all are stored.
  bool store_some();

  /// Call this after the writes of a refused `store_some` have been rolled back. Returns whether to try again
  /// soon, because an abandoned upload is making way.
  bool waits_for_room(const Refusal& refusal, Now now);
  /// Discards what earlier turns have stored, and returns whether there was any.
  bool abandon();

  /// The id of each job. A job whose key was known has the id of the earlier one.
  [[nodiscard]] const std::vector<JobId>& ids() const { return ids_; }
  [[nodiscard]] std::size_t added() const { return added_; }
  /// Whether the jobs are in an upload of their own, and so become visible only in later turns.
  [[nodiscard]] bool is_admitted_later() const { return own_upload_.has_value(); }

 private:
  using Key = std::pair<std::string, std::string>;  // a user and a key

  // This says which job of the request is which in the queue.
  struct Plan {
    std::map<Key, store::Keyed> stored;
    std::map<Key, std::size_t> fresh_keys;
    std::vector<std::variant<JobId, std::size_t>> origins;  // a stored job, or an index of `fresh`
    std::vector<std::size_t> fresh;                         // indexes in the request
    std::vector<std::optional<store::Placement>> placements;
  };

  [[nodiscard]] std::optional<std::int64_t> upload() const { return upload_ ? upload_ : own_upload_; }
  void check(job::Spec& job) const;
  std::map<Key, store::Keyed> stored_with_same_keys(std::span<const store::JobRecord> jobs);
  void add_to(Plan& plan, std::size_t index, Admission& admission) const;
  static bool is_a_repeat(Plan& plan, const store::JobRecord& job);

  store::Store& store_;
  Configuration& configuration_;
  Caller caller_;
  std::optional<std::int64_t> upload_;
  std::optional<std::int64_t> own_upload_;
  Now asked_;
  std::vector<store::JobRecord> jobs_;  // those that have been checked
  std::vector<JobId> ids_;              // of those that have been stored
  std::size_t added_ = 0;
  std::set<Key> keys_;
  std::map<std::string, std::int64_t> jobs_of_user_;  // each key counts once
  std::size_t dependencies_ = 0;
  std::unordered_set<JobId> looked_up_;
  std::set<JobId> unseen_;  // awaited, and not the caller's to see
};

/// Returns the state of an upload of the caller's. Throws a Refusal if there is none, or it was discarded.
store::UploadState state_of_upload(const store::Uploads& uploads, const Caller& caller, std::int64_t upload);

}  // namespace fairfeed::queue
