#include "report/series.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <limits>
#include <optional>
#include <vector>

#include "sim/ledger.h"
#include "text/json.h"

namespace fairfeed::report {
namespace {

constexpr std::int64_t bins_in_a_chart = 300;
constexpr std::size_t most_changes = 600'000;    // in all the series of a policy, at a few bytes each
constexpr std::size_t most_visits = 30'000'000;  // each bin visits every account
constexpr double finest_part = 999;              // a mean is rounded to 1/999 of the largest in its series

core::Duration round_step(core::Duration span, std::int64_t bins) {
  using namespace std::chrono_literals;
  constexpr std::array<core::Duration, 10> units{24h, 1h, 1min, 1s, 100ms, 10ms, 1ms, 100us, 10us, 1us};
  const core::Duration least = span / bins + 1us;
  const core::Duration unit =
      *std::ranges::find_if(units, [&](core::Duration each) { return each <= least; });
  return (least + unit - 1us) / unit * unit;
}

// It keeps only the bins at which the value changes, since most users are idle or steady most of the time.
class Series {
 public:
  /// Returns whether the value has changed.
  bool add(std::size_t bin, double value) {
    if (value < 1e-9) value = 0;  // the difference of two large sums is not exact
    const double last = changes_.empty() ? 0 : changes_.back().value;
    if (std::abs(value - last) <= last * 1e-6) return false;
    changes_.push_back({bin, value});
    return true;
  }

  [[nodiscard]] double largest() const {
    return changes_.empty() ? 0 : std::ranges::max(changes_, {}, &Change::value).value;
  }

  // Writes [scale, the value of each bin as a whole multiple of the scale...], where -N repeats the last
  // value, which is at first zero, for N more bins. The last value lasts to the end. None is rounded to zero.
  void write(text::JsonWriter& json, double scale) const {
    json.begin_array();
    if (!changes_.empty()) json.value(scale, 6);
    std::size_t written = 0;
    long last = 0;
    for (const auto& [bin, value] : changes_) {
      const long multiple = value == 0 ? 0 : std::max(std::lround(value / scale), 1L);
      if (multiple == last) continue;
      if (bin > written) json.value(-static_cast<std::int64_t>(bin - written));
      json.value(last = multiple);
      written = bin + 1;
    }
    json.end_array();
  }

 private:
  struct Change {
    std::size_t bin;
    double value;
  };

  std::vector<Change> changes_;
};

struct Kind {
  double sim::Totals::*sum;
  std::string Timeline::*list;
};
constexpr std::array<Kind, 5> kinds{{{&sim::Totals::running, &Timeline::running},
                                     {&sim::Totals::jobs_running, &Timeline::jobs_running},
                                     {&sim::Totals::waiting, &Timeline::waiting},
                                     {&sim::Totals::service, &Timeline::service},
                                     {&sim::Totals::entitlement, &Timeline::entitlement}}};

// Returns nothing if the series change more than `changes_left` times.
std::optional<Timeline> try_timeline(const sim::Schedule& schedule, std::span<const std::size_t> row_of,
                                     std::size_t rows, std::int64_t most_bins, std::size_t changes_left) {
  const core::Duration span = schedule.end - schedule.begin;
  const core::Duration step = round_step(span, most_bins);
  const double seconds = std::chrono::duration<double>{step}.count();
  const std::int64_t bins = std::max<std::int64_t>((span + step - core::Duration{1}) / step, 1);
  Timeline timeline{schedule.begin, step, static_cast<std::size_t>(bins)};

  sim::Ledger ledger{schedule};
  std::vector<std::array<Series, kinds.size()>> series(rows);
  Series peaks;
  std::vector<sim::Totals> before(rows);
  for (std::size_t bin = 0; bin < timeline.bins; ++bin) {
    const std::vector<sim::Totals> users =
        ledger.totals_until(schedule.begin + step * static_cast<std::int64_t>(bin + 1));
    std::vector<sim::Totals> after(rows);
    for (sim::UserId user = 0; user < schedule.users; ++user) {
      for (const Kind& kind : kinds) after[row_of[user]].*kind.sum += users[user].*kind.sum;
    }
    for (std::size_t index = 0; index < rows * kinds.size(); ++index) {
      const std::size_t row = index / kinds.size();
      const auto sum = kinds.at(index % kinds.size()).sum;
      const bool has_changed =
          series[row].at(index % kinds.size()).add(bin, (after[row].*sum - before[row].*sum) / seconds);
      if (has_changed && --changes_left == 0) return std::nullopt;
    }
    peaks.add(bin, static_cast<double>(ledger.take_peak()));
    before = std::move(after);
  }

  text::JsonWriter json;
  for (std::size_t kind = 0; kind < kinds.size(); ++kind) {
    json.begin_array();
    for (const auto& row : series) row.at(kind).write(json, row.at(kind).largest() / finest_part);
    timeline.*kinds.at(kind).list = json.end_array().take();
  }
  peaks.write(json, 1);
  timeline.peaks = json.take();
  return timeline;
}

}  // namespace

Timeline timeline_of(const sim::Schedule& schedule, std::span<const std::size_t> row_of, std::size_t rows,
                     bool may_zoom) {
  for (const std::int64_t most_bins : {30 * bins_in_a_chart, 10 * bins_in_a_chart, 3 * bins_in_a_chart}) {
    if (!may_zoom || static_cast<std::size_t>(most_bins) * schedule.accounts.size() > most_visits) continue;
    auto timeline = try_timeline(schedule, row_of, rows, most_bins, most_changes);
    if (timeline) return std::move(*timeline);
  }
  return try_timeline(schedule, row_of, rows, bins_in_a_chart, std::numeric_limits<std::size_t>::max())
      .value();
}

}  // namespace fairfeed::report
