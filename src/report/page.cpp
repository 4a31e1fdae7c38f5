#include "report/page.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <functional>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "report/json.h"
#include "sim/ledger.h"
#include "text/json.h"
#include "web_assets.h"

namespace fairfeed::report {
namespace {

using namespace std::chrono_literals;
using core::Duration;

constexpr std::size_t most_rows = 1'000;
constexpr std::int64_t most_bins = 300;
constexpr double finest_part = 999;  // a series is rounded to 1/999 of its largest value

double seconds_in(Duration time) { return std::chrono::duration<double>{time}.count(); }

Duration round_step(Duration span) {
  constexpr std::array<Duration, 10> units{24h, 1h, 1min, 1s, 100ms, 10ms, 1ms, 100us, 10us, 1us};
  const Duration least = span / most_bins + 1us;
  const Duration unit = *std::ranges::find_if(units, [&](Duration each) { return each <= least; });
  return (least + unit - 1us) / unit * unit;
}

// Writes a series as [scale, first bin, values in whole multiples of the scale...], without the zeros at
// either end. A value that is not zero is never rounded to zero.
void write_packed(text::JsonWriter& json, const std::vector<double>& series) {
  const auto is_something = [](double value) { return value > 1e-9; };
  const auto first = std::ranges::find_if(series, is_something);
  if (first == series.end()) return static_cast<void>(json.begin_array().end_array());
  const auto last = std::find_if(series.rbegin(), series.rend(), is_something).base();
  const double scale = *std::max_element(first, last) / finest_part;
  json.begin_array().value(scale, 6).value(first - series.begin());
  for (auto value = first; value != last; ++value)
    json.value(is_something(*value) ? std::max(std::lround(*value / scale), 1L) : 0);
  json.end_array();
}

constexpr std::array<std::size_t, 27> percents_shown{0,  5,  10, 15, 20, 25, 30, 35, 40, 45, 50, 55, 60, 65,
                                                     70, 75, 80, 85, 88, 90, 92, 94, 96, 97, 98, 99, 100};

void write_percentiles(text::JsonWriter& json, std::span<Duration> waits) {
  std::ranges::sort(waits);
  json.begin_array();
  for (const std::size_t percent : percents_shown)
    json.value(seconds_in(waits[sim::position_of(percent, waits.size())]), 4);
  json.end_array();
}

}  // namespace

Page::Page(std::span<const sim::Job> jobs, std::size_t users) {
  std::vector<double> work(users, -1);
  for (const sim::Job& job : jobs) work[job.user] = std::max(work[job.user], 0.0) + seconds_in(job.runtime);
  for (sim::UserId user = 0; user < users; ++user) {
    if (work[user] >= 0) shown_.push_back(user);
  }
  std::ranges::stable_sort(shown_, std::greater{}, [&](sim::UserId user) { return work[user]; });
  others_ = shown_.size() - std::min(shown_.size(), most_rows);
  shown_.resize(shown_.size() - others_);
  row_of_.assign(users, shown_.size());
  for (std::size_t row = 0; row < shown_.size(); ++row) row_of_[shown_[row]] = row;
}

void Page::add(const sim::Schedule& schedule) {
  Charts& charts = charts_.emplace_back(Charts{schedule.has_machine, schedule.begin});
  add_timeline(schedule, charts);
  add_waits(schedule, charts);
}

// Each row gets four series: running, waiting, service and entitlement. Each value is the mean over one bin.
void Page::add_timeline(const sim::Schedule& schedule, Charts& charts) const {
  constexpr std::array sums{&sim::Totals::running, &sim::Totals::waiting, &sim::Totals::service,
                            &sim::Totals::entitlement};
  const Duration step = round_step(schedule.end - schedule.begin);
  const auto bins = static_cast<std::size_t>(
      std::max<std::int64_t>((schedule.end - schedule.begin + step - 1us) / step, 1));
  const std::size_t rows = shown_.size() + (others_ > 0 ? 1 : 0);
  std::vector<std::vector<double>> series(rows * sums.size(), std::vector<double>(bins));

  sim::Ledger ledger{schedule};
  std::vector<sim::Totals> before(schedule.users);
  for (std::size_t bin = 0; bin < bins; ++bin) {
    std::vector<sim::Totals> after =
        ledger.totals_until(schedule.begin + step * static_cast<std::int64_t>(bin + 1));
    for (sim::UserId user = 0; user < schedule.users; ++user) {
      for (std::size_t i = 0; row_of_[user] < rows && i < sums.size(); ++i)
        series[row_of_[user] * sums.size() + i][bin] +=
            (after[user].*sums.at(i) - before[user].*sums.at(i)) / seconds_in(step);
    }
    before = std::move(after);
  }

  text::JsonWriter json;
  json.begin_array();
  for (const std::vector<double>& one : series) write_packed(json, one);
  charts.step = step;
  charts.bins = bins;
  charts.series = json.end_array().take();
}

void Page::add_waits(const sim::Schedule& schedule, Charts& charts) const {
  sim::Waits waits{schedule};
  text::JsonWriter json;
  json.begin_array();
  for (const sim::UserId user : shown_) write_percentiles(json, waits.of(user));
  charts.user_waits = json.end_array().take();
  write_percentiles(json, waits.all());
  charts.waits = json.take();
}

std::string Page::data_of(const Results& results) const {
  text::JsonWriter json;
  json.begin_object().member("trace", results.trace).key("users").begin_array();
  for (const sim::UserId user : shown_) json.value(results.users[user]);
  json.end_array().member("others", others_).key("remarks").begin_array();
  for (const Remark& remark : results.remarks) json.value(remark.text);
  json.end_array().key("percents").begin_array();
  for (const std::size_t percent : percents_shown) json.value(percent);
  json.end_array().key("policies").begin_array();
  std::size_t index = 0;
  for (const auto& [name, label, metrics] : results.policies) {
    write_members(json.begin_object().member("name", label), metrics);
    json.key("users").begin_array();
    for (const sim::UserId user : shown_) {
      write_members(json.begin_object(), metrics.users[user]);
      json.end_object();
    }
    const Charts& charts = charts_.at(index++);
    json.end_array()
        .member("has_machine", charts.has_machine)
        .member("begin", seconds_in(charts.begin))
        .member("step", seconds_in(charts.step))
        .member("bins", charts.bins);
    json.key("series")
        .raw(charts.series)
        .key("user_waits")
        .raw(charts.user_waits)
        .key("waits")
        .raw(charts.waits)
        .end_object();
  }
  return json.end_array().end_object().take();
}

std::string Page::html(const Results& results) const {
  std::string data;
  for (const char c : data_of(results))
    c == '<' ? data += "\\u003c" : data += c;  // so that no text in the data can close the script element

  // The data goes in last, so that nothing in it is mistaken for a placeholder.
  std::string page{web::report_html};
  const auto fill = [&](std::string_view place, std::string_view open, std::string_view content,
                        std::string_view close) {
    page.replace(page.find(place), place.size(), fmt::format("{}{}{}", open, content, close));
  };
  fill("<!-- styles -->", "<style>\n", web::styles, "</style>");
  fill("<!-- uplot -->", "<script>\n", web::uplot, "</script>");
  fill("<!-- script -->", "<script type=\"module\">\n", web::report_script, "</script>");
  fill("<!-- data -->", R"(<script type="application/json" id="data">)", data, "</script>");
  return page;
}

}  // namespace fairfeed::report
