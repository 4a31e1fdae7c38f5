#include "queue/submission.h"

#include <fmt/format.h>

#include "core/limits.h"
#include "text/display.h"

namespace fairfeed::queue {
namespace {

using store::UploadState;

// Checking and inserting a job is several times as quick as changing its state.
constexpr std::size_t weight_checked_at_once = 6 * store::weight_of_a_slice;
constexpr Duration idle_for_an_upload = std::chrono::seconds{2};

template <class Act>
void for_job(std::size_t index, Act act) try {
  act();
} catch (Refusal& refusal) {
  refusal.index = index;
  throw;
}

}  // namespace

UploadState state_of_upload(const store::Uploads& uploads, const Caller& caller, std::int64_t upload) {
  const std::optional<UploadState> state = uploads.state(upload, caller.name);
  if (state && *state != UploadState::discarded) return *state;
  throw Refusal(Fault::not_found,
                "that upload is unknown, or was discarded; none of its jobs is stored, so begin again");
}

// Each dependency is looked up once per request, and a slice ends early if it has collected many to look up.
bool Submission::check_some(std::size_t count, const std::function<job::Spec(std::size_t)>& read) {
  jobs_.reserve(count);
  std::vector<JobId> awaited;
  std::size_t weight = 0;
  while (jobs_.size() < count && weight <= weight_checked_at_once) {
    for_job(jobs_.size(), [&] { check(jobs_.emplace_back(store::JobRecord{read(jobs_.size())})); });
    const store::JobRecord& job = jobs_.back();
    for (const JobId other : job.after) {
      if (looked_up_.insert(other).second) awaited.push_back(other);
    }
    if (job.key.empty() || keys_.emplace(job.user, job.key).second) ++jobs_of_user_[job.user];
    dependencies_ += job.after.size();
    weight += store::weight_of(job);
    if (awaited.size() > store::weight_of_a_slice) weight += weight_checked_at_once;
  }
  const std::set<JobId> visible = visible_among(store_.lookup, caller_, awaited);
  for (const JobId other : awaited) {
    if (!visible.contains(other)) unseen_.insert(other);
  }
  return weight <= weight_checked_at_once;
}

void Submission::check(job::Spec& job) const {
  if (job.user.empty()) job.user = caller_.name;
  job.submitter = caller_.name;
  job.account = caller_.account;
  job.trusted = caller_.has_tables;
  Admission{store_, configuration_}.permit(job, caller_);
  const Options& options = configuration_.options();
  if (job.is_payload || job.trusted || job.account == options.owner || options.runs_others) return;
  throw Refusal(Fault::forbidden,
                fmt::format("this queue is served by {}, and runs no other account's commands; its admin "
                            "can serve it as root, or with --run-others",
                            text::quote(options.owner)));
}

bool Submission::store_some() {
  if (upload() && state_of_upload(store_.uploads, caller_, upload().value_or(0)) != UploadState::open)
    throw Refusal(Fault::conflict, "that upload is committed already");
  const bool needs_an_upload = !upload_ && dependencies_ > store::weight_of_a_slice;
  std::size_t end = needs_an_upload ? ids_.size() : jobs_.size();
  for (std::size_t weight = 0; end < jobs_.size() && weight < weight_checked_at_once; ++end)
    weight += store::weight_of(jobs_[end]);

  Admission admission{store_, configuration_};
  Plan plan{stored_with_same_keys(std::span{jobs_}.subspan(ids_.size(), end - ids_.size()))};
  for (std::size_t index = ids_.size(); index < end; ++index)
    for_job(index, [&] { add_to(plan, index, admission); });
  std::vector<store::JobRecord> fresh;
  fresh.reserve(plan.fresh.size());
  for (const std::size_t index : plan.fresh) fresh.push_back(std::move(jobs_[index]));
  store_.streams.assign(fresh, plan.placements);
  store_.lifecycle.insert(fresh);
  for (const auto& origin : plan.origins)
    ids_.push_back(origin.index() == 0 ? std::get<JobId>(origin) : fresh[std::get<std::size_t>(origin)].id);
  added_ += fresh.size();

  std::optional<std::int64_t> into = upload();
  if (!into && needs_an_upload && !fresh.empty()) into = store_.uploads.begin(caller_.name);
  const std::optional<std::string> too_varied =
      into ? store_.uploads.stage(*into, fresh)
           : store_.lifecycle.admit(fresh, store::Lifecycle::Streams::assigned);
  if (too_varied) throw Refusal(Fault::too_many, store::too_many_kinds(*too_varied));
  admission.learn_resources();
  if (!upload_) own_upload_ = into;
  if (end < jobs_.size()) return false;
  if (own_upload_) store_.uploads.set_state(*own_upload_, UploadState::committed);
  return true;
}

// An upload left by a killed client is discarded if the caller's new jobs would then fit the quota. One that
// is still growing is kept. Without a server no upload can grow, so this does not wait to find out.
bool Submission::waits_for_room(const Refusal& refusal, Now now) {
  const auto* over = dynamic_cast<const OverQuota*>(&refusal);
  if (over == nullptr ||
      store_.tallies.of(over->user).unfinished + jobs_of_user_[over->user] > configuration_.max_queued())
    return false;
  const bool is_served = configuration_.options().serving;
  const WallTime idle_since = (is_served ? now : asked_).wall - idle_for_an_upload;
  const std::optional<WallTime> touched =
      store_.uploads.discard_idle({caller_.name, over->user, upload()}, idle_since);
  return touched && *touched <= (is_served ? asked_.wall : idle_since) &&
         now.steady < asked_.steady + limits::max_long_poll / 2;
}

bool Submission::abandon() {
  if (own_upload_) store_.uploads.set_state(*own_upload_, UploadState::discarded);
  return own_upload_.has_value();
}

std::map<Submission::Key, store::Keyed> Submission::stored_with_same_keys(
    std::span<const store::JobRecord> jobs) {
  std::map<Key, store::Keyed> stored = store_.lookup.with_keys_of(jobs);
  std::vector<JobId> own;
  for (const auto& [key, same] : stored) {
    if (same.submitter == caller_.name) own.push_back(same.job);
  }
  const std::set<JobId> freed = store_.uploads.free_keys_of(own, upload());
  std::erase_if(stored, [&](const auto& entry) { return freed.contains(entry.second.job); });
  return stored;
}

void Submission::add_to(Plan& plan, std::size_t index, Admission& admission) const {
  const store::JobRecord& job = jobs_[index];
  if (!job.key.empty() && is_a_repeat(plan, job)) return;
  for (const JobId other : unseen_.empty() ? store::JobIds{} : job.after) {
    if (unseen_.contains(other)) refuse_job(caller_, other);
  }
  plan.placements.emplace_back(admission.place(job));
  plan.origins.emplace_back(plan.fresh.size());
  plan.fresh.push_back(index);
}

bool Submission::is_a_repeat(Plan& plan, const store::JobRecord& job) {
  const Key key{job.user, job.key};
  if (const auto same = plan.stored.find(key); same != plan.stored.end()) {
    if (same->second.submitter != job.submitter)
      throw Refusal(Fault::conflict,
                    "someone else has submitted a job of this user with this key; choose another");
    plan.origins.emplace_back(same->second.job);
    return true;
  }
  const auto [first, is_first] = plan.fresh_keys.try_emplace(key, plan.fresh.size());
  if (!is_first) plan.origins.emplace_back(first->second);
  return !is_first;
}

}  // namespace fairfeed::queue
