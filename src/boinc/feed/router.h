// Maps a BOINC job to its stream and its position there, given the policy and the stock feeder's flags.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "boinc/classes/occupant.h"
#include "boinc/database/results.h"
#include "boinc/database/tables.h"
#include "boinc/log.h"
#include "core/subject.h"
#include "fairfeed/policy.h"
#include "policy/classifier.h"
#include "policy/spec.h"

namespace fairfeed::boinc {

struct Modulus {
  [[nodiscard]] bool takes(Id id) const { return id % divisor == remainder; }

  Id divisor = 1;
  Id remainder = 0;
};

enum class JobOrder : std::uint8_t { priority, priority_ascending, random_column, shuffled };

/// Which jobs are fed, and in what order within a stream.
struct Selection {
  std::set<Id> users;  ///< empty for all
  std::set<Id> apps;   ///< likewise
  Modulus results;
  Modulus workunits;
  bool only_weighted_apps = false;
  JobOrder order = JobOrder::priority;
};

/// Returns the policy adjusted for BOINC. Throws text::InputError if it uses something that BOINC jobs lack.
policy::Spec adapt_policy(policy::Spec spec, const std::string& name);

/// Builds a tree in which each class has its own copy of the policy, so that users share each class's hosts
/// apart from the others'. A job's last key is its class.
Policy<core::Subject> build_for_classes(const policy::Spec& spec);

/// Returns where a class has the policy's node `path` in that tree.
Path in_class(ClassId id, Path path = {});

class Router {
 public:
  /// `spec` must come from adapt_policy, and must outlive the Router.
  Router(const policy::Spec& spec, Selection selection, Log& log);

  /// Replaces the list of apps. Returns true if jobs may now be classified differently.
  bool set_apps(Apps apps);
  [[nodiscard]] const Apps& apps() const { return apps_; }
  [[nodiscard]] const policy::Spec& spec() const { return spec_; }
  [[nodiscard]] bool leaves_out(Id user) const {
    return !selection_.users.empty() && !selection_.users.contains(user);
  }

  /// Returns the job's keys and cost, valid until the next call, or null if the job is not to be fed.
  const policy::Classified* classify(const Job& job);

  [[nodiscard]] std::int64_t rank_of(std::int32_t priority) const;
  [[nodiscard]] std::int64_t sort_of(const Job& job) const;
  [[nodiscard]] Route route_of(const std::vector<std::string>& keys) const {
    return policy::route_of(spec_, layout_, keys);
  }

 private:
  [[nodiscard]] bool is_selected(const Job& job) const;
  [[nodiscard]] std::string label(const Job& job, std::string_view name) const;
  void skip(const Job& job, const std::string& cause);

  const policy::Spec& spec_;
  Selection selection_;
  Log& log_;
  policy::Classifier classifier_;
  policy::KeyLayout layout_;
  bool reads_flops_;
  std::uint64_t seed_;
  Apps apps_;
  std::set<Id> weightless_;
  std::set<std::string> told_;

  // The last classification is cached, because consecutive jobs nearly always have the same labels.
  std::optional<std::tuple<Id, Id, Id, std::int32_t, double>> last_labels_;
  std::optional<policy::Classified> last_;
  bool last_is_sorted_ = false;  // the last job's leaf has the order ordered_by
};

}  // namespace fairfeed::boinc
