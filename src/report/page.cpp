#include "report/page.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <functional>

#include <fmt/format.h>

#include "report/json.h"
#include "text/json.h"
#include "web_assets.h"

namespace fairfeed::report {
namespace {

using core::Duration;

constexpr std::size_t most_listed = 50'000;
constexpr std::size_t most_charted = 10'000;
constexpr std::size_t most_charted_of_many_jobs = 1'000;

double seconds_in(Duration time) { return std::chrono::duration<double>{time}.count(); }

constexpr std::array<std::size_t, 27> percents_shown{0,  5,  10, 15, 20, 25, 30, 35, 40, 45, 50, 55, 60, 65,
                                                     70, 75, 80, 85, 88, 90, 92, 94, 96, 97, 98, 99, 100};

void write_percentiles(text::JsonWriter& json, std::span<Duration> waits) {
  std::ranges::sort(waits);
  json.begin_array();
  for (const std::size_t percent : percents_shown)
    json.value(waits.empty() ? 0 : seconds_in(waits[sim::position_of(percent, waits.size())]), 4);
  json.end_array();
}

void write_list(text::JsonWriter& json, const auto& all, auto value_of) {
  json.begin_array();
  for (const auto& each : all) json.value(std::invoke(value_of, each));
  json.end_array();
}

}  // namespace

void Page::choose_users(const sim::Schedule& schedule) {
  const std::vector<core::Int128> work = sim::work_by_user(schedule);
  for (sim::UserId user = 0; user < schedule.users; ++user) {
    if (work[user] > 0) listed_.push_back(user);
  }
  std::ranges::stable_sort(listed_, std::greater{}, [&](sim::UserId user) { return work[user]; });
  users_ = listed_.size();
  heavy_ = static_cast<std::size_t>(std::ranges::count(sim::heavy_users(schedule), true));
  listed_.resize(std::min(users_, most_listed));

  const bool is_small = zoom_ == Zoom::yes && schedule.jobs.size() <= JobSample::most_jobs;
  charted_ = std::min(users_, is_small ? most_charted : most_charted_of_many_jobs);
  row_of_.assign(schedule.users, charted_);
  for (std::size_t row = 0; row < charted_; ++row) row_of_[listed_[row]] = row;
  if (zoom_ == Zoom::yes) sample_ = JobSample{schedule, listed_};
}

void Page::add(const sim::Schedule& schedule) {
  if (charts_.empty()) choose_users(schedule);
  Charts& charts = charts_.emplace_back(
      Charts{.has_machine = schedule.has_machine,
             .timeline = timeline_of(schedule, row_of_, charted_ + 1, zoom_ == Zoom::yes),
             .job_waits = sample_.waits(schedule),
             .job_runtimes = sample_.runtimes(schedule)});
  if (charts_.size() > 1 && charts.job_runtimes == charts_[0].job_runtimes) charts.job_runtimes = "null";
  add_waits(schedule, charts);
}

// The page can work these out from its sample of jobs too, but not always exactly.
void Page::add_waits(const sim::Schedule& schedule, Charts& charts) const {
  sim::Waits waits{schedule};
  text::JsonWriter json;
  json.begin_array();
  for (const sim::UserId user : std::span{listed_}.first(std::min(users_, most_charted_of_many_jobs)))
    write_percentiles(json, waits.of(user));
  charts.user_waits = json.end_array().take();
  write_percentiles(json, waits.all());
  charts.waits = json.take();
}

std::string Page::data_of(const Results& results) const {
  text::JsonWriter json;
  json.begin_object().member("trace", results.trace).member("command", results.command);
  json.member("origin", results.origin ? std::optional{seconds_in(*results.origin)} : std::nullopt);
  json.member("user_count", users_).member("charted", charted_).member("heavy", heavy_);
  write_list(json.key("users"), listed_, [&](sim::UserId user) { return results.users[user]; });
  write_list(json.key("remarks"), results.remarks, &Remark::text);
  write_list(json.key("machines"), results.machines, std::identity{});
  write_list(json.key("percents"), percents_shown, std::identity{});
  // Policies side by side need one unit. That is jobs, unless each has a machine to take a part of.
  const bool has_machine = std::ranges::all_of(charts_, &Charts::has_machine);
  json.member("has_machine", has_machine).member("preempts", results.preempts);
  json.key("arrivals").raw(sample_.arrivals()).key("policies").begin_array();
  for (std::size_t index = 0; const auto& [name, label, metrics] : results.policies) {
    write_members(json.begin_object().member("name", label), metrics);
    write_classes(json, metrics.light, metrics.heavy);
    json.member("stops", metrics.stops).member("lost_work", metrics.lost_work, 6).member("cut", metrics.cut);
    json.key("users").begin_array();
    for (const sim::UserId user : listed_) {
      write_members(json.begin_object(), metrics.users[user]);
      json.end_object();
    }
    const Charts& charts = charts_.at(index++);
    const Timeline& timeline = charts.timeline;
    json.end_array().member("begin", seconds_in(timeline.begin)).member("step", seconds_in(timeline.step));
    json.member("bins", timeline.bins).key("peaks").raw(timeline.peaks);
    json.key("running").raw(has_machine ? timeline.running : timeline.jobs_running);
    json.key("waiting").raw(timeline.waiting).key("service").raw(timeline.service);
    json.key("entitlement").raw(timeline.entitlement);
    json.key("user_waits").raw(charts.user_waits).key("waits").raw(charts.waits);
    json.key("job_waits").raw(charts.job_waits).key("job_runtimes").raw(charts.job_runtimes).end_object();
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
