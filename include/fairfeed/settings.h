// The plain values that go into a policy, and that come with a task.
#pragma once

#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <map>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace fairfeed {

using Clock = std::chrono::steady_clock;

/// Chooses what a fair_share node charges for a task. The charge, divided by the key's share, is added to the
/// key's usage.
enum class Charge : std::uint8_t {
  jobs,     ///< 1 for each task
  runtime,  ///< the seconds from the task's start until its lease closes
  cost,     ///< the task's Terms::cost
  work,     ///< the run time, multiplied by the task's largest fraction of the root's Pool, if there is one
};

/// The settings of a fair_share node. A share is a key's weight, from 0.000001 to 10^9. A key that is not in
/// `shares` has `default_share`.
struct FairShareOptions {
  /// Returns the settings of the policy `balanced`, which suits jobs of any size with no tuning.
  static FairShareOptions balanced() {
    return {.charge = Charge::work,
            .burst = 4,
            .half_life = std::chrono::days{7},
            .size_weight = 0.5,
            .aging = std::chrono::days{1},
            .learn_runtimes = true};
  }

  std::map<std::string, double> shares{};
  double default_share = 1;
  Charge charge = Charge::jobs;
  std::int64_t burst = 1'000;  ///< the most tasks that a newly active key gets in a row before it takes turns

  /// How long it takes a key's past usage to count half as much. A key with much of the recent usage pays up
  /// to half as much again for each task. Zero means that the past is forgotten.
  std::chrono::duration<double> half_life{};

  /// How much the size of a key's next task counts against the key, from 0 to 100. Above 0, small tasks go
  /// first, both among the keys and within each one.
  double size_weight = 0;

  /// How long a task must wait to make up half of the distance by which its key is behind. Zero means never.
  std::chrono::duration<double> aging{};

  /// Whether a task with no estimate is expected to take as long as its key's earlier tasks of the same
  /// Terms::kind. This needs a charge for time.
  bool learn_runtimes = false;
};

struct DrfOptions {
  std::map<std::string, double> shares{};
  double default_share = 1;
};

/// Decides which tasks may start ahead of the *head*, the task that is first in order, while the head does
/// not fit in a pool.
struct Backfill {
  enum class Mode : std::uint8_t { off, bounded, easy };

  static constexpr std::int64_t default_max_bypass = 64;
  static constexpr double any_lead = std::numeric_limits<double>::infinity();

  /// No task may pass the head.
  static constexpr Backfill off() { return {Mode::off}; }

  /// Any task that fits may pass, until the head has been passed `max_bypass` times or, in a fair_share node,
  /// the passing key's usage exceeds the head's by `max_lead`. From then on, what the head needs is reserved
  /// for it as it becomes free, and other tasks may use only the rest.
  static constexpr Backfill bounded(std::int64_t max_bypass = default_max_bypass,
                                    double max_lead = any_lead) {
    return {Mode::bounded, max_bypass, max_lead};
  }

  /// EASY backfill: a task may pass only if it will not delay the head, judging by each task's
  /// Terms::estimate.
  static constexpr Backfill easy() { return {Mode::easy}; }

  Mode mode = Mode::bounded;
  std::int64_t max_bypass = default_max_bypass;
  double max_lead = any_lead;
};

/// A rate limit of `count` starts in each period `per`, as in `Rate{100, 1s}`. It is a token bucket, which
/// starts full.
struct Rate {
  double count = 1;
  std::chrono::duration<double> per{1};
  std::int64_t burst = 0;  ///< the most starts at one instant; 0 means `count`

  /// If true, a task takes as many tokens as it costs. It may start while one token is left, and the tasks
  /// after it then wait until the debt is paid.
  bool counts_cost = false;
};

/// What a scheduler is told of a task, besides its keys. The terms are passed to `put`.
struct Terms {
  std::int64_t priority = 0;   ///< a higher priority goes first, among the tasks of one leaf of the policy
  double cost = 1;             ///< the charge under Charge::cost, from 0 to 10^12
  Clock::duration estimate{};  ///< the expected run time, for Backfill::easy and time charges; 0 if unknown
  std::uint64_t kind = 0;      ///< any number that similar tasks share; see FairShareOptions::learn_runtimes
  Clock::time_point deadline = Clock::time_point::max();  ///< it expires if it has not started by then
};

/// Why a queued task will never run.
enum class Drop : std::uint8_t {
  shed,       ///< a bounded queue was full, and gave its place to another task
  expired,    ///< its deadline passed
  cancelled,  ///< a ThreadPool was told to cancel it
};

/// The state of one key, as passed to the rank function of a `ranked` node. A key with no tasks is forgotten,
/// so its `started` count begins again at zero.
struct KeyState {
  std::string_view key;
  double share = 1;
  std::size_t waiting = 0;
  std::size_t running = 0;
  std::uint64_t started = 0;
};

/// The keys from the root down to a node: `{}` is the root, `{"physics", "ann"}` a grandchild. A key that is
/// an integer or an enum is kept as its decimal digits.
struct Path : std::vector<std::string> {
  struct Key : std::string {
    template <std::convertible_to<std::string_view> Text>
    Key(const Text& text) : std::string(std::string_view{text}) {}
    Key(char letter) : std::string(1, letter) {}

    template <std::same_as<bool> Bool>
    Key(Bool truth) : std::string(truth ? "true" : "false") {}

    template <class Number>
    requires(std::is_enum_v<Number> || std::integral<Number>) &&
        (!std::same_as<Number, bool>)Key(Number number) {
      if constexpr (std::is_enum_v<Number>) {
        assign(std::to_string(+static_cast<std::underlying_type_t<Number>>(number)));
      } else {
        assign(std::to_string(number));
      }
    }
  };

  Path() = default;
  Path(std::initializer_list<Key> keys) : vector(keys.begin(), keys.end()) {}
  Path(std::vector<std::string> keys) : vector(std::move(keys)) {}

  template <std::convertible_to<Key> One>
  Path(const One& key) : vector(1, Key{key}) {}
};

/// Thrown when `put` does not accept a task. The message has the details.
class Refused : public std::invalid_argument {
 public:
  enum class Cause : std::uint8_t {
    duplicate_id,  ///< a task with this id is queued or running
    never_fits,    ///< the task needs more than a pool on its path has, or a resource that no pool there has
    bad_value,     ///< a value is invalid, such as a negative demand or cost
    full,          ///< a bounded queue is full, and no other task should be shed for this one
  };

  Refused(Cause cause, const std::string& message) : invalid_argument(message), cause_(cause) {}
  [[nodiscard]] Cause cause() const { return cause_; }

 private:
  Cause cause_;
};

}  // namespace fairfeed
