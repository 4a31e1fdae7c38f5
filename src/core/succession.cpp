// The Tree's calls that take over from a tree of another policy, while jobs wait and run.
#include <algorithm>
#include <cassert>
#include <tuple>

#include "core/tree.h"

namespace fairfeed::core {
namespace {

bool charge_alike(const Node& node, const Node& other) {
  return node.fair_share && other.fair_share && node.rule->charge == other.rule->charge;
}

Outlook outlook_of(const Job& job) {
  return {.estimate = job.billed, .kind = job.line->balance ? job.line->balance->outlook.kind : 0};
}

}  // namespace

// Everything that can be refused comes first, and touches no job.
void Tree::take_over(Tree& old, std::span<const CarriedJob> jobs) {
  assert(waiting() + running() == 0 && jobs.size() == old.waiting() + old.running());
  nodes_.overrides().copy_settings(old.nodes_.overrides());
  nodes_.configure(nodes_.root());

  // Jobs that come with a task go first, since a task may choose its keys' rules.
  std::vector<std::optional<Destination>> lines(jobs.size());
  for (const bool has_task : {true, false}) {
    for (std::size_t index = 0; index < jobs.size(); ++index) {
      const auto& [job, task, is_running] = jobs[index];
      if ((task != nullptr) != has_task) continue;
      lines[index].emplace(is_running ? routing_.route_running(*job, task, outlook_of(*job))
                                      : route(task, outlook_of(*job)));
    }
  }

  const std::vector<Destination> heirs = inherit_from(old);

  for (std::size_t index = 0; index < jobs.size(); ++index) {
    Job& job = *jobs[index].job;
    const std::uint64_t sort_key = lines[index].value().sort_key;
    Node& line = lines[index].value().release();
    if (jobs[index].is_running) {
      const bool was_timed = job.line->meter != nullptr || old.nodes_.features.easy;
      const Duration age = was_timed ? now_ - job.started() : Duration::zero();
      take_on_debts(old, job, line);
      adopt(job, line, {.number = job.number(), .cost = job.cost, .estimate = job.billed}, {age, age});
    } else {
      put(job, line,
          {job.number(), ~job.rank.high, sort_key, job.cost, job.billed, Balance::arrival_of(job)});
      if (line.backlog) add_planned(line, 0);
    }
  }
}

// Returns a hold on each node that has inherited, so that none is forgotten before its jobs are in it.
std::vector<Destination> Tree::inherit_from(const Tree& old) {
  std::vector<std::pair<Path, Node*>> known;
  old.nodes_.for_each([&](Node& node) {
    if (node.rule && node.level != Node::superseded) known.emplace_back(path_of(node), &node);
  });
  std::ranges::sort(known, {}, [](const auto& entry) { return std::tie(entry.first, entry.second->level); });
  std::vector<Destination> heirs;
  for (const auto& [path, like] : known) {
    Node& node = heirs.emplace_back(routing_.follow(*like)).node();
    if (path_of(node).size() == path.size()) inherit_usage(node, old, *like);
  }
  nodes_.runtime = old.nodes_.runtime;
  return heirs;
}

// The node's parent has had its turn at this, and no job is in the node yet.
void Tree::inherit_usage(Node& node, const Tree& old, Node& like) {
  renew_buckets(node, buckets_of(like));
  if (charge_alike(node, like)) {
    FairShare& order = *node.fair_share;
    order.start_at(old.floors_.floor_to_save(like));
    if (const std::int64_t mean = like.fair_share->mean_cost_or(-1); mean >= 0)
      order.saw_job(Cost::from_millionths(mean));
    if (node.rule->balancing.has_history() && like.rule->balancing.has_history())
      order.crowd->history = like.fair_share->crowd->history;
  }
  if (node.parent == nullptr || !charge_alike(*node.parent, *like.parent)) return;

  node.account.usage = old.floors_.earned(like);
  node.runtime = like.runtime;
  if (node.memory && like.memory && node.parent->rule->balancing.has_history()) {
    node.memory->history = like.memory->history;
    const double prepaid = (like.account.usage - node.account.usage).value();
    node.memory->history.amount = std::max(node.memory->history.amount - prepaid, 0.0);
  }
  const Share share = std::exchange(node.account.share, like.account.share);
  if (share != like.account.share) rescale_past(node, share);
  node.account.share = share;
}

// A job keeps what it holds of shared pools. It also takes its demand from those that are new on its path, if
// they have room.
void Tree::take_on_debts(Tree& old, const Job& job, const Node& line) {
  std::map<std::shared_ptr<ResourcePool>, Resources> debts;
  if (auto earlier = old.debts_.extract(&job)) debts = std::move(earlier.mapped());
  for (const Limit* pool : shape_of(*job.line).pools) debts[pool->pool()] = shape_of(*job.line).named;
  for (const Node* node = &line; node != nullptr; node = node->parent) {
    for (const std::shared_ptr<Limit>& pool : node->pools) {
      if (!debts.contains(pool->pool()) && pool->ask_pool(shape_of(line)))
        debts[pool->pool()] = shape_of(line).named;
    }
  }
  if (!debts.empty()) debts_[&job] = std::move(debts);
}

void Tree::pay_debts(const Job& job) {
  const auto debts = debts_.extract(&job);
  if (!debts) return;
  for (const auto& [pool, held] : debts.mapped()) nodes_.listener().give_back(*pool, held);
}

}  // namespace fairfeed::core
