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
constexpr double finest_part = 999;  // of a series' largest value

double seconds_in(Duration time) { return std::chrono::duration<double>{time}.count(); }

Duration round_step(Duration span) {
  constexpr std::array<Duration, 10> units{24h, 1h, 1min, 1s, 100ms, 10ms, 1ms, 100us, 10us, 1us};
  const Duration least = span / most_bins + 1us;
  const Duration unit = *std::ranges::find_if(units, [&](Duration each) { return each <= least; });
  return (least + unit - 1us) / unit * unit;
}

// [scale, first bin, whole multiples of the scale...], without the zeros at either end. Only zero becomes
// zero.
std::string packed(const std::vector<double>& series) {
  const auto is_something = [](double value) { return value > 1e-9; };
  const auto first = std::ranges::find_if(series, is_something);
  if (first == series.end()) return "[]";
  const auto last = std::find_if(series.rbegin(), series.rend(), is_something).base();
  const double scale = *std::max_element(first, last) / finest_part;
  std::string json = fmt::format("[{:.6g},{}", scale, first - series.begin());
  for (auto value = first; value != last; ++value)
    json.append(",").append(
        fmt::format_int{is_something(*value) ? std::max(std::lround(*value / scale), 1L) : 0}.c_str());
  return json + "]";
}

std::string percentiles_of(std::span<Duration> waits, std::span<const std::size_t> percents) {
  std::ranges::sort(waits);
  std::vector<double> values;
  for (const std::size_t percent : percents)
    values.push_back(seconds_in(waits[sim::position_of(percent, waits.size())]));
  return fmt::format("[{:.4g}]", fmt::join(values, ","));
}

constexpr std::array<std::size_t, 27> percents_shown{0,  5,  10, 15, 20, 25, 30, 35, 40, 45, 50, 55, 60, 65,
                                                     70, 75, 80, 85, 88, 90, 92, 94, 96, 97, 98, 99, 100};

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
  charts_.push_back(fmt::format(R"("has_machine":{},{},{})", schedule.has_machine, timeline_of(schedule),
                                waits_of(schedule)));
}

// Each row has four series in turn, of means over a bin.
std::string Page::timeline_of(const sim::Schedule& schedule) const {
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

  std::vector<std::string> texts(series.size());
  std::ranges::transform(series, texts.begin(), packed);
  return fmt::format(R"("begin":{},"step":{},"bins":{},"series":[{}])", seconds_in(schedule.begin),
                     seconds_in(step), bins, fmt::join(texts, ",\n"));
}

std::string Page::waits_of(const sim::Schedule& schedule) const {
  sim::Waits waits{schedule};
  std::vector<std::string> by_user;
  by_user.reserve(shown_.size());
  for (const sim::UserId user : shown_) by_user.push_back(percentiles_of(waits.of(user), percents_shown));
  return fmt::format(R"("user_waits":[{}],"waits":{})", fmt::join(by_user, ","),
                     percentiles_of(waits.all(), percents_shown));
}

std::string Page::data_of(const Results& results) const {
  std::vector<std::string> names;
  names.reserve(shown_.size());
  for (const sim::UserId user : shown_) names.push_back(text::json_string(results.users[user]));
  std::vector<std::string> remarks;
  remarks.reserve(results.remarks.size());
  for (const Remark& remark : results.remarks) remarks.push_back(text::json_string(remark.text));

  std::vector<std::string> policies;
  for (const auto& [name, label, metrics] : results.policies) {
    std::vector<std::string> users;
    users.reserve(shown_.size());
    for (const sim::UserId user : shown_) users.push_back("{" + members_of(metrics.users[user]) + "}");
    policies.push_back(fmt::format(R"({{"name":{},{},"users":[{}],{}}})", text::json_string(label),
                                   members_of(metrics), fmt::join(users, ",\n"),
                                   charts_.at(policies.size())));
  }
  return fmt::format(
      R"({{"trace":{},"users":[{}],"others":{},"remarks":[{}],"percents":[{}],"policies":[{}]}})",
      text::json_string(results.trace), fmt::join(names, ","), others_, fmt::join(remarks, ","),
      fmt::join(percents_shown, ","), fmt::join(policies, ",\n"));
}

std::string Page::html(const Results& results) const {
  std::string data;
  for (const char c : data_of(results))
    c == '<' ? data += "\\u003c" : data += c;  // so no text can end the script

  // The data goes in last, so that nothing in it is taken for a place to fill.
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
