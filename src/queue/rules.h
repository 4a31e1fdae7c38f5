// A policy as a queue applies it: which stream a job joins, and which labels its submitter may set.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "policy/classifier.h"
#include "policy/spec.h"
#include "queue/terms.h"
#include "store/record.h"
#include "store/settings.h"

namespace fairfeed::queue {

/// What divides a shared queue's jobs into streams, besides its policy.
struct Divisions {
  bool operator==(const Divisions&) const = default;

  bool by_length = false;     ///< A job's needs include how long it runs, if that is known.
  job::Labels paused_labels;  ///< A job that has one of these needs `has_a_paused_label`.
};

class Rules {
 public:
  /// Parses a policy, or throws text::InputError. `owner` is the account that the queue belongs to.
  Rules(const std::string& name, std::string text, std::string owner, Divisions divisions = {});
  /// Makes the rules of a run, whose one worker has the resources `has`.
  Rules(policy::Spec spec, Resources has) : spec_(std::move(spec)), run_has_(std::move(has)) {}
  Rules(const Rules&) = delete;
  Rules& operator=(const Rules&) = delete;

  [[nodiscard]] const std::string& text() const { return text_; }
  [[nodiscard]] const Divisions& divisions() const { return divisions_; }
  [[nodiscard]] bool is_by_length() const { return divisions_.by_length; }
  [[nodiscard]] const policy::Spec& spec() const { return spec_; }

  /// Returns a signature of how jobs are grouped into streams. Rules with equal signatures group them alike.
  [[nodiscard]] std::string grouping() const;

  /// Returns the job's stream keys, cost and needs. Throws std::invalid_argument if it cannot be placed.
  [[nodiscard]] store::Placement place(const job::Spec& job) const;
  [[nodiscard]] std::optional<store::Placement> try_to_place(const job::Spec& job) const;

  /// Throws a Refusal if the job could jump ahead of other users' jobs or evade a limit: if it sets a label
  /// that the policy reads before dividing by user, or asks for less than the policy's default demand. Names
  /// in `open` are exempt.
  void guard(const job::Spec& job, const std::set<std::string>& open) const;
  [[nodiscard]] bool allows_priority(std::int64_t priority, const std::set<std::string>& open) const;
  void guard_priority(std::int64_t priority, const std::set<std::string>& open) const;

  /// Returns the priority for a command that runs when a job of this priority ends. It goes ahead of its
  /// user's other jobs, unless that would pass other users' too.
  [[nodiscard]] std::int64_t priority_of_a_hook(std::int64_t priority) const {
    return has_common_line_ || guarded_.contains("priority") ? priority : limits::max_priority;
  }

  /// Returns how long the policy lets the job run. It is zero for no limit, or if the job cannot be placed.
  [[nodiscard]] Duration max_runtime_of(const job::Spec& job) const;
  [[nodiscard]] bool may_borrow(const std::vector<std::string>& keys) const {
    return layout_.may_borrow(keys);
  }

  /// Returns whether any node has a child for each user, to which that user's cap and rate can apply.
  [[nodiscard]] bool divides_by_user() const;
  [[nodiscard]] std::vector<policy::Step> route_of(const std::vector<std::string>& keys) const;

  /// Returns the user's share in the policy itself, or nothing if the policy gives users no shares.
  [[nodiscard]] std::optional<double> share_of(const std::string& user) const;
  /// Returns whether the policy gives this user a share by name.
  [[nodiscard]] bool names_share_of(const std::string& user) const;

  /// Returns the policy, with the shares that admins have set in place of its own.
  [[nodiscard]] policy::Spec with_shares(const std::map<std::string, store::Member>& members) const;

 private:
  std::string text_;
  std::string owner_;
  policy::Spec spec_;
  policy::Classifier classifier_{spec_};
  policy::KeyLayout layout_{spec_};
  std::optional<Resources> run_has_;
  std::set<std::string> guarded_;
  Divisions divisions_;
  bool has_common_line_ = false;
  bool has_max_runtime_ = false;
};

/// Returns the value that a policy sees for one of the job's labels, or empty text if it has no such label.
std::string label_of(const job::Spec& job, std::string_view name);
policy::JobLabels labels_of(const job::Spec& job);

/// Returns the job's label `estimate`, which a policy may not read, or zero if it has no valid one.
Duration stated_estimate(const job::Spec& job);

}  // namespace fairfeed::queue
