#include "report/tables.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "text/display.h"
#include "text/numbers.h"
#include "text/table.h"

namespace fairfeed::report {
namespace {

using Row = std::vector<std::string>;
using Seconds = std::chrono::duration<double>;

constexpr std::size_t users_in_a_table = 100;
constexpr std::size_t users_in_a_comparison = 30;
constexpr std::size_t users_for_classes = 10;
constexpr std::size_t users_singled_out = 2;
constexpr double least_change = 0.005;
constexpr std::size_t name_width = 40;

std::string count_of(std::size_t count) { return text::format_count(static_cast<std::int64_t>(count)); }

// Its unit suits `lowest`, so that rates side by side share one.
std::string shown_rate(double per_second, double lowest) {
  if (per_second == 0) return "-";
  constexpr std::array<std::pair<char, double>, 4> units{{{'s', 1}, {'m', 60}, {'h', 3'600}, {'d', 86'400}}};
  const auto* unit = std::find_if(units.begin(), units.end() - 1, [&](const auto& each) {
    return (lowest > 0 ? lowest : per_second) * each.second >= 1;
  });
  const double rate = per_second * unit->second;
  if (rate >= 99.95) return fmt::format("{}/{}", text::format_count(std::llround(rate)), unit->first);
  return fmt::format("{:.{}f}/{}", rate, rate < 1 ? 2 : 1, unit->first);
}

std::string shown_slowdown(double slowdown, double /*lowest*/) {
  return slowdown < 999.995 ? fmt::format("{:.2f}", slowdown) : text::format_count(std::llround(slowdown));
}

std::string shown_seconds(double seconds, double /*lowest*/) { return shown_time(Seconds{seconds}); }

struct Measure {
  std::string_view title;
  double (*of)(const Figures&);
  std::string (*shown)(double value, double lowest);
  bool shows_change = false;
};

constexpr Measure finished{"finished", [](const Figures& f) { return Seconds{f.finish}.count(); },
                           shown_seconds};
constexpr Measure throughput{"throughput", [](const Figures& f) { return f.throughput; }, shown_rate, true};
constexpr Measure mean_wait{"mean wait", [](const Figures& f) { return f.mean_wait.count(); }, shown_seconds,
                            true};
constexpr Measure median_wait{"median wait", [](const Figures& f) { return Seconds{f.median_wait}.count(); },
                              shown_seconds};
constexpr Measure p99_wait{"p99 wait", [](const Figures& f) { return Seconds{f.p99_wait}.count(); },
                           shown_seconds, true};
constexpr Measure slowdown{"slowdown", [](const Figures& f) { return f.mean_bounded_slowdown; },
                           shown_slowdown};
constexpr std::array all_measures{finished, throughput, mean_wait, median_wait, p99_wait, slowdown};

Row row_of(std::string name, const Figures& figures, double lowest_throughput = 0) {
  Row row{std::move(name), count_of(figures.jobs)};
  for (const Measure& measure : all_measures)
    row.push_back(measure.shown(measure.of(figures), lowest_throughput));
  return row;
}

Row heading_with(std::string first) {
  Row row{std::move(first), "jobs"};
  for (const Measure& measure : all_measures) row.emplace_back(measure.title);
  return row;
}

std::string lines_of(const std::vector<Row>& rows) {
  std::string lines;
  for (const std::string& line : text::align(rows, 1)) lines.append(line).append("\n");
  return lines;
}

std::string users_left_out(const Results& results, std::size_t shown) {
  const std::size_t rest = results.busiest_users(results.users.size()).size() - shown;
  if (rest == 0) return "";
  return fmt::format("and {} with fewer jobs; --json lists them all\n",
                     text::format_count(static_cast<std::int64_t>(rest), "user"));
}

std::string by_policy(const Results& results) {
  std::vector<Row> rows{heading_with("policy")};
  rows[0].insert(rows[0].end(), {"utilization", "fairness"});
  const auto throughput_of = [](const PolicyResult& policy) { return policy.metrics.throughput; };
  const double lowest = throughput_of(*std::ranges::min_element(results.policies, {}, throughput_of));
  for (const auto& [name, label, metrics] : results.policies) {
    Row& row = rows.emplace_back(row_of(text::clipped(label, name_width), metrics, lowest));
    row.push_back(fmt::format("{:.1f}%", 100 * metrics.utilization));
    row.push_back(fmt::format("{:.3f}", metrics.fairness));
  }
  return lines_of(rows);
}

std::string by_user(const Results& results) {
  std::vector<Row> rows{heading_with("user")};
  rows[0].emplace_back("service/entitlement");
  const std::vector<sim::UserId> users = results.busiest_users(users_in_a_table);
  for (const sim::UserId user : users) {
    const UserFigures& figures = results.policies[0].metrics.users[user];
    rows.emplace_back(row_of(text::clipped(results.users[user], name_width), figures))
        .push_back(figures.entitlement.count() > 0
                       ? fmt::format("{:.2f}", figures.service / figures.entitlement)
                       : "-");
  }
  return lines_of(rows) + users_left_out(results, users.size());
}

std::string cell_of(const Measure& measure, const Figures& before, const Figures& after, double lowest = 0) {
  const std::string change = measure.shows_change ? shown_change(measure.of(before), measure.of(after)) : "";
  return measure.shown(measure.of(after), lowest) + (change.empty() ? "" : " (" + change + ")");
}

std::string by_class(const Results& results) {
  const sim::Metrics& first = results.policies[0].metrics;
  if (first.light.users == 0 || first.light.users + first.heavy.users < users_for_classes) return "";
  const auto named = [](std::size_t users, std::string_view kind) {
    return fmt::format("{} {}:", count_of(users), kind);
  };
  std::vector<Row> rows{{"", named(first.light.users, "light"), "", named(first.heavy.users, "heavy"), ""},
                        {"policy", "mean wait", "p99 wait", "mean wait", "p99 wait"}};
  for (const auto& [name, label, metrics] : results.policies) {
    rows.push_back({text::clipped(label, name_width), cell_of(mean_wait, first.light, metrics.light),
                    cell_of(p99_wait, first.light, metrics.light),
                    cell_of(mean_wait, first.heavy, metrics.heavy),
                    cell_of(p99_wait, first.heavy, metrics.heavy)});
  }
  return "\n" + lines_of(rows);
}

std::string side_by_side(const Results& results) {
  const std::vector<sim::UserId> users = results.busiest_users(users_in_a_comparison);
  std::vector<Row> rows{{"", ""}, {"user", "jobs"}};
  const std::vector<UserFigures>& first = results.policies[0].metrics.users;
  for (const sim::UserId user : users)
    rows.push_back({text::clipped(results.users[user], name_width), count_of(first[user].jobs)});

  for (const Measure& measure : results.policies.size() == 2
                                    ? std::vector{mean_wait, throughput, p99_wait, finished}
                                    : std::vector{mean_wait, p99_wait}) {
    for (const PolicyResult& policy : results.policies) {
      rows[0].emplace_back(&policy == results.policies.data() ? fmt::format("{}:", measure.title) : "");
      rows[1].push_back(text::clipped(policy.label, name_width));
      for (std::size_t i = 0; i < users.size(); ++i) {
        const Figures& before = first[users[i]];
        const double lowest =
            std::min(measure.of(before), measure.of(results.policies[1].metrics.users[users[i]]));
        rows[i + 2].push_back(cell_of(measure, before, policy.metrics.users[users[i]], lowest));
      }
    }
  }
  return lines_of(rows) + users_left_out(results, users.size());
}

// Lists the users whose `measure` moves in the direction of `sign`. They are ranked by the change in time,
// times their number of jobs, so that a user with one unlucky job does not come first. A change that rounding
// hides comes last.
std::string users_moved(const Results& results, const PolicyResult& policy, const Measure& measure,
                        double sign) {
  const std::vector<UserFigures>& first = results.policies[0].metrics.users;
  const auto before = [&](sim::UserId user) { return measure.of(first[user]); };
  const auto after = [&](sim::UserId user) { return measure.of(policy.metrics.users[user]); };
  const auto gap = [&](sim::UserId user) { return sign * (after(user) - before(user)); };
  std::vector<sim::UserId> users = results.busiest_users(results.users.size());
  std::erase_if(users, [&](sim::UserId user) { return gap(user) <= least_change * before(user); });
  std::ranges::stable_sort(users, std::greater{}, [&](sim::UserId user) {
    const auto jobs = static_cast<double>(first[user].jobs);
    const auto time_of = [&](double value) {
      return measure.of == throughput.of && value > 0 ? jobs / value : value;
    };
    return std::abs(time_of(after(user)) - time_of(before(user))) * jobs;
  });
  const auto shown = [&](sim::UserId user) {
    const double lowest = std::min(before(user), after(user));
    return std::pair{measure.shown(before(user), lowest), measure.shown(after(user), lowest)};
  };
  std::stable_partition(users.begin(), users.end(),
                        [&](sim::UserId user) { return shown(user).first != shown(user).second; });
  std::vector<std::string> named;
  for (const sim::UserId user : std::span{users}.first(std::min(users.size(), users_singled_out))) {
    const auto [from, to] = shown(user);
    const std::string change = from == to ? fmt::format("by {:.1f}%", 100 * gap(user) / before(user))
                                          : fmt::format("from {} to {}", from, to);
    named.push_back(text::quote(results.users[user]) + " " + change);
  }
  if (users.size() > named.size())
    named.push_back(fmt::format("and {} more", count_of(users.size() - named.size())));
  return fmt::to_string(fmt::join(named, ", "));
}

std::string who_gains(const Results& results, const PolicyResult& policy) {
  std::string lines;
  for (const double sign : {1.0, -1.0}) {
    for (const auto& [measure, better] : {std::pair{mean_wait, -1.0}, {throughput, 1.0}}) {
      const std::string users = users_moved(results, policy, measure, sign * better);
      if (!users.empty())
        lines += fmt::format("  {} in {}: {}\n", sign > 0 ? "gains" : "pays", measure.title, users);
    }
  }
  return fmt::format("{} against {}\n{}", text::printable(policy.label),
                     text::printable(results.policies[0].label),
                     lines.empty() ? "  no user gains or pays\n" : lines);
}

std::string stops_and_cuts(const Results& results) {
  std::string lines;
  for (const auto& [name, label, metrics] : results.policies) {
    if (results.preempts) {
      lines += fmt::format("{}: {}, which lost {:.2f}% of the work\n", text::printable(label),
                           text::format_count(static_cast<std::int64_t>(metrics.stops), "preemption"),
                           100 * metrics.lost_work);
    }
    if (metrics.cut > 0) {
      lines += fmt::format("{}: ended {} at max_runtime\n", text::printable(label),
                           text::format_count(static_cast<std::int64_t>(metrics.cut), "job"));
    }
  }
  return lines.empty() ? "" : "\n" + lines;
}

}  // namespace

std::string shown_time(Seconds time) {
  const auto exact = std::chrono::round<core::Duration>(time);
  if (exact.count() >= 100) return text::format_duration(exact);
  return exact.count() == 0 ? "0" : fmt::format("{}us", exact.count());
}

std::string shown_change(double before, double after) {
  if (before <= 0) return after > 0 ? "from 0" : "";
  if (std::abs(after / before - 1) < least_change) return "";
  if (after >= 10 * before) return "×" + text::format_count(std::llround(after / before));
  return fmt::format("{:+.0f}%", std::max(100 * (after / before - 1), after > 0 ? -99.0 : -100.0));
}

std::string as_tables(const Results& results) {
  const bool compared = results.policies.size() > 1;
  std::string tables = (compared ? side_by_side(results) : by_user(results)) + "\n" + by_policy(results) +
                       by_class(results) + stops_and_cuts(results);
  for (const PolicyResult& policy : std::span{results.policies}.subspan(1))
    tables += "\n" + who_gains(results, policy);
  if (!results.remarks.empty()) tables += "\n";
  for (const Remark& remark : results.remarks) tables.append(remark.text).append("\n");
  return tables;
}

}  // namespace fairfeed::report
