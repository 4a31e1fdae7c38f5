#include "slurm/dependencies.h"

#include <set>

#include <fmt/format.h>

#include "slurm/flags.h"
#include "slurm/jobs.h"
#include "slurm/values.h"
#include "text/display.h"

namespace fairfeed::slurm {

// An admin sees the jobs of others too.
void Dependencies::add_namesakes(client::Channel& queue, const std::string& name) {
  const std::string user = own_user(queue);
  std::set<std::string> arrays;
  for (const Job& job : unfinished_jobs(queue)) {
    if (job.name() != name || job.at("user") != user) continue;
    if (!job.index()) fields_["after_any"].push_back(job.id());
    if (job.index() && arrays.insert(job.at("batch")).second)
      fields_["after_any_batch"].push_back(job.at("batch"));
  }
}

Dependencies::Dependencies(client::Channel& queue, const std::string& list, const std::string& name) {
  if (list.find('?') != std::string::npos)
    throw Failure("a ? in --dependency is not supported, as a job waits for all that it names");
  std::size_t any_ending = 0;
  for (const std::string& item : split(list, ',')) {
    if (item == "singleton") {
      add_namesakes(queue, name);
      ++any_ending;
      continue;
    }
    Words ids = split(whole_in(item) ? "afterany:" + item : item, ':');
    if (ids.size() < 2) refuse_value("dependency", list, "a kind and some ids, like afterok:12:13");
    const std::string kind = ids[0];
    ids.erase(ids.begin());
    for (const std::string& id : ids) add(queue, kind, id);
    if (kind == "afterany" || kind == "afternotok") any_ending += ids.size();
  }
  if (needs_a_failure_ && any_ending > 1)
    throw Failure("afternotok is supported only for one job or array, and with no afterany or singleton");
}

void Dependencies::add(client::Channel& queue, const std::string& kind, const std::string& id) {
  if (kind != "afterok" && kind != "afterany" && kind != "afternotok" && kind != "aftercorr")
    throw Failure(fmt::format(
        "the dependency {} is not supported; use afterok, afterany, afternotok, aftercorr or singleton",
        text::quote(kind)));
  needs_a_failure_ = needs_a_failure_ || kind == "afternotok";
  const std::string field = kind == "afterok" || kind == "aftercorr" ? "after" : "after_any";
  const Jobs jobs =
      whole_in(id) && kind != "aftercorr" ? list_jobs(queue, {{"ids", id}}) : jobs_named(queue, {id});
  if (jobs.empty())
    throw Failure(fmt::format("Job dependency problem: you have no job {}", text::printable(id)));
  for (const Job& job : jobs) {
    if (const std::optional<std::int64_t> index = job.index(); index && kind == "aftercorr") {
      by_index_.emplace(*index, job.id());
    } else if (index && whole_in(id) == job.array_id()) {
      fields_[field + "_batch"].push_back(job.at("batch"));
    } else {
      fields_[field].push_back(job.id());
    }
  }
}

Json Dependencies::added_to(Json job, std::optional<std::int64_t> index) const {
  job.update(fields_);
  const auto [from, to] =
      index ? by_index_.equal_range(*index) : std::pair{by_index_.begin(), by_index_.end()};
  for (auto other = from; other != to; ++other) job["after"].push_back(other->second);
  return job;
}

}  // namespace fairfeed::slurm
