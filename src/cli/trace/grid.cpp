#include "cli/trace/grid.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "cli/flag.h"
#include "core/limits.h"
#include "policy/read.h"
#include "text/display.h"
#include "text/input_error.h"
#include "text/numbers.h"
#include "text/utf8.h"

namespace fairfeed::cli {
namespace {

[[noreturn]] void refuse_too_many() {
  throw std::invalid_argument(
      fmt::format("this makes over the limit of {} policies to try; give fewer values",
                  text::format_count(limits::max_candidates)));
}

// Appends the values of FIRST..LAST or FIRST..LAST:STEP. All three must end in the same unit, if any.
void append_range(std::vector<std::string>& values, std::string_view range) {
  constexpr const char* advice = "write a range like 1..8 or 10ms..90ms:20ms, in one unit, from low to high";
  const std::size_t dots = range.find("..");
  const std::size_t colon = range.find(':', dots);
  const std::string_view written = range.substr(0, dots);
  const std::string_view unit =
      written.substr(std::min(written.find_first_not_of("-0123456789."), written.size()));
  const auto number = [&](std::string_view part) {
    if (!part.ends_with(unit)) throw std::invalid_argument(advice);
    try {
      return text::parse_number(part.substr(0, part.size() - unit.size()));
    } catch (const std::invalid_argument&) {
      throw std::invalid_argument(advice);
    }
  };
  const double first = number(written);
  const double last = number(range.substr(0, colon).substr(dots + 2));
  const double step = colon == std::string_view::npos ? 1 : number(range.substr(colon + 1));
  if (step <= 0 || last < first) throw std::invalid_argument(advice);
  const double steps = std::floor((last - first) / step + 1e-9);
  if (steps + static_cast<double>(values.size()) >= limits::max_candidates) refuse_too_many();
  for (int i = 0; i <= static_cast<int>(steps); ++i)
    values.push_back(fmt::format("{:.12g}{}", first + i * step, unit));
}

std::vector<std::string> parse_values(std::string_view list) {
  std::vector<std::string> values;
  for (std::size_t at = 0; at <= list.size();) {
    const std::size_t end = std::min(list.find(',', at), list.size());
    const std::string_view value = text::trimmed(list.substr(at, end - at));
    if (value.empty() || !text::is_utf8(value))
      throw std::invalid_argument("a value is missing; write a list like 1,2,4");
    if (value.find("..") == std::string_view::npos) {
      values.emplace_back(value);
    } else {
      append_range(values, value);
    }
    at = end + 1;
  }
  return values;
}

}  // namespace

Grid::Grid(PolicyText base, const std::vector<std::string>& flags) : base_(std::move(base)) {
  for (const std::string& flag : flags) {
    try {
      const std::size_t equals = flag.rfind('=');
      if (equals == std::string::npos)
        throw std::invalid_argument("write KEY=VALUES, like --vary burst=0,10,100");
      Axis axis{policy::find_key(base_.text, text::trimmed(std::string_view{flag}.substr(0, equals))),
                parse_values(std::string_view{flag}.substr(equals + 1))};
      if (std::ranges::count(axes_, axis.key, &Axis::key) > 0)
        throw std::invalid_argument("this key is varied already");
      if ((size_ *= axis.values.size()) > limits::max_candidates) refuse_too_many();
      axes_.push_back(std::move(axis));
    } catch (const std::invalid_argument& error) {
      refuse_flag("--vary", flag, error.what());
    }
  }
}

std::vector<policy::KeyPath> Grid::paths() const {
  std::vector<policy::KeyPath> all(axes_.size());
  std::ranges::transform(axes_, all.begin(), &Axis::key);
  return all;
}

std::vector<std::string> Grid::keys() const {
  std::vector<std::string> all(axes_.size());
  std::ranges::transform(axes_, all.begin(), [](const Axis& axis) { return policy::to_string(axis.key); });
  return all;
}

std::vector<std::string> Grid::values(std::size_t candidate) const {
  std::vector<std::string> chosen(axes_.size());
  for (std::size_t i = axes_.size(); i-- > 0; candidate /= axes_[i].values.size())
    chosen[i] = axes_[i].values[candidate % axes_[i].values.size()];
  return chosen;
}

std::string Grid::text(std::size_t candidate) const {
  std::string changed = base_.text;
  const std::vector<std::string> chosen = values(candidate);
  for (std::size_t i = 0; i < axes_.size(); ++i)
    changed = policy::with_value(changed, axes_[i].key, chosen[i]);
  return changed;
}

policy::Spec Grid::spec(std::size_t candidate) const {
  try {
    return policy::read_policy(base_.name, text(candidate));
  } catch (const text::InputError& error) {
    std::vector<std::string> settings = keys();
    const std::vector<std::string> chosen = values(candidate);
    for (std::size_t i = 0; i < settings.size(); ++i)
      settings[i] = text::printable(settings[i] + "=" + chosen[i]);
    throw text::InputError(fmt::format("fairfeed: --vary {} makes this mistake in the policy:\n{}",
                                       fmt::join(settings, " with "), error.what()));
  }
}

}  // namespace fairfeed::cli
