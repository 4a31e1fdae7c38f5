// The jobs of one submit request, which are stored all together or not at all.
#pragma once

#include <unordered_set>
#include <variant>

#include "queue/admission.h"

namespace fairfeed::queue {

/// A large request is spread over several turns, so that it does not delay other callers. Its jobs are
/// checked a slice per turn, and then stored in one turn. If they have too many dependencies for that, they
/// are stored in slices too, hidden in an internal upload until the last is in.
///
/// Each call may throw a Refusal, whose index says which job is at fault.
class Submission {
 public:
  /// If `upload` is given, the jobs are staged in that upload, which must be the caller's.
  Submission(store::Store& store, Configuration& configuration, Caller caller,
             std::optional<std::int64_t> upload, Now now)
      : store_(store),
        configuration_(configuration),
        caller_(std::move(caller)),
        upload_(upload),
        asked_(now) {}

  /// Gives each of the commands this environment. Call it first.
  void set_environment(const job::Environment& environment);

  /// Checks the next slice of the `count` jobs, which `read` returns by index. Returns true once all are
  /// checked and this turn has time left to store them.
  bool check_some(std::size_t count, const std::function<job::Spec(std::size_t)>& read);
  /// Stores the next slice of the jobs, and returns whether all are now stored.
  bool store_some();

  /// Checks that the caller may submit the job, and returns it as it would be stored. It stores nothing.
  [[nodiscard]] store::JobRecord rehearse(const job::Spec& spec);

  /// Returns whether a refused `store_some` is worth retrying soon, because an abandoned upload that fills
  /// the user's quota is being discarded. Roll back the writes of the refused call first.
  bool waits_for_room(const Refusal& refusal, Now now);
  /// Discards the jobs that earlier turns have stored, and returns whether there were any.
  bool abandon();

  /// Returns the id of each job. A job whose key or unique key was already in use has the id of the earlier
  /// job.
  [[nodiscard]] std::vector<JobId> ids() const { return {ids_.begin(), ids_.end() - std::ssize(hooks_)}; }
  /// Returns whether the queue, or the user of any of the jobs, is paused.
  [[nodiscard]] bool is_paused() const;
  [[nodiscard]] std::size_t added() const { return added_; }
  /// Returns whether the jobs are in an internal upload, and so become visible only in later turns.
  [[nodiscard]] bool is_admitted_later() const { return own_upload_.has_value(); }

 private:
  using Key = std::pair<std::string, std::string>;  // a user and a key
  using Origin = std::variant<JobId, std::size_t>;  // a stored job, or an index of Plan::fresh

  // Maps each job of the request to a job that is already stored, or to a new one.
  struct Plan {
    std::map<Key, store::Keyed> stored;
    std::map<store::LiveKey, Origin> unique;
    std::map<Key, Origin> fresh_keys;
    std::vector<Origin> origins;
    std::vector<std::size_t> fresh;  // indexes in the request
    std::vector<std::optional<store::Placement>> placements;
  };

  [[nodiscard]] std::optional<std::int64_t> upload() const { return upload_ ? upload_ : own_upload_; }
  void check(job::Spec& job) const;
  [[nodiscard]] job::Spec hook_at(std::size_t index) const;
  void resolve_references(const Plan& plan, std::span<store::JobRecord> fresh) const;
  void add_barriers(const Plan& plan, std::span<store::JobRecord> fresh);
  template <class Act>
  void for_job(std::size_t index, Act act) const;
  std::map<Key, store::Keyed> stored_with_same_keys(std::span<const store::JobRecord> jobs);
  [[nodiscard]] std::map<store::LiveKey, Origin> holders_of_unique_keys(
      std::span<const store::JobRecord> jobs) const;
  void add_to(Plan& plan, std::size_t index, Admission& admission);
  static bool is_a_repeat(Plan& plan, const store::JobRecord& job);

  store::Store& store_;
  Configuration& configuration_;
  Caller caller_;
  std::optional<std::int64_t> upload_;
  std::optional<std::int64_t> own_upload_;
  Now asked_;
  std::vector<store::JobRecord> jobs_;    // the jobs checked so far
  std::vector<JobId> ids_;                // the ids of the jobs stored so far
  std::size_t count_ = 0;                 // the jobs in the request; the hooks follow them in `jobs_`
  std::vector<std::size_t> hooks_;        // the index of each job that has an `on_end`
  std::set<std::size_t> unique_repeats_;  // the jobs that add nothing by their unique key, not even a hook
  std::string environment_;
  std::int64_t environment_id_ = 0;
  std::size_t added_ = 0;
  std::set<Key> keys_;
  std::map<std::string, std::int64_t> jobs_of_user_;  // each key counts once
  std::size_t dependencies_ = 0;
  std::unordered_set<JobId> looked_up_;
  std::set<JobId> unseen_;  // dependencies that do not exist, or that the caller may not see
};

/// Returns the state of an upload of the caller's. Throws a Refusal if there is none, or it was discarded.
store::UploadState state_of_upload(const store::Uploads& uploads, const Caller& caller, std::int64_t upload);

}  // namespace fairfeed::queue
