// The Tree's calls that change shares, limits, rates and pauses, and that save and restore usage.
#include <algorithm>
#include <cassert>
#include <stdexcept>
#include <utility>

#include "core/tree.h"

namespace fairfeed::core {
namespace {

[[noreturn]] void refuse(const Path& path, const std::string& cause) {
  throw std::invalid_argument(describe(path) + " " + cause);
}

// Returns the rule of the node at `path`, or null if that rule will be chosen by a task that has not arrived.
const Rule* rule_at(const Nodes& nodes, const Path& path) {
  const Rule* rule = nodes.root().rule.get();
  for (std::size_t depth = 1; depth <= path.size(); ++depth) {
    if (rule->order == Order::fifo) refuse(path, "is deeper than the policy");
    if (!rule->router.picks_rule) {
      rule = rule->each.get();
      continue;
    }
    const std::vector<Node*> found = nodes.at(std::span{path}.first(depth));
    const auto live =
        std::ranges::find_if(found, [](Node* node) { return node->state != Node::State::idle; });
    if (live == found.end()) return nullptr;
    rule = (*live)->rule.get();
  }
  return rule;
}

}  // namespace

void Tree::refresh_in_use(Node& node) {
  if (node.state != Node::State::idle) refresh(node);
}

// One job at a share of 1 puts a child as far ahead as a thousand jobs at a share of 1,000. So when its share
// is raised, its lead over the first competing child is counted as if it had always had the new share.
void Tree::rescale_past(Node& child, Share to) {
  FairShare& order = *child.parent->fair_share;
  Account& account = child.account;
  const double factor =
      static_cast<double>(account.share.millionths()) / static_cast<double>(to.millionths());
  if (child.memory) balance_.scale_history(child, factor);

  const Node* first = child.parent->ready.first_from(competing_rank);
  const Usage level = first == nullptr ? order.floor() : std::max(order.floor(), first->account.usage);
  if (account.share < to && level < account.usage) {
    account.usage = level + Usage::near((account.usage - level).value() * factor);
    if (child.state == Node::State::retired) order.retired.rerank(child, rank_by(account.usage, child.turn));
  }
  if (saving_ && child.state != Node::State::idle) nodes_.mark_unsaved(child);
}

void Tree::set_share(const Path& path, std::optional<Share> setting) {
  if (path.empty()) refuse(path, "has no share");
  const Path above{std::vector(path.begin(), path.end() - 1)};
  const Rule* rule = rule_at(nodes_, above);
  if (rule != nullptr && (rule->order == Order::fifo || rule->order == Order::partitioned)) {
    refuse(path, "has no share, since " + describe(above) + " is not a fair_share, drf or ranked node");
  }

  nodes_.overrides().at(above).set_share_of(path.back(), setting);
  nodes_.overrides().prune(path);
  for (Node* parent : nodes_.at(above)) {
    if (parent->fair_share) parent->fair_share->set_largest_share(nodes_.largest_share_under(*parent));
  }
  for (Node* node : nodes_.at(path)) {
    const Share share = setting ? *setting : node->parent->rule->shares.of(node->key);
    FairShare* order = node->parent->fair_share.get();
    if (order != nullptr && node->account.share != share) rescale_past(*node, share);
    if (order != nullptr && node->is_ready()) order->change_ready_share(node->account, share);
    if (std::exchange(node->account.share, share) != share) node->account.carry = 0;
    if (node->backlog && node->waiting > 0) add_planned(*node, 0);
    refresh_in_use(*node);
  }
}

void Tree::set_limit(const Path& path, const Resources& capacity) {
  check_amounts(capacity);
  const Rule* rule = rule_at(nodes_, path);
  for (const auto& [name, amount] : capacity) {
    if (rule == nullptr || (rule->limit && rule->limit->capacity.contains(name))) continue;
    refuse(path, "has no Pool of its own with the resource \"" + name + "\"");
  }

  std::unique_ptr<Resources>& limit = nodes_.overrides().at(path).limit;
  if (!limit) limit = std::make_unique<Resources>();
  for (const auto& [name, amount] : capacity) limit->set(name, amount);
  resize_limits(path);
}

void Tree::unset_limit(const Path& path) {
  rule_at(nodes_, path);
  nodes_.overrides().at(path).limit.reset();
  nodes_.overrides().prune(path);
  resize_limits(path);
}

void Tree::resize_limits(const Path& path) {
  const std::vector<Node*> resized = nodes_.at(path);
  for (Node* node : resized) nodes_.set_capacity(*node);
  for (Node* node : resized) {
    reweigh(*node);
    refresh_in_use(*node);
  }
}

void Tree::set_rate(const Path& path, const std::optional<Rate>& rate) {
  const std::optional<Bucket> fresh = rate ? std::optional{Bucket{*rate}} : std::nullopt;
  rule_at(nodes_, path);
  std::vector<Bucket>& set = nodes_.overrides().at(path).rates;
  std::erase_if(set, [&](const Bucket& old) { return !fresh || old.counts_cost() == fresh->counts_cost(); });
  if (fresh) set.push_back(*fresh);
  nodes_.overrides().prune(path);
  nodes_.features.clock = nodes_.features.clock || fresh;
  renew_throttles(path);
}

void Tree::renew_throttles(const Path& path) {
  std::vector<Destination> in_use;  // held, since retiming may forget a node and so evict an idle one
  for (Node* node : nodes_.at(path)) {
    if (node->holds > 0) {
      in_use.emplace_back(nodes_, nodes_.hold(*node));
    } else {
      renew_buckets(*node, buckets_of(*node));
    }
  }
  for (const Destination& to : in_use) renew_buckets(to.node(), buckets_of(to.node()));
}

// Only a tree with takers refreshes every node when a job ends, which is what lets a capped one go on.
void Tree::set_max_running(const Path& path, std::size_t most) {
  assert(nodes_.features.takers);
  rule_at(nodes_, path);
  nodes_.overrides().at(path).max_running = most;
  nodes_.overrides().prune(path);
  renew_throttles(path);
}

void Tree::set_paused(const Path& path, bool paused) {
  rule_at(nodes_, path);
  nodes_.overrides().at(path).paused = paused;
  nodes_.overrides().prune(path);
  for (Node* node : nodes_.at(path)) {
    node->paused = paused;
    refresh_in_use(*node);
  }
}

void Tree::restore(std::span<const Standing> standings) {
  saving_ = true;
  Node& root = nodes_.root();
  Time latest = Time::min();
  for (const Standing& standing : standings) {
    if (standing.history.amount > 0) latest = std::max(latest, standing.history.as_of);
  }
  if (latest != Time::min()) saved_clock_ahead_ = latest - now_;
  Usage floor;
  for (const Standing& standing : standings) {
    if (standing.path.empty()) {
      floor = standing.floor;
    } else {
      nodes_.overrides().at(standing.path).saved.emplace(standing).history.as_of -= saved_clock_ahead_;
    }
  }
  if (root.fair_share) nodes_.start_from(root, floor);
  root.ever_saved = true;
}

void Tree::add_past(Standing& standing, const Node& node, Usage left_out) const {
  if (!node.memory) return;
  const Fading& history = node.memory->history;
  standing.history = {std::max(history.amount - left_out.value(), 0.0), history.as_of + saved_clock_ahead_};
  if (node.parent->rule->balancing.learns) standing.runtime = Duration{node.runtime.value_or(0)};
}

std::vector<Standing> Tree::take_unsaved() {
  std::vector<Standing> standings;
  for (Node* node : nodes_.take_unsaved()) {
    const bool has_children = node->order != Order::fifo;
    const bool fresh = !std::exchange(node->ever_saved, true) && has_children;
    if (!has_children && (node->parent == nullptr || !node->parent->fair_share)) continue;
    const Account& account = node->account;
    const Prepaid not_to_save = node->charges ? node->charges->not_to_save : Prepaid{};
    const Usage left_out = Usage::ratio(not_to_save.at(now_), account.share.millionths());
    standings.push_back({path_of(*node), account.usage - left_out, account.carry,
                         node->fair_share ? floors_.floor_to_save(*node) : Usage{}, fresh});
    add_past(standings.back(), *node, left_out);
    if (not_to_save.is_shrinking()) nodes_.mark_unsaved(*node);
  }
  std::ranges::stable_sort(standings, {}, [](const Standing& standing) { return standing.path.size(); });
  return standings;
}

std::vector<Standing> Tree::standings() const {
  std::vector<Standing> all;
  nodes_.for_each([&](Node& node) {
    if (!node.fair_share && (node.parent == nullptr || !node.parent->fair_share)) return;
    all.push_back({path_of(node), floors_.earned(node), node.account.carry,
                   node.fair_share ? floors_.floor_to_save(node) : Usage{}});
    add_past(all.back(), node, node.account.usage - all.back().usage);
  });
  return all;
}

}  // namespace fairfeed::core
