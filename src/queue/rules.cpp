#include "queue/rules.h"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "core/amount.h"
#include "core/machines.h"
#include "job/handler.h"
#include "policy/label_of.h"
#include "policy/read.h"
#include "queue/capacity.h"
#include "text/display.h"

namespace fairfeed::queue {
namespace {

text::DecimalMark mark_of(const job::Spec& job) {
  return job.decimal_comma ? text::DecimalMark::comma : text::DecimalMark::point;
}

// A value that is not a number passes here. `place` refuses it later, with a message that names the label.
bool is_below(const std::string& value, text::DecimalMark mark, double amount) try {
  return text::parse_size(value, mark) < amount;
} catch (const std::invalid_argument&) {
  return false;
}

Resources need_in_columns(const job::Spec& job, const Resources& has) {
  Resources need;
  for (const auto& [name, most] : has) {
    const std::string value = label_of(job, name);
    if (value.empty()) continue;
    try {
      const double amount = text::parse_size(value, mark_of(job));
      if (amount < 0) throw std::invalid_argument("is below zero");
      if (is_device(name) && amount > 1 && amount != std::floor(amount))
        throw std::invalid_argument("is not a whole number of devices, or a fraction of one");
      if (amount > most)
        throw std::invalid_argument(fmt::format(
            "is more than the {} that --has gives, so this job could never run", core::shown(most)));
      if (core::to_amount(amount) > 0) need.set(name, core::from_amount(core::to_amount(amount)));
    } catch (const std::invalid_argument& error) {
      throw std::invalid_argument(
          fmt::format("{} {} {}", text::printable(name), text::quote(value), error.what()));
    }
  }
  return need;
}

// Returns how long a worker must stay for the job, or zero if nothing is known of that.
Duration length_of(const job::Spec& job) {
  Duration length = stated_estimate(job);
  if (length == Duration::zero()) length = job.timeout;
  if (job.outlasted > Duration::zero())
    length = std::max<Duration>(length, job.outlasted + std::chrono::seconds{1});
  return job.timeout > Duration::zero() ? std::min(length, job.timeout) : length;
}

}  // namespace

std::string label_of(const job::Spec& job, std::string_view name) {
  if (job.need.contains(name) && !policy::own_label(job, job.own_id(), name))
    return fmt::format("{:.4f}", job.need[name]);  // three decimals could pass for a thousands group
  return policy::label_of(job, job.own_id(), name);
}

policy::JobLabels labels_of(const job::Spec& job) {
  return {[&job](std::string_view name) { return label_of(job, name); }, mark_of(job), job.preemptible,
          job.stops};
}

Duration stated_estimate(const job::Spec& job) try {
  const policy::JobLabels labels = labels_of(job);
  const std::string value = labels.value_of("estimate");
  return value.empty() ? Duration{} : policy::duration_in("estimate", value, labels.mark);
} catch (const std::invalid_argument&) {
  return {};
}

Rules::Rules(const std::string& name, std::string text, std::string owner, Divisions divisions)
    : text_(std::move(text)),
      owner_(std::move(owner)),
      spec_(policy::read_policy(name, text_)),
      divisions_(std::move(divisions)) {
  std::set<std::string> seen;
  for (std::vector<std::string> ahead{spec_.root}; !ahead.empty();) {
    const std::string at = std::move(ahead.back());
    ahead.pop_back();
    if (!seen.insert(at).second) continue;
    const policy::NodeSpec& node = spec_.node(at);
    for (const std::string& label : {node.by, node.label_of_cost()}) {
      const auto derived = spec_.labels.find(label);
      if (!label.empty()) guarded_.insert(derived == spec_.labels.end() ? label : derived->second.from);
    }
    has_common_line_ = has_common_line_ || node.is_leaf();
    if (node.is_leaf() || (node.by == "user" && !spec_.labels.contains("user"))) continue;
    ahead.push_back(node.each);
    for (const auto& [key, child] : node.children) ahead.push_back(child);
  }
  guarded_.erase("user");
  for (const auto& [key, node] : spec_.nodes)
    has_max_runtime_ = has_max_runtime_ || node.max_runtime > Duration::zero();
}

// A run refuses a job that can never fit, so its signature also includes the sizes of the limits.
std::string Rules::grouping() const {
  if (run_has_) return fmt::format("run with {}\n{}", to_string(*run_has_), classifier_.signature());
  std::string text = is_by_length() ? "shared by handler and length" : "shared by handler";
  for (const auto& [name, value] : divisions_.paused_labels)
    text += fmt::format(" {}:{}={}:{}", name.size(), name, value.size(), value);
  return text + '\n' + classifier_.signature(false);
}

store::Placement Rules::place(const job::Spec& job) const {
  auto [keys, sort, cost, outlook, max_runtime] = classifier_.classify(labels_of(job));
  store::Placement placed{std::move(keys), sort, cost, outlook,
                          run_has_ ? need_in_columns(job, *run_has_) : job.need};
  if (run_has_) return placed;
  std::string_view kind = job.trusted || job.account.value_or(owner_) == owner_ ? runs_commands : runs_guests;
  if (job.is_payload) kind = takes_payloads;
  placed.need.set(kind, 1);
  core::set_handler(placed.need, job::handler_of(job));
  if (std::ranges::find_first_of(job.labels, divisions_.paused_labels) != job.labels.end())
    placed.need.set(has_a_paused_label, 1);
  if (const Duration length = is_by_length() ? length_of(job) : Duration{}; length > Duration::zero())
    placed.need.set(core::time_needed, length_in_steps(length));
  return placed;
}

std::optional<store::Placement> Rules::try_to_place(const job::Spec& job) const {
  try {
    return place(job);
  } catch (const std::invalid_argument&) {
    return std::nullopt;
  }
}

Duration Rules::max_runtime_of(const job::Spec& job) const try {
  return has_max_runtime_ ? classifier_.classify(labels_of(job)).max_runtime : Duration{};
} catch (const std::invalid_argument&) {
  return {};
}

void Rules::guard(const job::Spec& job, const std::set<std::string>& open) const {
  guard_priority(job.priority, open);
  for (const std::string& label : guarded_) {
    const std::string value = label_of(job, label);
    const bool is_default = value.empty() || (value == "0" && (label == "priority" || label == "retries"));
    if (is_default || open.contains(label)) continue;
    throw Refusal(
        Fault::forbidden,
        fmt::format(
            "the policy goes by {} in sharing among users, so you may not choose it; leave it out, or ask an "
            "admin to give it to you with `fairfeed share --label`, or to serve with --open-label",
            text::quote(label)));
  }
  for (const auto& [resource, usual] : spec_.demand) {
    const std::string value = label_of(job, resource);
    if (!value.empty() && !open.contains(resource) && is_below(value, mark_of(job), usual)) {
      throw Refusal(Fault::forbidden,
                    fmt::format("the policy counts at least {} {} for a job, so you may not say less",
                                core::shown(usual), text::printable(resource)));
    }
  }
}

bool Rules::allows_priority(std::int64_t priority, const std::set<std::string>& open) const {
  return open.contains("priority") ||
         !(guarded_.contains("priority") ? priority != 0 : has_common_line_ && priority > 0);
}

void Rules::guard_priority(std::int64_t priority, const std::set<std::string>& open) const {
  if (allows_priority(priority, open)) return;
  throw Refusal(Fault::forbidden,
                "under this policy a priority passes other users' jobs, so only an admin may raise one");
}

std::vector<policy::Step> Rules::route_of(const std::vector<std::string>& keys) const {
  return policy::route_of(spec_, layout_, keys);
}

bool Rules::divides_by_user() const {
  return std::ranges::any_of(
      spec_.nodes, [](const auto& node) { return !node.second.is_leaf() && node.second.by == "user"; });
}

std::optional<double> Rules::share_of(const std::string& user) const {
  for (const auto& [name, node] : spec_.nodes) {
    if (node.gives_users_shares()) return node.share_of(user);
  }
  return std::nullopt;
}

bool Rules::names_share_of(const std::string& user) const {
  return std::ranges::any_of(spec_.nodes, [&](const auto& node) {
    return node.second.gives_users_shares() && node.second.sharing.shares.contains(user);
  });
}

policy::Spec Rules::with_shares(const std::map<std::string, store::Member>& members) const {
  policy::Spec spec = spec_;
  for (const auto& [user, member] : members) {
    if (member.share) spec.set_share(user, *member.share);
  }
  return spec;
}

}  // namespace fairfeed::queue
