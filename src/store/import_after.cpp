// The column `after` of a job file, which names other jobs of the run by their ids.
#include <charconv>

#include <fmt/format.h>

#include "core/limits.h"
#include "job/codec.h"
#include "job/order.h"
#include "store/import.h"
#include "store/operations.h"

namespace fairfeed::store {

void Import::link_dependents() {
  store_.transaction.read("SELECT job FROM held WHERE blockers > 0").with().each([&](const Statement& row) {
    dependents_.push_back(row.as<JobId>(0));
  });
  Graph graph;
  for (const JobId id : dependents_) graph[id];
  dependents_.clear();
  for (const auto& [id, awaited] : graph) dependents_.push_back(id);
  for (JobIds left = dependents_; !left.empty();) {
    for (const JobRecord& job : store_.lookup.take_slice(left)) graph[job.id] = jobs_awaited_by(job);
  }
  if (refuse_a_cycle(graph)) return;

  for (JobIds left = dependents_; !left.empty();) {
    std::vector<JobRecord> jobs = store_.lookup.take_slice(left);
    const std::map<JobId, State> states = store_.lookup.states(ids_of(jobs));
    const auto is_earlier = [&](const JobRecord& job) { return job.id <= last_earlier_job_; };
    std::erase_if(jobs, [&](const JobRecord& job) {
      return is_earlier(job) && (job.after == graph[job.id] || job::is_final(states.at(job.id)));
    });
    store_.lifecycle.locate({jobs.begin(), std::ranges::partition_point(jobs, is_earlier)});
    for (JobRecord& job : jobs) {
      // The old dependency rows are deleted now, as they could not be found once the job's list has changed.
      for (const JobId other : std::exchange(job.was.blocked_on, {}))
        store_.transaction.write(op::delete_dependency).post(other, job.id);
      job.after = std::move(graph[job.id]);
      store_.transaction.write("UPDATE job SET details = $2 WHERE id = $1")
          .post(job.id, unless_empty(job::encode_details(job)));
    }
    store_.lifecycle.admit(jobs);
  }
}

// An id may itself have commas or spaces, so the whole value is tried first.
std::vector<JobId> Import::jobs_awaited_by(const JobRecord& job) {
  const std::string value{value_in(job, "after")};
  if (value.empty()) return {};
  if (const std::optional<JobId> only = job_called(value)) return {*only};
  std::set<JobId> awaited;
  std::set<JobId> named;
  std::optional<std::string> unknown;
  for (const std::string& id : job::split_ids(value)) {
    if (const std::optional<JobId> other = job_called(id)) {
      awaited.insert(*other);
      if (*other != job.id && id.find_first_not_of("0123456789") != std::string::npos) named.insert(*other);
    } else if (!unknown) {
      unknown = id;
    }
  }
  // One misspelled id must not free the job from the others. But a number among other words, as in the label
  // "day 2", is not taken for a job.
  if (unknown) {
    options_.pass_over(row_of(job), "after", named.empty() ? value : *unknown);
    awaited = std::move(named);
  }
  if (awaited.size() > limits::max_dependencies)
    options_.refuse(
        row_of(job),
        fmt::format(
            "a job comes after at most {} others; have it wait for a few jobs that each wait for some",
            limits::max_dependencies));
  return {awaited.begin(), awaited.end()};
}

// Returns the job that is shown to the user with this id.
std::optional<JobId> Import::job_called(const std::string& id) {
  if (const std::optional<JobId> named = store_.lookup.job_named(id)) return named;
  std::int64_t number = 0;
  std::from_chars(id.data() + (id.starts_with("job-") ? 4 : 0), id.data() + id.size(), number);
  const bool exists =
      store_.transaction
          .read("SELECT 1 FROM job WHERE id = $1 AND name IS NULL AND coalesce(alias, CAST(id AS TEXT)) = $2")
          .with(number, id)
          .number()
          .has_value();
  return exists ? std::optional{JobId{number}} : std::nullopt;
}

bool Import::refuse_a_cycle(const Graph& graph) {
  std::vector<JobId> jobs;
  jobs.reserve(graph.size());
  for (const auto& [id, awaited] : graph) jobs.push_back(id);
  const auto awaited_by = [&](JobId id) {
    std::vector<JobId> others = graph.at(id);
    std::erase_if(others, [&](JobId other) { return !graph.contains(other); });
    return others;
  };
  const std::optional<JobId> in_a_cycle = job::visit_in_order(jobs, awaited_by, [](JobId /*id*/) {});
  if (in_a_cycle) options_.refuse(row_of(store_.lookup.job(*in_a_cycle).value()), job::comes_after_itself);
  return in_a_cycle.has_value();
}

}  // namespace fairfeed::store
