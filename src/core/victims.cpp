// Chooses a waiting job, and the running jobs to stop for it. Those are called its victims.
//
// Jobs are compared at a branch node, where the waiting job is under one child and a victim under another.
#include <algorithm>
#include <map>

#include "core/preemption.h"

namespace fairfeed::core {
namespace {

// Only the first few waiting keys of a node are considered.
constexpr int most_keys_tried = 8;

// A key is *far below* another that has at least this many times as much, for its share.
constexpr double far_factor = 2;
constexpr double rounding = 1 + 1e-9;

Node* ready_after(Node& child) {
  return child.parent->ready.first_from({child.rank.high, child.rank.low, child.rank.tie + 1});
}

bool is_open_above(const Node& line) {
  const Node* node = &line;
  while (node != nullptr && node->is_open()) node = node->parent;
  return node == nullptr;
}

// Returns whether a job of `line` that started now is known to end no later than `running`.
bool ends_before(const Node& line, const Job& running, Time now) {
  const Duration own = shape_of(line).estimate;
  const Duration other = shape_of(*running.line).estimate;
  return own > Duration::zero() && own != endless && other != endless &&
         now + own <= running.started() + other;
}

}  // namespace

struct Preemption::Choice {
  Promise promise;
  int position = 0;  // of the waiting job's key among those of its node
  std::tuple<bool, double, double>
      harm;  // whether a victim is within its caps, minus what the poorest holds, loss
};

class Preemption::Planner {
 public:
  Planner(Preemption& owner, const FreeSlots& free_slots) : owner_(owner), free_slots_(free_slots) {}

  std::optional<Promise> best() {
    for (const auto& [machine, jobs] : by_machine()) {
      if (!free_slots_(machine)) continue;
      for (auto& [node, victims] : by_node(jobs)) try_keys_of(*node, machine, victims);
    }
    return best_ ? std::optional{std::move(best_->promise)} : std::nullopt;
  }

 private:
  struct Victim {
    const Running* running;
    const Node* key;
    bool is_borrowed;
    double holding;  // of its key
  };

  // An amount that must still be freed: of one resource of a limit, or else of the machine's slots.
  struct Lack {
    const Limit* limit;
    ResourceId id;
    Amount amount;
    bool is_of_a_threshold = false;  // stopping a job frees none of it
  };

  // Returns the jobs that have run for long enough, the youngest first, and notes those that are stopping.
  std::map<MachineId, std::vector<const Running*>> by_machine() {
    std::vector<const Running*> all;
    all.reserve(owner_.running_.size());
    for (const auto& [job, running] : owner_.running_) all.push_back(&running);
    std::ranges::sort(all, std::greater{}, [](const Running* each) {
      return std::pair{each->job->started(), each->job->number()};
    });
    std::map<MachineId, std::vector<const Running*>> found;
    for (const Running* each : all) {
      const Duration age = tree_.now - each->job->started();
      if (each->told) stopping_.push_back(each);
      if (!each->told && age >= std::max(owner_.rules_.min_runtime, Duration{1}))
        found[each->machine].push_back(each);
    }
    return found;
  }

  // Lists the jobs under each branch node above them. Borrowed ones come first, then those of the richest
  // keys.
  std::vector<std::pair<Node*, std::vector<Victim>>> by_node(const std::vector<const Running*>& jobs) {
    std::vector<std::pair<Node*, std::vector<Victim>>> nodes;
    for (const Running* running : jobs) {
      for (const Node* key = running->job->line; key->parent != nullptr; key = key->parent) {
        if (key->parent->order == Order::fifo || key->parent->ready.empty()) continue;
        auto known = std::ranges::find(nodes, key->parent, [](const auto& entry) { return entry.first; });
        if (known == nodes.end()) known = nodes.insert(known, {key->parent, {}});
        known->second.push_back({running, key, tree_.borrowed.contains(running->job), holding_of(*key)});
      }
    }
    for (auto& [node, victims] : nodes)
      std::ranges::stable_sort(victims, std::greater{}, [](Victim each) {
        return std::pair{each.is_borrowed, each.holding};
      });
    return nodes;
  }

  // Returns the part of the machines that the key will hold once the promises are kept, divided by its share.
  double holding_of(const Node& key) {
    const auto [known, is_new] = holdings_.try_emplace(&key);
    if (!is_new) return known->second;
    double holding = owner_.part_of(key, *key.parent) / key.account.share.value();
    for (const Promise& promise : tree_.promises) holding += weight_in(key, *promise.line);
    for (const Running* each : stopping_) holding -= weight_in(key, *each->job->line);
    return known->second = holding;
  }

  [[nodiscard]] double weight_in(const Node& key, const Node& line) const {
    return line.is_at_or_below(key) ? owner_.part_of_job(line, *key.parent) / key.account.share.value() : 0;
  }

  void try_keys_of(Node& node, MachineId machine, const std::vector<Victim>& victims) {
    int position = 0;
    Node* key = node.ready.first();
    for (int tried = 0; key != nullptr && tried < most_keys_tried; ++tried, key = ready_after(*key)) {
      Node* line = tree_.search.offer_within(*key, tree_.machines.limit_of(machine));
      if (line == nullptr || !is_open_above(*line) ||
          std::ranges::count(tree_.promises, line, &Promise::line) >=
              static_cast<std::ptrdiff_t>(line->waiting))
        continue;
      if (std::optional<Choice> choice = choose({{line, machine}, position++}, *key, victims))
        consider(*choice);
    }
  }

  std::optional<Choice> choose(Choice choice, const Node& key, const std::vector<Victim>& victims) {
    const Node& line = *choice.promise.line;
    std::vector<Lack> lacks = lacks_of(line, choice.promise.machine);
    const auto is_met = [&] {
      return std::ranges::all_of(lacks, [](Lack lack) { return lack.amount <= 0; });
    };
    std::vector<Victim> taken;
    std::unordered_map<const Node*, double> lost;
    for (auto victim = victims.begin(); victim != victims.end() && !is_met(); ++victim) {
      const Running& running = *victim->running;
      const auto helps = [&](Lack lack) { return lack.amount > 0 && frees(running, lack) > 0; };
      if (std::ranges::none_of(lacks, helps)) continue;
      // A job that is not first must not hold its room for longer than the job that it replaces would have.
      if (choice.position > 0 && !victim->is_borrowed && !ends_before(line, *running.job, tree_.now))
        continue;
      if (!victim->is_borrowed && is_too_wide(*running.job, line)) continue;
      const double left = victim->holding - lost[victim->key] - weight_in(*victim->key, *running.job->line);
      if (!must_yield(*victim, left, key, line)) continue;
      lost[victim->key] = victim->holding - left;
      count_as_free(running, lacks, 1);
      taken.push_back(*victim);
    }
    if (taken.empty() || !is_met()) return std::nullopt;

    // A large victim may have made some of the earlier ones needless.
    auto& [is_within_caps, poorest, loss] = choice.harm = {false, -taken[0].holding, 0};
    std::ranges::reverse(taken);
    for (const Victim& victim : taken) {
      count_as_free(*victim.running, lacks, -1);
      if (is_met()) continue;
      count_as_free(*victim.running, lacks, 1);
      choice.promise.victims.push_back(victim.running->job);
      is_within_caps = is_within_caps || !victim.is_borrowed;
      poorest = std::max(poorest, -victim.holding);
      loss += owner_.loss_of(*victim.running->job);
    }
    return choice;
  }

  // Stopping a wide job for a narrow one leaves machines idle, and the wide job must then wait for them all
  // to drain again. So it must first have run for a time that grows with the room that would go unused.
  [[nodiscard]] bool is_too_wide(const Job& victim, const Node& line) const {
    const Node& root = tree_.nodes.root();
    const double unused = owner_.part_of_job(*victim.line, root) - owner_.part_of_job(line, root);
    return tree_.now - victim.started() < unused * owner_.rules_.min_runtime_wide;
  }

  // `left` is what the victim's key would still hold. Neither rule lets the victim take its place back: it
  // would then hold no less than `key`, or have had far more.
  bool must_yield(const Victim& victim, double left, const Node& key, const Node& line) {
    const double own = holding_of(key);
    if (victim.is_borrowed) return !shape_of(line).may_borrow || (victim.key != &key && own < victim.holding);
    const Order order = key.parent->order;
    if (victim.key == &key || (order != Order::fair_share && order != Order::drf)) return false;
    if (victim.holding * rounding < far_factor * own) return false;
    if (own + weight_in(key, line) <= left * rounding) return true;
    return key.memory && tree_.balance.history_of(*victim.key) >
                             far_factor * tree_.balance.history_of(key, line.jobs.first());
  }

  [[nodiscard]] Amount unpromised_slots(MachineId machine) const {
    return static_cast<Amount>(free_slots_(machine).value_or(0)) -
           std::ranges::count(tree_.promises, machine, &Promise::machine);
  }

  // A shared pool that is short is no reason to stop a job, so its lack is one that no job can meet.
  std::vector<Lack> lacks_of(const Node& line, MachineId machine) {
    std::vector<Lack> lacks{{nullptr, 0, 1 - unpromised_slots(machine)}};
    const Shape& shape = shape_of(line);
    const auto add = [&](Limit& limit) {
      if (limit.pool() != nullptr && tree_.search.has_room(limit, shape)) return;
      for (const Limit::Stock& stock : limit.stocks()) {
        if (shape[stock.id] > 0)
          lacks.push_back(
              {&limit, stock.id, shape[stock.id] + stock.used - stock.capacity, stock.is_threshold});
      }
    };
    for_each_limit(line, add);
    if (Limit* limit = tree_.machines.limit_of(machine)) add(*limit);
    machine_ = machine;
    for (const Running* each : stopping_) count_as_free(*each, lacks, 1);
    return lacks;
  }

  [[nodiscard]] Amount frees(const Running& running, const Lack& lack) const {
    if (lack.limit == nullptr) return running.machine == machine_ ? 1 : 0;
    if (lack.is_of_a_threshold) return 0;
    const Node& line = *running.job->line;
    const Node* owner = lack.limit->owner();
    const bool counts = owner != nullptr ? line.is_at_or_below(*owner) &&
                                               !(lack.limit->lends() && tree_.borrowed.contains(running.job))
                                         : lack.limit->pool() == nullptr && running.machine == machine_;
    return counts ? shape_of(line)[lack.id] : 0;
  }

  void count_as_free(const Running& running, std::vector<Lack>& lacks, Amount sign) const {
    for (Lack& lack : lacks) lack.amount -= sign * frees(running, lack);
  }

  // A job that fits on another machine is only waiting for its turn, or for that worker's next request.
  bool fits_elsewhere(const Node& line) {
    const auto [known, is_new] = fits_elsewhere_.try_emplace(&line);
    if (!is_new) return known->second;
    bool is_within_limits = true;
    for_each_limit(line, [&](Limit& limit) {
      is_within_limits = is_within_limits && tree_.search.has_room(limit, shape_of(line));
    });
    const auto has_a_slot = [&](MachineId machine) { return unpromised_slots(machine) > 0; };
    return known->second = is_within_limits && tree_.machines.any_has_room_for(shape_of(line), has_a_slot);
  }

  void consider(const Choice& choice) {
    const Node* line = choice.promise.line;
    if (fits_elsewhere(*line)) return;
    const Time since = owner_.short_since_.try_emplace(line, tree_.now).first->second;
    owner_.still_short_[line] = since;
    if (tree_.now - since < owner_.rules_.min_wait) return;
    if (!best_ || std::tie(choice.position, choice.harm) < std::tie(best_->position, best_->harm))
      best_ = choice;
  }

  Preemption& owner_;
  const View& tree_ = owner_.tree_;
  const FreeSlots& free_slots_;
  std::vector<const Running*> stopping_;
  std::unordered_map<const Node*, double> holdings_;
  std::unordered_map<const Node*, bool> fits_elsewhere_;
  MachineId machine_{};  // the one that the latest lacks are for
  std::optional<Choice> best_;
};

// The last stop may overdraw the allowance, so that a large job can be stopped at all.
std::optional<Promise> Preemption::plan(const FreeSlots& free_slots) {
  if (budget_ <= 0) return std::nullopt;
  std::optional<Promise> promise = Planner{*this, free_slots}.best();
  if (!promise) return std::nullopt;
  for (const Job* victim : promise->victims) {
    Running& running = running_.at(victim);
    running.told = tree_.now;
    budget_ -= loss_of(*victim);
    promise->expires = std::max(promise->expires, tree_.now + running.grace + limits::promise_patience);
  }
  return promise;
}

}  // namespace fairfeed::core
