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

/// What starting a task adds to its key's usage, before the division by the key's share.
enum class Charge : std::uint8_t {
  jobs,     ///< 1
  runtime,  ///< the seconds until its lease closes
  cost,     ///< its Terms::cost
  work,     ///< those seconds, times its largest fraction of the root's Pool if there is one
};

/// Shares are from 0.000001 to 10^9.
struct FairShareOptions {
  std::map<std::string, double> shares{};
  double default_share = 1;
  Charge charge = Charge::jobs;
  std::int64_t burst = 1'000;  ///< the most tasks that a newcomer gets before it takes turns
};

struct DrfOptions {
  std::map<std::string, double> shares{};
  double default_share = 1;
};

/// Who may pass the *head*, the task that is first in order, when it does not fit a pool.
struct Backfill {
  enum class Mode : std::uint8_t { off, bounded, easy };

  static constexpr std::int64_t default_max_bypass = 64;
  static constexpr double any_lead = std::numeric_limits<double>::infinity();

  /// No one.
  static constexpr Backfill off() { return {Mode::off}; }

  /// Any task that fits, until the head has been passed `max_bypass` times or, in a fair_share node, a passer
  /// leads it by `max_lead` of usage. Then what it needs is set aside as it frees; the rest stays usable.
  static constexpr Backfill bounded(std::int64_t max_bypass = default_max_bypass,
                                    double max_lead = any_lead) {
    return {Mode::bounded, max_bypass, max_lead};
  }

  /// A task that cannot delay the head, going by each Terms::estimate.
  static constexpr Backfill easy() { return {Mode::easy}; }

  Mode mode = Mode::bounded;
  std::int64_t max_bypass = default_max_bypass;
  double max_lead = any_lead;
};

/// A token bucket: `Rate{100, 1s}`. It starts full.
struct Rate {
  double count = 1;
  std::chrono::duration<double> per{1};
  std::int64_t burst = 0;  ///< the most starts at one instant; 0 for `count`
};

/// What the policy knows of a task besides what its own functions read.
struct Terms {
  std::int64_t priority = 0;   ///< higher goes first, among the tasks of one leaf
  double cost = 1;             ///< for Charge::cost; from 0 to 10^12
  Clock::duration estimate{};  ///< of its run time, for Backfill::easy and a charge for time; 0 if unknown
};

/// What the function of a `ranked` node is told about one key. A key with no tasks is forgotten.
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

/// Why `put` did not take a task. The message has the details.
class Refused : public std::invalid_argument {
 public:
  enum class Cause : std::uint8_t {
    duplicate_id,  ///< a task with this id is queued or running
    never_fits,    ///< it needs more than a pool on its path has, or something that none has
    bad_value,     ///< such as a negative demand or cost
  };

  Refused(Cause cause, const std::string& message) : invalid_argument(message), cause_(cause) {}
  [[nodiscard]] Cause cause() const { return cause_; }

 private:
  Cause cause_;
};

}  // namespace fairfeed
