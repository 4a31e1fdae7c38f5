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

std::string shown_score(const Tuning& tuned, double score) {
  return tuned.goal_is_time ? shown_time(std::chrono::duration<double>{score}) : fmt::format("{:.3f}", score);
}

std::vector<std::string> row_for(const Tuning& tuned, const Trial& trial) {
  std::vector<std::string> row(tuned.keys.size());
  std::ranges::transform(trial.values, row.begin(),
                         [](const std::string& value) { return text::clipped(value, 40); });
  if (trial.values.empty()) row[0] = "(as it is)";
  const auto add = [&](double before, double score) {
    row.push_back(shown_score(tuned, score));
    row.push_back(shown_change(before, score));
  };
  add(tuned.as_it_is.earlier.value_or(0), trial.earlier.value_or(0));
  add(tuned.as_it_is.later, trial.later);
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

std::string conclusion(const Tuning& tuned) {
  const Trial& best = tuned.trials.front();
  std::vector<std::string> settings;
  settings.reserve(tuned.keys.size());
  for (std::size_t i = 0; i < tuned.keys.size(); ++i)
    settings.push_back(text::printable(tuned.keys[i] + " = " + best.values[i]));
  std::string text =
      fmt::format("wrote {}, with {}\non the later part it gives {}, and the policy as it is {}",
                  text::printable(tuned.file), fmt::join(settings, " and "), shown_score(tuned, best.later),
                  shown_score(tuned, tuned.as_it_is.later));
  if (best.later >= tuned.as_it_is.later) text += ": there is no gain";
  text += side_effects(tuned.as_it_is, best);
  const bool all_equal =
      std::ranges::all_of(tuned.trials, [&](const Trial& trial) { return trial.earlier == best.earlier; });
  if (all_equal && tuned.trials.size() > 1)
    text += "\nevery value gives the same on the earlier part, so this is just the first";
  return text + "\n";
}

void write_trial(text::JsonWriter& json, const Tuning& tuned, const Trial& trial) {
  json.begin_object().key("values").begin_object();
  for (std::size_t i = 0; i < trial.values.size(); ++i) json.member(tuned.keys[i], trial.values[i]);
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

std::string as_tables(const Tuning& tuned) {
  std::vector<std::vector<std::string>> rows(1);
  for (const std::string& key : tuned.keys) rows[0].push_back(text::printable(key));
  rows[0].insert(rows[0].end(), {"earlier", "", "later", ""});
  const auto usable = static_cast<std::size_t>(
      std::ranges::count_if(tuned.trials, [](const Trial& trial) { return trial.earlier.has_value(); }));
  for (const Trial& trial : std::span{tuned.trials}.first(std::min(usable, trials_listed)))
    rows.push_back(row_for(tuned, trial));
  rows.push_back(row_for(tuned, tuned.as_it_is));

  const auto count = [](std::size_t number) { return text::format_count(static_cast<std::int64_t>(number)); };
  std::string tables =
      fmt::format("{}, on the earlier {} jobs and on the later {}\n\n", text::printable(tuned.goal),
                  count(tuned.earlier_jobs), count(tuned.later_jobs));
  for (const std::string& line : text::align(rows, tuned.keys.size())) tables.append(line).append("\n");
  if (usable > trials_listed)
    tables += fmt::format("and {} more; --json lists them all\n", count(usable - trials_listed));
  if (usable < tuned.trials.size())
    tables += fmt::format("left out {}, under which some job could never run\n",
                          count(tuned.trials.size() - usable));
  tables += "\n" + conclusion(tuned);
  for (const Remark& remark : tuned.remarks) tables.append(remark.text).append("\n");
  return tables;
}

std::string as_json(const Tuning& tuned) {
  text::JsonWriter json{text::JsonWriter::Style::spaced};
  json.begin_object()
      .member("minimize", tuned.goal)
      .member("file", tuned.file)
      .member("earlier_jobs", tuned.earlier_jobs)
      .member("later_jobs", tuned.later_jobs);
  write_trial(json.new_line(1).key("best"), tuned, tuned.trials.front());
  write_trial(json.new_line(1).key("as_it_is"), tuned, tuned.as_it_is);
  json.new_line(1).key("trials").begin_array();
  for (const Trial& trial : tuned.trials) write_trial(json.new_line(2), tuned, trial);
  write_members(json.end_array().new_line(1), tuned.remarks);
  return json.end_object().take() + '\n';
}

}  // namespace fairfeed::report
