#include "queue/member_controls.h"

#include "job/fields.h"
#include "policy/rate.h"

namespace fairfeed::queue {

MemberControls::MemberControls(const Configuration& configuration, feeder::Feeder& feeder)
    : configuration_(configuration), feeder_(feeder) {
  for (const auto& [user, member] : configuration.members()) {
    if (member.max_running > 0 || !member.rate.empty()) applied_.try_emplace(user);
  }
  if (applied_.empty()) return;
  feeder.for_each_backlog([this](const std::vector<std::string>& keys, const core::Node&) { hear_of(keys); });
}

void MemberControls::update(const std::string& user) {
  for (const auto& [path, parent] : applied_[user]) apply(user, path, *parent);
}

void MemberControls::hear_of(const std::vector<std::string>& keys) {
  const auto found = applied_.find(store::user_of_stream(keys));
  if (found == applied_.end()) return;
  for (const auto& [path, parent] : configuration_.rules().route_of(keys)) {
    if (parent->by == "user" && found->second.emplace(path, parent).second)
      apply(found->first, path, *parent);
  }
}

void MemberControls::apply(const std::string& user, const Path& path, const policy::NodeSpec& parent) {
  const store::Member& member = configuration_.member(user);
  if (parent.has_shares()) feeder_.set_share(path, core::Share{member.share.value_or(parent.share_of(user))});
  feeder_.set_max_running(path, static_cast<std::size_t>(member.max_running));
  feeder_.set_rate(path, member.rate.empty() ? std::nullopt : std::optional{rate_of_a_user(member.rate)});
}

Rate rate_of_a_user(const std::string& written) try {
  std::string unit;
  const Rate rate = policy::parse_rate(written, unit);
  if (rate.counts_cost) throw std::invalid_argument("it counts only jobs");
  static_cast<void>(core::Bucket{rate});
  return rate;
} catch (const std::invalid_argument&) {
  job::refuse_field("rate", R"(is not a possible rate of jobs; write one like "100/s", "5/m" or "1/30s")");
}

}  // namespace fairfeed::queue
