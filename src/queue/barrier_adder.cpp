#include "queue/barrier_adder.h"

#include <fmt/format.h>

#include "job/fields.h"
#include "queue/terms.h"
#include "text/display.h"

namespace fairfeed::queue {
namespace {

// A job that comes after more others than this has its rows written later, which a limit's barrier cannot
// follow.
constexpr std::size_t most_after_with_a_limit = 64;

[[noreturn]] void refuse_batch(const std::string& batch) {
  throw Refusal(Fault::not_found,
                fmt::format("you have submitted no job in the batch {}", text::quote(batch)));
}

}  // namespace

void BarrierAdder::check_batches_of(const job::Spec& job) const {
  for (const auto* batches : {&job.after_batch, &job.after_any_batch}) {
    for (const std::string& batch : *batches) {
      if (!store_.lifecycle.barriers().last_of({Kind::all_end, submitter_, batch}, first_))
        refuse_batch(batch);
    }
  }
}

void BarrierAdder::add_to(store::JobRecord& job) {
  for (const std::string& batch : job.after_batch)
    job.after.push_back(awaiting(job, Kind::all_succeed, batch));
  for (const std::string& batch : job.after_any_batch)
    job.after.push_back(job.after_any.emplace_back(awaiting(job, Kind::all_end, batch)));
  if (job.max_running > 0) job.after.push_back(limiting(job));
  if (job.max_running > 0 && job.after.size() > most_after_with_a_limit)
    job::refuse_field("max_running", "cannot go with so many jobs to come after; name their batch instead");
  for (std::vector<JobId>* ids : {&job.after, &job.after_any}) job::sort_ids(*ids);
  if (!job.batch.empty()) latest_[job.batch] = job.id;
}

JobId BarrierAdder::awaiting(const job::Spec& job, Kind kind, const std::string& batch) {
  const bool is_own = batch == job.batch;
  const JobId latest = !is_own && latest_.contains(batch) ? latest_.at(batch) : JobId{};
  return find({kind, submitter_, batch, static_cast<std::int64_t>(latest)}, is_own);
}

// A job that awaits its own batch must not hold a place that a retry of an earlier job there would need.
JobId BarrierAdder::limiting(const job::Spec& job) {
  store::Barrier like{Kind::limit, submitter_, job.batch, job.max_running};
  if (std::ranges::count(job.after_batch, job.batch) + std::ranges::count(job.after_any_batch, job.batch) > 0)
    like.submitter += fmt::format("\n{}", static_cast<std::int64_t>(std::ranges::min(job.after)));
  return find(std::move(like), true);
}

// With no bound, the barrier is for the jobs that were stored before these.
JobId BarrierAdder::find(store::Barrier like, bool is_own) {
  store::Barriers& barriers = store_.lifecycle.barriers();
  const auto [known, is_new] =
      known_.try_emplace({like.kind, like.batch, like.submitter, is_own, like.bound});
  if (!is_new) return known->second;
  if (like.bound == 0) {
    const std::optional<JobId> first = is_own && upload_ ? store_.uploads.first_job(*upload_) : std::nullopt;
    const std::optional<JobId> last = barriers.last_of(like, first.value_or(first_));
    if (!last) refuse_batch(like.batch);
    like.bound = static_cast<std::int64_t>(*last);
  }
  return known->second = barriers.find_or_make(like);
}

}  // namespace fairfeed::queue
