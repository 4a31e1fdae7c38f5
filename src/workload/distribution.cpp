#include "workload/distribution.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

#include <fmt/core.h>

#include "core/limits.h"
#include "text/numbers.h"

namespace fairfeed::workload {
namespace {

using document::Document;

constexpr double longest = std::chrono::duration<double>{limits::max_estimate}.count();

// The output function of SplitMix64 (Steele, Lea and Flood, 2014).
std::uint64_t scrambled(std::uint64_t x) {
  x = (x ^ (x >> 30U)) * 0xBF58476D1CE4E5B9U;
  x = (x ^ (x >> 27U)) * 0x94D049BB133111EBU;
  return x ^ (x >> 31U);
}

class NamedDistribution {
 public:
  NamedDistribution(const Document& document, const toml::table& table)
      : document_(document), table_(table) {}

  [[nodiscard]] Distribution read() const {
    const document::Names names{"uniform", "exponential", "lognormal", "pareto"};
    const std::string_view name =
        names[document_.choice(get("distribution", R"("exponential")"), "distribution", names)];
    const Distribution unbounded = shape_of(name);
    const double least = table_.contains("min") ? seconds("min") : 0;
    const double most = table_.contains("max") ? seconds("max") : longest;
    if (most < least) document_.refuse(*table_.get("max"), "max is below min", "swap them");
    return [=](Dice& dice) { return std::clamp(unbounded(dice), least, most); };
  }

 private:
  [[nodiscard]] Distribution shape_of(std::string_view name) const {
    if (name == "uniform") {
      document_.allow_only(table_, {"distribution", "min", "max"});
      return [min = seconds("min"), max = seconds("max")](Dice& dice) {
        return std::lerp(min, max, dice.uniform());
      };
    }
    if (name == "exponential") {
      document_.allow_only(table_, {"distribution", "mean", "min", "max"});
      return [mean = seconds("mean")](Dice& dice) { return mean * dice.exponential(); };
    }
    if (name == "lognormal") {
      document_.allow_only(table_, {"distribution", "median", "sigma", "min", "max"});
      return [median = seconds("median"), sigma = factor("sigma")](Dice& dice) {
        return median * std::exp(sigma * dice.normal());
      };
    }
    document_.allow_only(table_, {"distribution", "alpha", "min", "max"});
    return [min = seconds("min"), alpha = factor("alpha")](Dice& dice) {
      return min * std::pow(dice.uniform(), -1 / alpha);
    };
  }

  [[nodiscard]] const toml::node& get(std::string_view key, std::string_view example) const {
    if (!table_.contains(key)) {
      document_.refuse(table_, fmt::format("this has no \"{}\"", key),
                       fmt::format("add {} = {}", key, example));
    }
    return *table_.get(key);
  }

  [[nodiscard]] double seconds(std::string_view key) const {
    return read_seconds(document_, get(key, R"("10s")"));
  }

  [[nodiscard]] double factor(std::string_view key) const {
    constexpr std::string_view advice = "write a number from 0.1 to 10";
    const toml::node& value = get(key, "1.5");
    const double number = document_.number(
        value, [](auto& text) { return text::parse_number(text); }, advice);
    if (!(number >= 0.1 && number <= 10)) document_.refuse(value, "this value is impossible", advice);
    return number;
  }

  const Document& document_;
  const toml::table& table_;
};

}  // namespace

Dice::Dice(std::uint64_t seed, std::string_view name) : state_(scrambled(seed)) {
  for (const char c : name) state_ = scrambled(state_ + static_cast<unsigned char>(c) + 1);
}

double Dice::uniform() {
  state_ += 0x9E3779B97F4A7C15U;
  return (static_cast<double>(scrambled(state_) >> 12U) + 0.5) * 0x1p-52;
}

double Dice::exponential() { return -std::log(uniform()); }

double Dice::normal() {
  const double radius = std::sqrt(2 * exponential());
  return radius * std::cos(2 * std::numbers::pi * uniform());
}

double read_seconds(const Document& document, const toml::node& value) {
  constexpr std::string_view advice =
      R"(write seconds, or a duration like "50ms" or "2h", up to a hundred years)";
  const double seconds = document.number(
      value, [](auto& text) { return text::parse_duration(text).count(); }, advice);
  if (!(seconds >= 0 && seconds <= longest)) document.refuse(value, "this duration is impossible", advice);
  return seconds;
}

Distribution read_distribution(const Document& document, const toml::node& value) {
  if (value.is_table()) return NamedDistribution{document, *value.as_table()}.read();
  if (!value.is_array()) return [seconds = read_seconds(document, value)](Dice&) { return seconds; };
  std::vector<double> choices;
  for (const toml::node& choice : *value.as_array()) choices.push_back(read_seconds(document, choice));
  if (choices.empty()) document.refuse(value, "this list is empty", R"(write one like ["1s", "1m"])");
  return [choices](Dice& dice) { return choices[dice.below(choices.size())]; };
}

}  // namespace fairfeed::workload
