#include "core/balance.h"

#include <bit>
#include <cassert>
#include <new>

namespace fairfeed::core {
namespace {

// A key is fully *heavy* if it has had this part of the recent usage, in proportion to its share.
constexpr double heavy_part = 0.05;

// A heavy key pays this much more for each job. Beside an equal key with no history it so gets two fifths.
constexpr double surcharge = 0.5;

// The size of a heavy key's next job counts this many times as much as a newcomer's.
constexpr double heavy_size_factor = 8;

// Aging takes a key ahead by at most this many of its own jobs.
constexpr double most_jobs_by_aging = 8;

// A key that was passed over while it waited for room is paid back at most this many of its own jobs.
// While it is owed more than a few, backfill takes no more risks at its expense.
constexpr double most_jobs_owed = 32;
constexpr double jobs_owed_before_strict = 4;

// A key that is crowded out is forgiven a lead of at most as many jobs as would fill the machines this often.
// What another key is owed counts against that.
constexpr double most_rounds_forgiven = 8;

// A waiting job is ranked anew this often in each period of aging.
constexpr int steps_in_a_period = 4;

constexpr std::uint64_t sign_bit = std::uint64_t{1} << 63U;

double value_of(Cost cost, Share share) {
  return static_cast<double>(cost.millionths()) / static_cast<double>(share.millionths());
}

// Returns the nearest node above the line that favours small jobs, or null.
const Rule* rule_for_sizes(const Node& line) {
  for (const Node* node = line.parent; node != nullptr; node = node->parent) {
    if (node->rule->balancing.size_weight > 0) return node->rule.get();
  }
  return nullptr;
}

// Rounds up by at most an eighth, so that an estimate seldom changes, and many lines share one shape.
Duration rounded_up(Duration time) {
  const auto step = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(time.count())) / 8);
  return step == 0 ? time : Duration{(time.count() + step - 1) / step * step};
}

// What a key holds now keeps its past from shutting it out, or from letting it take everything.
enum class Holding : std::uint8_t {
  usual,
  too_little,  // under half of its share, and its next job stays within the share; its lead then does not
               // count
  too_much,    // its next job leaves the others under half of theirs; it then goes after one that has too
               // little
};

// `size` is that of the key's next job.
Holding holding_of(const Node& key, double size) {
  const FairShare& order = *key.parent->fair_share;
  if (key.account.is_lagging || size <= 0) return Holding::usual;
  assert(order.competing_shares() > 0);
  constexpr double rounding = 1 + 1e-9;
  const double held = key.memory->held;
  const double all = order.crowd->most_held();
  const double due =
      all * static_cast<double>(key.account.share.millionths()) / to_double(order.competing_shares());
  if (held * rounding < due / 2 && held + size <= due * rounding) return Holding::too_little;
  return held > 0 && held + size > (all + due) / 2 * rounding ? Holding::too_much : Holding::usual;
}

}  // namespace

std::uint64_t Balance::sort_key_for(const Node& line, std::uint64_t sort_key, Time since) {
  if (line.balance->aging == Duration::zero() || line.parent->rule->sort_key) return sort_key;
  return static_cast<std::uint64_t>(since.time_since_epoch().count()) ^ sign_bit;
}

std::optional<Time> Balance::arrival_of(const Job& waiting) {
  const Node& line = *waiting.line;
  if (!line.balance || line.balance->aging == Duration::zero() || line.parent->rule->sort_key)
    return std::nullopt;
  return Time{Duration{static_cast<std::int64_t>(waiting.rank.low ^ sign_bit)}};
}

// In a leaf that has a sort key of its own, jobs age from when their line last became busy or started one.
Shape* Balance::update_line(Node& line) {
  LineState& state = *line.balance;
  const Job* job = line.jobs.first();
  state.is_far_behind = false;
  if (job == nullptr) {
    if (std::exchange(state.is_timed, false)) timers_.erase(state);
    return nullptr;
  }

  std::int64_t steps = 0;
  if (state.aging > Duration::zero()) {
    if (!line.parent->rule->sort_key) {
      state.since = Time{Duration{static_cast<std::int64_t>(job->rank.low ^ sign_bit)}};
    } else if (!state.is_timed || state.rank.low != line.started) {
      state.since = now_;
    }
    steps = steps_of(state, state.aging);
    const Time next_step = state.since + (steps + 1) * (state.aging / steps_in_a_period);
    const Rank rank = rank_at(next_step, line.started, job->number());
    // A timer that fires early does no harm, so a line that keeps moving seldom pays for setting it.
    if (!std::exchange(state.is_timed, true)) {
      timers_.insert(state, rank);
    } else if (time_of(state) <= now_ || next_step < time_of(state) || line.parent->rule->sort_key) {
      timers_.rerank(state, rank);
    }
  }

  // Within a key, a job of twice the size is ranked as if it had come one step later.
  std::int64_t doublings = 0;
  if (const Rule* rule = rule_for_sizes(line)) {
    const auto units = static_cast<std::uint64_t>(expected_cost(*job, rule->charge).millionths() / million);
    doublings = static_cast<std::int64_t>(std::bit_width(units + 1)) - 1;
  }
  state.level = static_cast<std::uint64_t>(doublings - steps) ^ sign_bit;
  return update_estimate(line);
}

// Returns the run time that a reservation should allow for, if that is not the jobs' own estimate. Their own
// holds unless similar jobs have taken far longer. Jobs often take longer than the mean, so it adds a half.
std::optional<Duration> Balance::learned_estimate(const Node& line) const {
  const LineState& state = *line.balance;
  const Duration own = state.outlook.estimate;
  if (own > Duration::zero() && line.meter->memory->run_times.of(state.kind).value_or(own) <= 2 * own)
    return std::nullopt;
  const Duration estimate = rounded_up(learned_runtime(line) * 3 / 2);
  return state.outlook.timeout > Duration::zero() ? std::min(estimate, state.outlook.timeout) : estimate;
}

Shape* Balance::update_estimate(Node& line) try {
  const LineState& state = *line.balance;
  if (!state.learns || state.asked->estimate == Duration::zero()) return nullptr;
  const Duration estimate = learned_estimate(line).value_or(state.asked->estimate);
  if (estimate == line.shape->estimate) return nullptr;

  Shape& shape = nodes_.shapes().use(
      {state.asked->demand, state.asked->pools, estimate, state.asked->may_borrow, state.asked->handler});
  line.needs = Needs{shape};
  Shape* old = std::exchange(line.shape, &shape);
  if (line.is_ready() && line.parent->ready.is_summarised()) line.parent->ready.resummarise(&line);
  return old;
} catch (const std::bad_alloc&) {
  return nullptr;  // the old estimate will do, and a job's end must not fail
}

Node* Balance::aged_line() const {
  const LineState* first = timers_.first();
  return first != nullptr && time_of(*first) <= now_ ? first->line : nullptr;
}

void Balance::update_key(Node& key) {
  const Rule& rule = *key.parent->rule;
  const Balancing& settings = rule.balancing;
  const Usage floor = key.parent->fair_share->floor();
  Account& account = key.account;
  const Job& job = first_job_under(key);
  const double size = value_of(expected_cost(job, rule.charge), account.share);
  const double usual = value_of(Cost::from_millionths(key.memory->charge.value_or(0)), account.share);
  const double lead = (account.usage - floor).value();

  double bias = settings.size_weight * size * (1 + (heavy_size_factor - 1) * heaviness(key));
  const double part = nodes_.size_now(*job.line);
  const Holding holding = settings.has_history() ? holding_of(key, part) : Holding::usual;
  CrowdState& crowd = *key.parent->fair_share->crowd;
  crowd.unlist(key);
  if (holding == Holding::too_little) {
    const Node* creditor = crowd.creditor;
    const double owed =
        creditor != nullptr && creditor != &key && creditor->is_ready() ? creditor->memory->owed.value() : 0;
    const double forgivable = most_rounds_forgiven * size * crowd.most_held() / part - owed;
    if (lead <= forgivable) crowd.crowded_out = {&key, crowd.crowded_out[0]};
    bias -= std::max(std::min(lead, forgivable), 0.0);
  }
  if (const std::int64_t steps = settings.ages() ? steps_of(*job.line->balance, settings.aging) : 0;
      steps > 0) {
    const double made_up = 1 - std::exp2(-static_cast<double>(steps) / steps_in_a_period);
    bias -= made_up * std::clamp(lead + bias, 0.0, most_jobs_by_aging * std::max(size, usual));
  }
  if (const Node* other = crowd.crowded_out[0];
      holding == Holding::too_much && other != nullptr && other->is_ready())
    bias = std::max(bias, (other->account.score() - account.usage).value() + size / 1'000);

  // A change of bias never takes a key below the floor, where it would be lifted and lose what it is owed.
  account.bias = std::max(Usage::near(bias), std::min(account.bias, floor - account.usage));
  if (Usage{} < key.memory->owed) pay_back(key, job, std::max(size, usual));
}

// A wide job is passed by narrow ones while it waits for room, so its user would get less than their share if
// they were only raised to the floor. They are paid back while they have more such jobs, and are kept at the
// floor meanwhile. `cost` is that of one of the key's jobs.
void Balance::pay_back(Node& key, const Job& job, double cost) {
  KeyMemory& memory = *key.memory;
  memory.owed = std::min(
      memory.owed, Usage::near(job.line->balance->kind == memory.owed_kind ? most_jobs_owed * cost : 0));
  const Usage paid = std::clamp(key.account.score() - key.parent->fair_share->floor(), Usage{}, memory.owed);
  key.account.usage = key.account.usage - paid;
  memory.owed = memory.owed - paid;
  if (Usage::near(jobs_owed_before_strict * cost) < memory.owed) job.line->balance->is_far_behind = true;
}

// A newcomer with a small job may spend a pass to go before every other key. It is then ranked as lagging,
// which lasts until it has started one job.
void Balance::join(Node& key) {
  key.memory->owed = {};
  update_key(key);
  FairShare& order = *key.parent->fair_share;
  const Node* first = key.parent->ready.first();
  Account& account = key.account;
  if (key.parent->rule->balancing.size_weight == 0 || key.running > 0 || order.floor() < account.usage ||
      order.crowd->starts_saved < CrowdState::starts_for_a_pass || first == nullptr ||
      !(first->rank < rank_by(account, 0)) || !is_small(key))
    return;
  order.crowd->starts_saved -= CrowdState::starts_for_a_pass;
  order.start_lagging(account);
  account.lagging_usage = Usage{-1};
}

// A job is small if it costs no more than one unit, such as a second, or than two of the usual jobs.
// Until a job has ended, none is usual.
bool Balance::is_small(const Node& key) const {
  const Job& job = first_job_under(key);
  const std::int64_t cost = expected_cost(job, key.parent->rule->charge).millionths();
  return cost <= million || cost / 2 <= key.parent->fair_share->mean_cost_or(0);
}

Duration Balance::learned_runtime(const Node& line) const {
  Duration time{line.meter->runtime.value_or(nodes_.runtime.value_or(first_guess.count()))};
  const LineState& state = *line.balance;
  if (state.learns) time = line.meter->memory->run_times.of(state.kind).value_or(time);
  if (state.outlook.timeout > Duration::zero()) time = std::min(time, state.outlook.timeout);
  return std::max(time, Duration{1});
}

double Balance::history_of(const Node& key, const Job* next) const {
  const Rule& rule = *key.parent->rule;
  if (!rule.balancing.has_history()) return 0;
  return key.memory->history.at(now_, rule.balancing.half_life) +
         (next == nullptr ? 0 : value_of(expected_cost(*next, rule.charge), key.account.share));
}

void Balance::count(Node& key, Cost cost) {
  const Balancing& settings = key.parent->rule->balancing;
  if (!settings.has_history()) return;
  const double added = key.memory->history.add(value_of(cost, key.account.share), now_, settings.half_life);
  key.parent->fair_share->crowd->history.add(added, now_, settings.half_life);
}

void Balance::scale_history(Node& key, double factor) {
  const Balancing& settings = key.parent->rule->balancing;
  if (!settings.has_history()) return;
  const double added = key.memory->history.add(history_of(key) * (factor - 1), now_, settings.half_life);
  key.parent->fair_share->crowd->history.add(added, now_, settings.half_life);
}

Cost Balance::note_end(Node& key, Cost whole) {
  key.memory->charge.add(whole.millionths());
  return Cost::from_millionths(nearest(static_cast<double>(whole.millionths()) * surcharge * heaviness(key)));
}

void Balance::note_held(Node& key, double size) {
  CrowdState& crowd = *key.parent->fair_share->crowd;
  // The sums start again from zero whenever they can, so that rounding errors do not add up.
  key.memory->held = key.running == 0 ? 0 : key.memory->held + size;
  crowd.held = key.parent->running == 0 ? 0 : crowd.held + size;
  if (size <= 0) return;
  crowd.peak = std::max(crowd.peak, crowd.held);
  crowd.started_in_period += size;
  if (crowd.started_in_period < 2 * crowd.peak) return;
  crowd.last_peak = std::exchange(crowd.peak, crowd.held);
  crowd.started_in_period = 0;
}

void Balance::note_start(Node& key, const Job& job, Usage lifted) {
  if (Usage{} < lifted && key.parent->rule->balancing.size_weight > 0) {
    key.memory->owed = key.memory->owed + lifted;
    key.memory->owed_kind = job.line->balance->kind;
    const Node*& creditor = key.parent->fair_share->crowd->creditor;
    if (creditor == nullptr || !creditor->is_ready() || creditor->memory->owed < key.memory->owed)
      creditor = &key;
  }
  int& saved = key.parent->fair_share->crowd->starts_saved;
  saved = std::min(saved + 1, CrowdState{}.starts_saved);
}

Cost Balance::expected_cost(const Job& job, Charge charge) const {
  const bool is_guessed = is_for_time(charge) && job.billed <= Duration::zero();
  return cost_of(job, is_guessed ? learned_runtime(*job.line) : job.billed, charge, nodes_);
}

// Returns a number from 0, for a key with no history, to 1.
double Balance::heaviness(const Node& key) const {
  if (key.memory->history.amount == 0) return 0;
  const Duration half_life = key.parent->rule->balancing.half_life;
  const double all = key.parent->fair_share->crowd->history.at(now_, half_life);
  const double own = key.memory->history.at(now_, half_life);
  return own >= heavy_part * all ? (own > 0 ? 1 : 0) : own / (heavy_part * all);
}

std::int64_t Balance::steps_of(const LineState& line, Duration aging) const {
  return std::max(now_ - line.since, Duration{}) / (aging / steps_in_a_period);
}

}  // namespace fairfeed::core
