#include "report/job_sample.h"

#include <algorithm>
#include <cassert>
#include <chrono>
#include <optional>
#include <random>

#include "text/json.h"

namespace fairfeed::report {
namespace {

// Returns the largest number of jobs that each user may keep.
std::size_t cap_for(std::vector<std::size_t> counts) {
  std::ranges::sort(counts);
  std::size_t left = JobSample::most_jobs;
  for (std::size_t index = 0; index < counts.size(); ++index) {
    if (const std::size_t each = left / (counts.size() - index); counts[index] > each) return each;
    left -= counts[index];
  }
  return JobSample::most_jobs;
}

template <class TimeOf>
std::string lists_of(const std::vector<std::vector<sim::JobId>>& jobs, TimeOf time_of) {
  text::JsonWriter json;
  json.begin_array();
  for (const std::vector<sim::JobId>& own : jobs) {
    json.begin_array();
    for (const sim::JobId job : own) {
      const std::optional<std::chrono::duration<double>> time = time_of(job);
      time ? json.value(time->count(), 8) : json.value(nullptr);
    }
    json.end_array();
  }
  return json.end_array().take();
}

}  // namespace

JobSample::JobSample(const sim::Schedule& schedule, std::span<const sim::UserId> users) {
  assert(users.size() <= most_jobs);
  std::vector<std::vector<sim::JobId>> all(schedule.users);
  for (sim::JobId job = 0; job < schedule.jobs.size(); ++job) all[schedule.jobs[job].user].push_back(job);
  std::vector<std::size_t> counts(users.size());
  std::ranges::transform(users, counts.begin(), [&](sim::UserId user) { return all[user].size(); });
  const std::size_t cap = cap_for(counts);

  // One job is drawn from each of equal parts, since every Nth might fall in step with a user's habits.
  std::minstd_rand random;
  text::JsonWriter json;
  json.begin_array();
  for (const sim::UserId user : users) {
    const std::size_t count = all[user].size();
    const std::size_t parts = std::min(count, cap);
    std::vector<sim::JobId>& kept = jobs_.emplace_back();
    json.begin_array().value(count);
    core::Duration last{};
    for (std::size_t part = 0; part < parts; ++part) {
      const std::size_t first = part * count / parts;
      kept.push_back(all[user][first + random() % ((part + 1) * count / parts - first)]);
      const core::Duration arrival = schedule.jobs[kept.back()].arrival;
      json.value(std::chrono::duration<double>{arrival - last}.count());
      last = arrival;
    }
    json.end_array();
  }
  arrivals_ = json.end_array().take();
}

std::string JobSample::waits(const sim::Schedule& schedule) const {
  return lists_of(jobs_, [&](sim::JobId job) {
    return schedule.runs[job].happened() ? std::optional{schedule.wait(job)} : std::nullopt;
  });
}

std::string JobSample::runtimes(const sim::Schedule& schedule) const {
  return lists_of(jobs_, [&](sim::JobId job) { return schedule.runtime(job); });
}

}  // namespace fairfeed::report
