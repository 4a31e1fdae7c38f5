#include "core/limit.h"

#include <cassert>
#include <functional>

#include "core/node.h"

namespace fairfeed::core {
namespace {

// A job with no estimate might end at once, so nothing may count on its running longer.
Time expected_end(const Shape& shape, Time taken) {
  return shape.estimate == endless ? taken : taken + shape.estimate;
}

// Jobs that pass a head and then run over could put it off for ever. So once it has been passed this often,
// or its key has fallen behind, those jobs count as ending at any moment.
constexpr std::int64_t passes_before_distrust = 1'024;

// Returns whether one key has passed the line's so often that the floor has left it behind; see floors.cpp.
bool is_lagging(const Node& line) {
  for (const Node* node = &line; node != nullptr && line.balance; node = node->parent) {
    if (node->memory && node->account.is_lagging && !node->account.has_a_pass()) return true;
  }
  return false;
}

bool has_own_estimate(const Job& job) { return job.line->balance->outlook.estimate > Duration::zero(); }

Time timeout_of(const Job& job) {
  const Duration timeout = job.line->balance->outlook.timeout;
  return timeout > Duration::zero() ? job.started() + timeout : Time::max();
}

// Returns when the job will count as having run over, if it ever will. Many jobs take a little longer than
// they say, so those get an eighth more. A learned estimate has a margin already.
Time overrun_of(const Job& job, Time expected) {
  if (!learns(*job.line) || expected >= timeout_of(job)) return Time::max();
  return has_own_estimate(job) ? expected + (expected - job.started()) / 8 : expected;
}

// A job that outlasts its own estimate gets twice as long. One that outlasts similar jobs gets eight times as
// long, since they have proved a poor guide.
Time extended(const Job& job, Time expected, Time now) {
  while (expected <= now)
    expected += std::max(expected - job.started(), Duration{1}) * (has_own_estimate(job) ? 1 : 7);
  return std::min(expected, timeout_of(job));
}

}  // namespace

Limit::Limit(Node& node, const OwnLimit& rule, Shapes& shapes)
    : shapes_(shapes), backfill_(rule.backfill), owner_(&node), lends_(rule.lends) {
  for (const auto& [name, amount] : rule.capacity) stocks_.push_back({shapes.id_of(name), to_amount(amount)});
}

Limit::Limit(const SharedLimit& rule, Shapes& shapes, detail::PoolListener& listener)
    : shapes_(shapes),
      backfill_(rule.backfill),
      pool_(rule.pool),
      listener_(&listener),
      serial_(detail::PoolListener::serial_of(*pool_)) {
  for (const std::string& name : pool_->resources()) stocks_.push_back({shapes.id_of(name)});
  read_pool();
  resized_ = false;
  listener.listen_to(*pool_);
}

Limit::~Limit() {
  if (pool_) listener_->leave(*pool_);
}

void Limit::plan(const Node& head_line, bool is_overdue, Time now) {
  if (backfill_.mode == Backfill::Mode::easy) return look_ahead(head_line, now);
  for (Stock& stock : stocks_) {
    stock.spare =
        is_overdue ? std::max<Amount>(stock.free() - stock.taken_by(shape_of(head_line)), 0) : stock.free();
  }
}

// EASY backfill (Lifka, 1995): find when enough running jobs will have ended for the head to fit. A job may
// pass the head if it will end by then, or if it fits in what the head will leave free. A head whose key
// is far behind keeps all of what it lacks, so that the key's next jobs find room too.
void Limit::look_ahead(const Node& head_line, Time now) {
  extend_overruns(now);
  const Shape& head_shape = shape_of(head_line);
  const auto head_fits = [&] {
    return all([&](const Stock& stock) { return head_shape[stock.id] <= std::max<Amount>(stock.spare, 0); });
  };
  const auto count_as_free = [&](const Ending& ending) {
    for (Stock& stock : stocks_) stock.spare += stock.taken_by(shape_of(*ending.job->line));
  };
  const bool is_far_behind = head_line.balance && head_line.balance->is_far_behind;
  const bool is_overdue =
      head_line.balance &&
      head_line.passed >= (is_far_behind || is_lagging(head_line) ? 1 : passes_before_distrust);
  const auto is_distrusted = [&](const Ending& ending) {
    return is_overdue && ending.has_run_over && ending.serial >= head_line.balance->passed_from;
  };
  for (Stock& stock : stocks_) stock.spare = stock.capacity - stock.used;
  for (std::size_t index = 0; is_overdue && index < endings_.size(); ++index) {
    if (is_distrusted(endings_[index])) count_as_free(endings_[index]);
  }
  Time start = Time::min();
  // NOLINTNEXTLINE(modernize-loop-convert): Clang 14 cannot compile the views of libstdc++ 12
  for (auto ending = endings_.rbegin(); ending != endings_.rend(); ++ending) {
    if (ending->expected > start && head_fits()) break;
    if (is_distrusted(*ending)) continue;
    start = ending->expected;
    count_as_free(*ending);
  }
  head_fits_at_ = std::max(start, now);
  window_ = head_fits() && start > now ? start - now : Duration{-1};
  for (Stock& stock : stocks_) {
    const bool keeps_all = is_far_behind && head_shape[stock.id] > stock.free();
    stock.spare = keeps_all ? 0 : std::max<Amount>(stock.spare - stock.taken_by(head_shape), 0);
  }
}

void Limit::extend_overruns(Time now) {
  next_overrun_ = Time::max();
  for (std::size_t index = endings_.size(); index > 0;) {
    Ending ending = endings_[index - 1];
    const Time overrun = overrun_of(*ending.job, ending.expected);
    if (overrun > now) {
      next_overrun_ = std::min(next_overrun_, overrun);
      if (ending.expected > now) break;
      --index;
      continue;
    }
    ending.expected = extended(*ending.job, ending.expected, now);
    ending.has_run_over = true;
    endings_.erase(endings_.begin() + static_cast<std::ptrdiff_t>(index - 1));
    expect(ending);
  }
}

void Limit::expect(const Ending& ending) {
  endings_.insert(std::ranges::upper_bound(endings_, ending.expected, std::greater{}, &Ending::expected),
                  ending);
}

void Limit::set_aside(const Shape& shape, Amount sign) {
  for (Stock& stock : stocks_) {
    stock.used += sign * stock.taken_by(shape);
    stock.aside += sign * stock.taken_by(shape);
    assert(stock.aside >= 0);
  }
}

void Limit::set_capacity(ResourceId id, Amount capacity, bool is_threshold) {
  const auto known = std::ranges::find(stocks_, id, &Stock::id);
  Stock& stock = known == stocks_.end() ? stocks_.emplace_back(Stock{id}) : *known;
  stock.capacity = capacity;
  stock.is_threshold = is_threshold;
}

void Limit::resize(const Resources& capacity) {
  for (Stock& stock : stocks_) {
    const std::string& name = shapes_.name_of(stock.id);
    if (capacity.contains(name)) stock.capacity = to_amount(capacity[name]);
  }
}

void Limit::read_pool() {
  for (Stock& stock : stocks_) {
    const Amount capacity = capacity_now(stock);
    if (std::exchange(stock.capacity, capacity) != capacity) resized_ = true;
    stock.used = capacity - std::min(to_amount(pool_->available(shapes_.name_of(stock.id))), capacity);
  }
}

Amount Limit::capacity_now(const Stock& stock) const {
  return pool_ ? to_amount(pool_->capacity(shapes_.name_of(stock.id))) : stock.capacity;
}

void Limit::reserve() {
  if (backfill_.mode == Backfill::Mode::easy && endings_.size() == endings_.capacity()) {
    endings_.reserve(2 * endings_.size() + 1);
  }
}

void Limit::take(const Job& job, Time now, std::uint64_t serial) {
  const Shape& shape = shape_of(*job.line);
  for (Stock& stock : stocks_) stock.used += stock.taken_by(shape);
  if (backfill_.mode == Backfill::Mode::easy) expect({expected_end(shape, now), &job, serial});
}

void Limit::give_back(const Job& job) {
  const Shape& shape = shape_of(*job.line);
  for (Stock& stock : stocks_) stock.used -= stock.taken_by(shape);
  if (pool_) return_to_pool(shape);
  if (backfill_.mode != Backfill::Mode::easy) return;
  const auto from = learns(*job.line) ? endings_.begin()
                                      : std::ranges::lower_bound(endings_, expected_end(shape, job.started()),
                                                                 std::greater{}, &Ending::expected);
  const auto own = std::ranges::find(from, endings_.end(), &job, &Ending::job);
  assert(own != endings_.end());
  endings_.erase(own);
}

}  // namespace fairfeed::core
