// The Engine's calls that inspect and adjust a running scheduler.
#include <algorithm>
#include <stdexcept>

#include "library/state.h"

namespace fairfeed::detail {

std::optional<Clock::time_point> Engine::next_token() const {
  const auto held = lock();
  return state().next_event();
}

std::optional<Clock::time_point> Engine::next_deadline() const {
  const auto held = lock();
  return state().deadlines.first();
}

std::size_t Engine::waiting() const {
  const auto held = lock();
  return state().tree->waiting();
}

std::size_t Engine::running() const {
  const auto held = lock();
  return state().tree->running();
}

std::vector<NodeState> Engine::snapshot() {
  const auto held = lock();
  state().tell_time();
  return state().tree->snapshot();
}

Counters Engine::counters(const Path& path) const {
  if (!state().tallies)
    throw std::logic_error("this scheduler keeps no counters; make it with {.counters = true}");
  const auto held = lock();
  return state().tallies->at(path, *state().tree);
}

Reason Engine::explain(IdRef id, Slot*& ahead) {
  State& self = state();
  const Slot* slot = self.look_up(id);
  if (slot == nullptr) return {Reason::Kind::unknown, {}, "there is no such task"};
  if (slot->run != 0) return {Reason::Kind::running, path_of(*slot->line), "it is running"};
  self.tell_time();
  core::Diagnosis found = self.tree->explain(*slot);
  ahead = static_cast<Slot*>(found.ahead);
  return std::move(found.reason);
}

void Engine::set_share(const Path& path, std::optional<double> share) {
  state().control(
      [&] { state().tree->set_share(path, share ? std::optional{core::Share{*share}} : std::nullopt); });
}

void Engine::set_limit(const Path& path, const std::optional<Resources>& capacity) {
  state().control(
      [&] { capacity ? state().tree->set_limit(path, *capacity) : state().tree->unset_limit(path); });
}

void Engine::set_rate(const Path& path, const std::optional<Rate>& rate) {
  state().control([&] { state().tree->set_rate(path, rate); });
}

void Engine::set_paused(const Path& path, bool paused) {
  state().control([&] { state().tree->set_paused(path, paused); });
}

void Engine::set_policy(const RulePtr& policy, const std::function<const void*(Slot*)>& subject_of) {
  State& self = state();
  self.control([&] {
    self.read_clock();
    std::vector<core::CarriedJob> jobs;
    self.slots.for_each([&](Slot& slot) { jobs.push_back({&slot, subject_of(&slot), slot.run != 0}); });
    std::ranges::sort(jobs, {}, [](const core::CarriedJob& one) { return one.job->number(); });
    std::unique_ptr<core::Tree> next = self.make_tree(policy);
    next->advance(self.tree->now());
    next->take_over(*self.tree, jobs);
    self.tree = std::move(next);
    for (std::size_t index = 0; self.tallies && index < jobs.size(); ++index)
      self.tallies->open(*jobs[index].job->line, *self.tree);
  });
}

}  // namespace fairfeed::detail
