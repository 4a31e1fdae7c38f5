#include "store/casualties.h"

#include "store/operations.h"

namespace fairfeed::store {

bool Casualties::has_any() {
  if (!has_any_) has_any_ = transaction().read("SELECT 1 FROM casualty LIMIT 1").with().number().has_value();
  return *has_any_;
}

void Casualties::add(Casualty casualty) {
  has_any_ = true;
  transaction().write(op::insert_casualty).post(casualty.job, casualty.cause);
}

void Casualties::note_retries(JobIds jobs) {
  if (jobs.empty() || !has_any()) return;
  note_deletions(jobs);
  for (const JobId job : jobs) transaction().write(op::note_retried_cause).post(job);
  may_have_due_ = true;
}

void Casualties::note_deletions(JobIds jobs) {
  if (jobs.empty() || !has_any()) return;
  for (const JobId job : jobs) transaction().write(op::delete_casualty).post(job);
}

// A cause that has failed again is passed over, or its casualties would be retried for ever.
std::vector<JobId> Casualties::find_due() {
  constexpr std::size_t at_once = 256;
  std::vector<JobId> causes;
  transaction()
      .read("SELECT job FROM retried_cause ORDER BY job LIMIT $1")
      .with(at_once)
      .each([&](const Statement& row) { causes.push_back(row.as<JobId>(0)); });
  may_have_due_ = !causes.empty();
  if (causes.empty()) return {};

  const std::map<JobId, State> states = lookup_.states(causes);
  std::vector<bool> has_more(causes.size());
  std::vector<JobId> due;
  transaction()
      .read(op::find_casualties)
      .each_of(
          causes.size(),
          [&](std::size_t index) {
            return std::tuple{causes[index], at_once / causes.size()};
          },
          [&](std::size_t index, const Statement& row) {
            has_more[index] = states.contains(causes[index]) && states.at(causes[index]) <= State::done;
            if (has_more[index]) due.push_back(row.as<JobId>(0));
          });
  for (std::size_t index = 0; index < causes.size(); ++index) {
    if (!has_more[index]) transaction().write(op::forget_retried_cause).post(causes[index]);
  }
  job::sort_ids(due);
  return due;
}

}  // namespace fairfeed::store
