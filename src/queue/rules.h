// A policy as a queue applies it: where a job goes, and what its submitter may say of it.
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

class Rules {
 public:
  /// Throws text::InputError. `owner` is the account that the queue belongs to.
  Rules(const std::string& name, std::string text, std::string owner);
  /// These are for a run, whose one worker has `has`.
  Rules(policy::Spec spec, Resources has) : spec_(std::move(spec)), run_has_(std::move(has)) {}
  Rules(const Rules&) = delete;
  Rules& operator=(const Rules&) = delete;

  [[nodiscard]] const std::string& text() const { return text_; }
  [[nodiscard]] const policy::Spec& spec() const { return spec_; }

  /// Differs whenever some job's stream might.
  [[nodiscard]] std::string grouping() const;

  /// Throws std::invalid_argument, which says why the job has no place.
  [[nodiscard]] store::Placement place(const job::Spec& job) const;
  [[nodiscard]] std::optional<store::Placement> try_to_place(const job::Spec& job) const;

  /// Refuses what would move a job ahead of other users', or past a limit: a label that the policy reads
  /// before it has got to the user, unless that is `open`; or a demand below the policy's own.
  void guard(const job::Spec& job, const std::set<std::string>& open) const;
  void guard_priority(std::int64_t priority, const std::set<std::string>& open) const;

  /// The nodes above a stream that give its user a share.
  [[nodiscard]] std::vector<Path> shares_of(const std::vector<std::string>& keys) const;
  [[nodiscard]] std::vector<policy::Step> route_of(const std::vector<std::string>& keys) const;

  /// The user's share as the policy has it; empty if it gives users none.
  [[nodiscard]] std::optional<double> share_of(const std::string& user) const;

  /// With these shares in place of the policy's own.
  [[nodiscard]] policy::Spec with_shares(const std::map<std::string, store::Member>& members) const;

 private:
  std::string text_;
  std::string owner_;
  policy::Spec spec_;
  policy::Classifier classifier_{spec_};
  policy::KeyLayout layout_{spec_};
  std::optional<Resources> run_has_;
  std::set<std::string> guarded_;
  bool has_common_line_ = false;
};

/// As a policy reads it; empty if the job has none.
std::string label_of(const job::Spec& job, std::string_view name);
policy::JobLabels labels_of(const job::Spec& job);

}  // namespace fairfeed::queue
