#include "queue/meter.h"

#include <algorithm>
#include <cmath>

#include "sim/accounts.h"
#include "sim/metrics.h"

namespace fairfeed::queue {
namespace {

using namespace std::chrono_literals;

constexpr std::int64_t samples_in_a_span = 300;
constexpr std::size_t users_for_a_period = 2'000;
constexpr std::size_t most_served_kept = 16;
constexpr std::size_t longest_lines_kept = 8;
constexpr std::size_t short_users_named = 5;
constexpr double short_of_due = 0.8;
constexpr double jobs_of_noise = 3;  // a user may be this many jobs behind by chance
constexpr double jobs_remembered = 20;
constexpr double negligible = 0.01;  // as a fraction of the mean job

std::string unit_of(const policy::Spec& spec) {
  const auto is_drf = [](const auto& node) { return node.second.order == policy::Order::drf; };
  if (spec.charges_runtime() || std::ranges::any_of(spec.nodes, is_drf)) return "runtime";
  const auto charges_cost = [](const auto& node) { return !node.second.cost_label.empty(); };
  return std::ranges::any_of(spec.nodes, charges_cost) ? spec.cost_label() : "jobs";
}

// Returns the fraction of all service that each account is entitled to. A parent must precede its children.
std::vector<double> parts_due(const std::vector<sim::Account>& accounts) {
  std::vector<double> shares_below(accounts.size());
  for (const sim::Account& account : std::span{accounts}.subspan(1))
    shares_below[account.parent] += account.share.value();
  std::vector<double> parts(accounts.size(), 1);
  for (std::size_t id = 1; id < accounts.size(); ++id)
    parts[id] = parts[accounts[id].parent] * accounts[id].share.value() / shares_below[accounts[id].parent];
  return parts;
}

template <class Item, class Score>
void keep_highest(std::vector<Item>& items, std::size_t most, Score score) {
  const auto end = items.begin() + static_cast<std::ptrdiff_t>(std::min(most, items.size()));
  std::partial_sort(items.begin(), end, items.end(), [&](Item a, Item b) {
    return score(a) != score(b) ? score(a) > score(b) : a->first < b->first;
  });
  items.erase(end, items.end());
}

void merge_into(Meter::Sample& bin, const Meter::Sample& later) {
  for (auto& [user, part] : bin.users) part = {Served{part.service, part.entitlement}};
  for (const auto& [user, part] : later.users) {
    const Served before = bin.users[user];
    Meter::Part& sum = bin.users[user] = part;
    sum.service += before.service;
    sum.entitlement += before.entitlement;
  }
  while (bin.users.size() > 2 * (most_served_kept + longest_lines_kept)) {
    bin.users.erase(std::ranges::min_element(bin.users, {}, [&](const auto& user) {
      return std::pair{later.users.contains(user.first), user.second.service};
    }));
  }
  bin.to = later.to;
  bin.service += later.service;
  bin.queued = later.queued;
}

}  // namespace

void Meter::start(const policy::Spec& spec, const Inputs& inputs) {
  if (std::exchange(unit_, unit_of(spec)) != unit_of(spec)) {
    users_.clear();
    sizes_seen_ = 0;
    tracks_ = {};
    since_ = inputs.now.wall;
  }
  by_time_ = unit_ == "runtime";
  by_work_ = std::ranges::any_of(spec.nodes, [](const auto& node) { return node.second.charge() == "work"; });
  is_mixed_ = std::ranges::any_of(spec.nodes, [&](const auto& node) {
    return node.second.order == policy::Order::fair_share &&
           node.second.charge() != (by_work_ ? "work" : unit_);
  });
  for (auto& [user, record] : users_) record = {record.recent, record.spell};
  add_running(inputs, -1);
  judge();
  last_ = inputs.now;
  next_sample_ = last_.steady + 2s;
}

void Meter::count(const feeder::Result& result, Duration held) {
  if (result.outcome.ending == job::Ending::withdrawn) return;
  const double amount = amount_of(result.row, result.outcome.runtime);
  users_[result.user].gained += amount_of(result.row, held);
  sizes_seen_ = std::min(sizes_seen_ + 1, 16);
  job_size_ += (amount - job_size_) / sizes_seen_;
  ++ended_;
  ++attempts.at(static_cast<std::size_t>(result.verdict));
  run_time += result.outcome.runtime;
}

void Meter::sample(const Inputs& inputs) {
  add_running(inputs, 1);
  fade(inputs.now.steady - last_.steady, share_out(inputs.feeder));
  judge();
  keep(describe(inputs));
  for (auto& [user, record] : users_) {
    record = {.recent = record.recent,
              .spell = record.has_backlog ? record.spell : Served{},
              .had_backlog = record.has_backlog};
  }
  add_running(inputs, -1);
  last_ = inputs.now;
  next_sample_ = last_.steady + 2s * static_cast<std::int64_t>(1 + users_.size() / users_for_a_period);
}

Served Meter::recent(const std::string& user) const {
  const auto found = users_.find(user);
  return found == users_.end() ? Served{} : found->second.recent;
}

Served Meter::worst(const std::string& user) const {
  const auto found = users_.find(user);
  if (found == users_.end()) return {};
  const Served& recent = found->second.recent;
  const Served& spell = found->second.spell;
  const auto shortfall = [](const Served& served) {
    return short_of_due * served.entitlement - served.service;
  };
  return shortfall(spell) >= shortfall(recent) ? spell : recent;
}

double Meter::amount_of(const feeder::Row& row, Duration ran) const {
  return by_time_ ? seconds(ran) * (by_work_ ? row.size : 1)
                  : static_cast<double>(row.cost.millionths()) / core::million;
}

void Meter::add_running(const Inputs& inputs, double sign) {
  double all = 0;
  inputs.feeder.for_each_out([&](const feeder::Row& row, const std::string& user) {
    const auto lease = inputs.dispatcher.leases().find(row.place.job);
    Record& record = users_[user];
    const bool is_known = lease != inputs.dispatcher.leases().end();
    const double amount = amount_of(row, is_known ? inputs.now.steady - lease->second.since : Duration{});
    record.gained += sign * amount;
    all += amount;
    record.running += sign > 0 ? 1 : 0;
  });
  running_size_ = all / static_cast<double>(std::max<std::size_t>(inputs.feeder.out(), 1));
}

// Works out each user's service and entitlement since the last sample. Returns how many users competed, which
// means that they had jobs waiting at both samples.
std::size_t Meter::share_out(const feeder::Feeder& feeder) {
  std::unordered_map<Record*, sim::UserId> ids;
  std::vector<Record*> contestants;
  std::vector<std::pair<sim::UserId, const core::Node*>> lines;
  feeder.for_each_backlog([&](const std::vector<std::string>& keys, const core::Node& line) {
    Record& record = users_[store::user_of_stream(keys)];
    record.has_backlog = true;
    if (!record.had_backlog) return;
    const auto [id, is_new] = ids.try_emplace(&record, static_cast<sim::UserId>(contestants.size()));
    if (is_new) contestants.push_back(&record);
    lines.emplace_back(id->second, &line);
  });
  for (auto& [user, record] : users_) record.latest = {record.gained, record.gained};
  double contested = 0;
  for (Record* record : contestants) contested += std::exchange(record->latest.entitlement, 0);

  const std::vector<core::Share> equal(contestants.size());
  sim::Accounts tree{equal};
  for (const auto& [user, line] : lines) tree.leaf_for(user, *line);
  const std::vector<sim::Account> accounts = tree.take();
  const std::vector<double> parts = parts_due(accounts);
  for (std::size_t id = 0; id < accounts.size(); ++id) {
    if (accounts[id].is_leaf) contestants[accounts[id].user]->latest.entitlement += contested * parts[id];
  }
  return contestants.size();
}

void Meter::fade(Duration passed, std::size_t contestants) {
  const double by_work = static_cast<double>(std::exchange(ended_, 0)) /
                         (jobs_remembered * static_cast<double>(std::max<std::size_t>(contestants, 1)));
  const double by_time = seconds(passed) / seconds(spans[0]);
  const double kept = std::exp(contestants > 1 ? -std::min(by_time, by_work) : -by_time);

  for (auto& [user, record] : users_) {
    record.recent.service = record.recent.service * kept + record.latest.service;
    record.recent.entitlement = record.recent.entitlement * kept + record.latest.entitlement;
    if (!record.had_backlog) continue;
    record.spell.service = record.spell.service * kept + record.latest.service;
    record.spell.entitlement = record.spell.entitlement * kept + record.latest.entitlement;
  }
  std::erase_if(users_, [&](const Entry& user) {
    const Record& record = user.second;
    return !record.has_backlog && record.running == 0 &&
           record.recent.service + record.recent.entitlement <= negligible * job_size_;
  });
}

void Meter::judge() {
  sim::Fairness index;
  std::vector<const Entry*> behind;
  std::vector<const Entry*> doubtful;
  for (const Entry& user : users_) {
    const Record& record = user.second;
    if (record.has_backlog || record.running > 0)
      index.add(std::max(record.recent.service, 0.0), record.recent.entitlement);
    if (!record.has_backlog) continue;
    const auto [service, entitlement] = worst(user.first);
    const bool has_had_nothing = service <= 0 && record.latest.service <= 0 && record.running == 0;
    if (service >= short_of_due * entitlement && !has_had_nothing) continue;
    const bool is_certain = entitlement - service > jobs_of_noise * std::max(job_size_, running_size_);
    (is_certain ? behind : doubtful).push_back(&user);
  }
  fairness_ = index.value();
  const auto worst_of = [this](std::vector<const Entry*>& users) {
    keep_highest(users, short_users_named, [this](const Entry* user) {
      const auto [service, entitlement] = worst(user->first);
      return entitlement > 0 ? -service / entitlement : 0;
    });
    std::vector<std::string> names(users.size());
    std::ranges::transform(users, names.begin(), &Entry::first);
    return names;
  };
  short_users_ = worst_of(behind);
  doubtful_users_ = worst_of(doubtful);
}

Meter::Sample Meter::describe(const Inputs& inputs) const {
  Sample sample{last_.wall, inputs.now.wall, 0, inputs.tallies.total().unfinished};
  std::vector<const Entry*> most_served;
  for (const Entry& user : users_) {
    sample.service += user.second.latest.service;
    sample.queued -= user.second.running;
    most_served.push_back(&user);
  }
  keep_highest(most_served, most_served_kept, [](const Entry* user) {
    return std::max(user->second.recent.service, user->second.recent.entitlement);
  });
  for (const Entry* user : most_served) sample.users[user->first];
  for (const store::UserTotals& user : inputs.tallies.users(longest_lines_kept, 0)) {
    if (user.unfinished > 0) sample.users[user.user];
  }

  std::vector<std::string> waiting;
  for (auto& [user, part] : sample.users) {
    const Record record = users_.contains(user) ? users_.at(user) : Record{};
    part = {record.latest, inputs.tallies.of(user).unfinished - record.running};
    if (part.queued > 0) waiting.push_back(user);
  }
  for (const auto& [user, job] : inputs.lookup.oldest_waiting(waiting))
    sample.users[user].oldest_wait = std::max(inputs.now.wall - job.ready(), Duration{});
  return sample;
}

// Adds the sample to each span's track. Short samples are merged; a long one, as after idle time, is not.
void Meter::keep(const Sample& sample) {
  for (std::size_t span = 0; span < spans.size(); ++span) {
    std::deque<Sample>& track = tracks_.at(span);
    const Duration period = spans.at(span) / samples_in_a_span;
    if (!track.empty() && track.back().to - track.back().from < period && sample.to - sample.from < period) {
      merge_into(track.back(), sample);
    } else {
      track.push_back(sample);
    }
    while (track.front().to < sample.to - spans.at(span) || std::ssize(track) > 2 * samples_in_a_span)
      track.pop_front();
  }
}

}  // namespace fairfeed::queue
