#include "report/verdict.h"

#include <algorithm>
#include <span>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "report/json.h"
#include "report/tables.h"
#include "text/display.h"
#include "text/json.h"
#include "text/numbers.h"
#include "text/table.h"

namespace fairfeed::report {
namespace {

constexpr std::size_t trials_listed = 10;

std::string shown_score(const Verdict& verdict, double score) {
  return verdict.goal_is_time ? shown_time(std::chrono::duration<double>{score})
                              : fmt::format("{:.3f}", score);
}

std::vector<std::string> row_for(const Verdict& verdict, const Trial& trial) {
  std::vector<std::string> row(verdict.keys.size());
  std::ranges::transform(trial.values, row.begin(),
                         [](const std::string& value) { return text::clipped(value, 40); });
  if (trial.values.empty()) row[0] = "(as it is)";
  const auto add = [&](double before, double score) {
    row.push_back(shown_score(verdict, score));
    row.push_back(shown_change(before, score));
  };
  add(verdict.as_it_is.earlier.value_or(0), trial.earlier.value_or(0));
  add(verdict.as_it_is.later, trial.later);
  return row;
}

// Describes how the winning settings change the p99 waits and the utilization.
std::string side_effects(const Trial& before, const Trial& after) {
  const auto moved = [](const Figures& from, const Figures& to) {
    return fmt::format("from {} to {}", shown_time(from.p99_wait), shown_time(to.p99_wait));
  };
  const std::string classes =
      before.light.jobs == 0
          ? ""
          : fmt::format("the light users' p99 wait goes {}, the heavy ones' {}, and ",
                        moved(before.light, after.light), moved(before.heavy, after.heavy));
  return fmt::format("\n{}utilization goes from {:.1f}% to {:.1f}%", classes,
                     100 * before.later_figures.utilization, 100 * after.later_figures.utilization);
}

std::string conclusion(const Verdict& verdict) {
  const Trial& best = verdict.trials.front();
  std::vector<std::string> settings;
  for (std::size_t i = 0; i < verdict.keys.size(); ++i)
    settings.push_back(text::printable(verdict.keys[i] + " = " + best.values[i]));
  std::string text =
      fmt::format("wrote {}, with {}\non the later part it gives {}, and the policy as it is {}",
                  text::printable(verdict.file), fmt::join(settings, " and "),
                  shown_score(verdict, best.later), shown_score(verdict, verdict.as_it_is.later));
  if (best.later >= verdict.as_it_is.later) text += ": there is no gain";
  text += side_effects(verdict.as_it_is, best);
  const bool all_equal =
      std::ranges::all_of(verdict.trials, [&](const Trial& trial) { return trial.earlier == best.earlier; });
  if (all_equal && verdict.trials.size() > 1)
    text += "\nevery value gives the same on the earlier part, so this is just the first";
  return text + "\n";
}

void write_trial(text::JsonWriter& json, const Verdict& verdict, const Trial& trial) {
  json.begin_object().key("values").begin_object();
  for (std::size_t i = 0; i < trial.values.size(); ++i) json.member(verdict.keys[i], trial.values[i]);
  json.end_object();
  if (trial.earlier) {
    write_members(json.member("earlier", *trial.earlier, 12)
                      .member("later", trial.later, 12)
                      .key("later_figures")
                      .begin_object(),
                  trial.later_figures);
    write_classes(json, trial.light, trial.heavy);
    json.end_object();
  } else {
    json.member("earlier", nullptr).member("later", nullptr).member("later_figures", nullptr);
  }
  json.end_object();
}

}  // namespace

std::string as_tables(const Verdict& verdict) {
  std::vector<std::vector<std::string>> rows(1);
  for (const std::string& key : verdict.keys) rows[0].push_back(text::printable(key));
  rows[0].insert(rows[0].end(), {"earlier", "", "later", ""});
  const auto usable = static_cast<std::size_t>(
      std::ranges::count_if(verdict.trials, [](const Trial& trial) { return trial.earlier.has_value(); }));
  for (const Trial& trial : std::span{verdict.trials}.first(std::min(usable, trials_listed)))
    rows.push_back(row_for(verdict, trial));
  rows.push_back(row_for(verdict, verdict.as_it_is));

  const auto count = [](std::size_t number) { return text::format_count(static_cast<std::int64_t>(number)); };
  std::string tables =
      fmt::format("{}, on the earlier {} jobs and on the later {}\n\n", text::printable(verdict.goal),
                  count(verdict.earlier_jobs), count(verdict.later_jobs));
  for (const std::string& line : text::align(rows, verdict.keys.size())) tables.append(line).append("\n");
  if (usable > trials_listed)
    tables += fmt::format("and {} more; --json lists them all\n", count(usable - trials_listed));
  if (usable < verdict.trials.size())
    tables += fmt::format("left out {}, under which some job could never run\n",
                          count(verdict.trials.size() - usable));
  tables += "\n" + conclusion(verdict);
  for (const Remark& remark : verdict.remarks) tables.append(remark.text).append("\n");
  return tables;
}

std::string as_json(const Verdict& verdict) {
  text::JsonWriter json{text::JsonWriter::Style::spaced};
  json.begin_object()
      .member("minimize", verdict.goal)
      .member("file", verdict.file)
      .member("earlier_jobs", verdict.earlier_jobs)
      .member("later_jobs", verdict.later_jobs);
  write_trial(json.new_line(1).key("best"), verdict, verdict.trials.front());
  write_trial(json.new_line(1).key("as_it_is"), verdict, verdict.as_it_is);
  json.new_line(1).key("trials").begin_array();
  for (const Trial& trial : verdict.trials) write_trial(json.new_line(2), verdict, trial);
  write_members(json.end_array().new_line(1), verdict.remarks);
  return json.end_object().take() + '\n';
}

}  // namespace fairfeed::report
