#include "core/budgets.h"

#include <algorithm>
#include <cassert>
#include <cmath>

namespace fairfeed::core {
namespace {

// A period has at most this many marks, so with 30 days they may be an hour apart.
constexpr int marks_in_a_period = 720;

// A budget that has run out opens again once this much of it is free, and not for a mere instant.
constexpr double free_to_open = 0.001;

double in_seconds(Duration time) { return std::chrono::duration<double>{time}.count(); }

}  // namespace

double Budgets::Account::total_at(Time time) const {
  assert(!marks.empty());
  const auto after = std::ranges::upper_bound(marks, time, {}, &Spent::Mark::time);
  if (after == marks.begin()) return after->total;
  const Spent::Mark& before = *std::prev(after);
  const double rate =
      after == marks.end() ? held : (after->total - before.total) / in_seconds(after->time - before.time);
  return before.total + rate * in_seconds(time - before.time);
}

void Budgets::Account::mark(Time now) {
  const double total = marks.empty() ? 0 : total_at(now);
  const bool is_crowded =
      marks.size() > 2 && now - marks[marks.size() - 3].time < 2 * budget.period / marks_in_a_period;
  if (!marks.empty() && (is_crowded || marks.back().time >= now)) marks.pop_back();
  marks.push_back({now, total});
  while (marks.size() > 1 && marks[1].time <= now - budget.period) marks.pop_front();
}

bool Budgets::Account::lacks_room(Time now) const {
  return spent_at(now) >= budget.seconds * (is_spent ? 1 - free_to_open / 2 : 1);
}

// While there is room, this is the soonest that it could run out. Otherwise it is when there will be room.
Time Budgets::Account::next_look(Time now) const {
  const Duration step = std::max(budget.period / marks_in_a_period, Duration{1});
  if (is_spent) {
    Time time = now + step;
    while (time < now + budget.period && spent_at(time) > budget.seconds * (1 - free_to_open)) time += step;
    return time;
  }
  if (held == 0) return Time::max();
  const std::chrono::duration<double> left{
      std::min((budget.seconds - spent_at(now)) / held, in_seconds(budget.period))};
  return now + std::max(std::chrono::ceil<Duration>(left), step / 100 + Duration{1});
}

void Budgets::hold(const Path& path, const Budget& budget, double more, Time since, Time now) {
  const Key key{path, budget.resource};
  Account& account = accounts_.try_emplace(key, Account{budget}).first->second;
  if (account.marks.empty()) account.marks.push_back({std::min(since, now)});
  account.mark(now);
  account.marks.back().total += more * in_seconds(now - std::min(std::max(since, account.restored_to), now));
  account.held = std::max(std::round((account.held + more) * 1'000) / 1'000, 0.0);
  account.is_unsaved = true;
  set_timer(key, account, account.lacks_room(now) != account.is_spent ? now : account.next_look(now));
}

std::vector<Budgets::Change> Budgets::advance(Time now) {
  std::vector<Change> changes;
  while (next_change() <= now) {
    const Key key = timers_.begin()->second;
    Account& account = accounts_.at(key);
    const bool is_spent = account.lacks_room(now);
    if (std::exchange(account.is_spent, is_spent) != is_spent)
      changes.push_back({Path{key.first}, key.second, is_spent});
    set_timer(key, account, account.next_look(now));
  }
  return changes;
}

std::optional<Time> Budgets::spent_until(const Path& path, const std::string& resource) const {
  const auto found = accounts_.find({path, resource});
  return found != accounts_.end() && found->second.is_spent ? std::optional{found->second.timer}
                                                            : std::nullopt;
}

std::vector<Spent> Budgets::take_unsaved(Time now) {
  std::vector<Spent> all;
  for (auto& [key, account] : accounts_) {
    if (!std::exchange(account.is_unsaved, account.held > 0)) continue;
    account.mark(now);
    all.push_back({Path{key.first}, key.second, account.marks});
  }
  return all;
}

void Budgets::restore(Spent spent, const Budget& budget, Time now) {
  std::erase_if(spent.marks,
                [&](const Spent::Mark& mark) { return mark.time > now; });  // the clock was set back
  if (spent.marks.empty()) return;
  const Key key{spent.path, spent.resource};
  Account& account = accounts_.try_emplace(key, Account{budget, std::move(spent.marks)}).first->second;
  account.restored_to = account.marks.back().time;
  set_timer(key, account, now);
}

void Budgets::set_timer(const Key& key, Account& account, Time time) {
  timers_.erase({std::exchange(account.timer, time), key});
  if (time != Time::max()) timers_.emplace(time, key);
}

}  // namespace fairfeed::core
