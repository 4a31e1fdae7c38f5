#include "queue/submission.h"

#include <fmt/format.h>

#include "core/limits.h"
#include "job/codec.h"
#include "job/fields.h"
#include "queue/barrier_adder.h"
#include "text/display.h"

namespace fairfeed::queue {
namespace {

using store::UploadState;

// Checking and inserting a job is several times as quick as changing its state.
constexpr std::size_t weight_checked_at_once = 6 * store::weight_of_a_slice;
constexpr Duration idle_for_an_upload = std::chrono::seconds{2};

// A debounced job is never a repeat, since it replaces the earlier one.
bool is_unique(const job::Spec& job) { return !job.unique_key.empty() && job.debounce == Duration::zero(); }

void check_references(const job::Spec& job, std::size_t index) {
  if (!job.after.empty() && static_cast<std::int64_t>(job.after[0]) < -static_cast<std::int64_t>(index))
    job::refuse_field("after", "goes back past the first job of this request");
}

}  // namespace

template <class Act>
void Submission::for_job(std::size_t index, Act act) const try {
  act();
} catch (Refusal& refusal) {
  refusal.index = index < count_ ? index : hooks_.at(index - count_);
  throw;
}

UploadState state_of_upload(const store::Uploads& uploads, const Caller& caller, std::int64_t upload) {
  const std::optional<UploadState> state = uploads.state(upload, caller.name);
  if (state && *state != UploadState::discarded) return *state;
  throw Refusal(Fault::not_found,
                "that upload is unknown, or was discarded; none of its jobs is stored, so begin again");
}

void Submission::set_environment(const job::Environment& environment) {
  environment_ = job::encode_environment(environment);
  environment_id_ = store::Environments::id_of(caller_.name, environment_);
}

// Each dependency is looked up once per request, and a slice ends early if it has collected many to look up.
bool Submission::check_some(std::size_t count, const std::function<job::Spec(std::size_t)>& read) {
  jobs_.reserve(count_ = count);
  std::vector<JobId> awaited;
  std::size_t weight = 0;
  while (jobs_.size() < count + hooks_.size() && weight <= weight_checked_at_once) {
    const std::size_t index = jobs_.size();
    for_job(index, [&] {
      check(jobs_.emplace_back(store::JobRecord{index < count ? read(index) : hook_at(index)}));
      check_references(jobs_.back(), index);
    });
    const store::JobRecord& job = jobs_.back();
    if (!job.on_end.empty()) hooks_.push_back(index);
    for (const JobId other : job.after) {
      if (other > JobId{} && looked_up_.insert(other).second) awaited.push_back(other);
    }
    if (job.key.empty() || keys_.emplace(job.user, job.key).second) ++jobs_of_user_[job.user];
    dependencies_ += job.after.size();
    weight += store::weight_of(job);
    if (awaited.size() > store::weight_of_a_slice) weight += weight_checked_at_once;
  }
  std::set<JobId> visible = visible_among(store_.lookup, caller_, awaited);
  if (upload_ && visible.size() < awaited.size())
    visible.merge(store_.uploads.staged_among(*upload_, awaited));
  for (const JobId other : awaited) {
    if (!visible.contains(other)) unseen_.insert(other);
  }
  return weight <= weight_checked_at_once;
}

store::JobRecord Submission::rehearse(const job::Spec& spec) {
  check_some(1, [&](std::size_t /*index*/) { return spec; });
  if (!unseen_.empty()) refuse_job(caller_, *unseen_.begin());
  BarrierAdder{store_, caller_.name, {}, JobId{INT64_MAX}}.check_batches_of(jobs_.at(0));
  return jobs_.at(0);
}

// A hook is a job that comes after another, however that ends. It is in no batch, so that cancelling or
// awaiting the batch leaves it out.
job::Spec Submission::hook_at(std::size_t index) const {
  const std::size_t parent = hooks_.at(index - count_);
  const job::Spec& job = jobs_[parent];
  job::Spec hook{{.user = job.user, .command = job.on_end, .folder = job.folder, .labels = job.labels}};
  std::erase_if(hook.labels, [](const auto& label) { return label.first == "estimate"; });
  hook.decimal_comma = job.decimal_comma;
  hook.variables = job.variables;
  hook.priority = configuration_.rules().priority_of_a_hook(job.priority);
  if (!job.key.empty()) hook.key = job.key + "/on-end";
  hook.after = hook.after_any = {JobId{-static_cast<std::int64_t>(index - parent)}};
  return hook;
}

bool Submission::is_paused() const {
  return configuration_.is_paused() || std::ranges::any_of(jobs_of_user_, [&](const auto& entry) {
           return configuration_.member(entry.first).paused;
         });
}

void Submission::check(job::Spec& job) const {
  if (!job.is_payload) job.environment = environment_id_;
  std::size_t bytes = environment_.size() + job.command.size() + job.folder.size() + job.output.size();
  for (const auto& [name, value] : job.variables) bytes += name.size() + value.size();
  if (job.environment != 0 && bytes > limits::max_job_and_environment_bytes) {
    throw Refusal(
        Fault::too_large,
        fmt::format("this job and its environment have over {} bytes; unset some variables, or use --no-env",
                    limits::max_job_and_environment_bytes));
  }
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
  const std::span slice = std::span{jobs_}.subspan(ids_.size(), end - ids_.size());
  Plan plan{stored_with_same_keys(slice), holders_of_unique_keys(slice)};
  for (std::size_t index = ids_.size(); index < end; ++index)
    for_job(index, [&] { add_to(plan, index, admission); });
  std::vector<store::JobRecord> fresh;
  fresh.reserve(plan.fresh.size());
  for (const std::size_t index : plan.fresh) fresh.push_back(std::move(jobs_[index]));
  store_.streams.assign(fresh, plan.placements);
  store_.lifecycle.give_ids(fresh);
  resolve_references(plan, fresh);
  add_barriers(plan, fresh);
  store_.lifecycle.insert(fresh);
  if (const auto count = std::ranges::count(fresh, environment_id_, &job::Spec::environment);
      environment_id_ != 0 && count > 0)
    store_.environments.add(environment_id_, environment_, count);
  for (const auto& origin : plan.origins)
    ids_.push_back(origin.index() == 0 ? std::get<JobId>(origin) : fresh[std::get<std::size_t>(origin)].id);
  added_ += static_cast<std::size_t>(std::ranges::lower_bound(plan.fresh, count_) - plan.fresh.begin());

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

// Replaces each reference to an earlier job of the request by that job's id.
void Submission::resolve_references(const Plan& plan, std::span<store::JobRecord> fresh) const {
  for (std::size_t at = 0; at < fresh.size(); ++at) {
    store::JobRecord& job = fresh[at];
    if (job.after.empty() || job.after[0] > JobId{}) continue;
    const auto id_of = [&](JobId other) {
      if (other > JobId{}) return other;
      const std::size_t index = plan.fresh[at] - static_cast<std::size_t>(-static_cast<std::int64_t>(other));
      if (index < ids_.size()) return ids_[index];
      const auto& origin = plan.origins[index - ids_.size()];
      return origin.index() == 0 ? std::get<JobId>(origin) : fresh[std::get<std::size_t>(origin)].id;
    };
    for (std::vector<JobId>* ids : {&job.after, &job.after_any}) {
      std::ranges::transform(*ids, ids->begin(), id_of);
      job::sort_ids(*ids);
    }
  }
}

void Submission::add_barriers(const Plan& plan, std::span<store::JobRecord> fresh) {
  if (fresh.empty()) return;
  BarrierAdder barriers{store_, caller_.name, upload(), fresh[0].id};
  for (std::size_t at = 0; at < fresh.size(); ++at)
    for_job(plan.fresh[at], [&] { barriers.add_to(fresh[at]); });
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

void Submission::add_to(Plan& plan, std::size_t index, Admission& admission) {
  const store::JobRecord& job = jobs_[index];
  if (index >= count_ && unique_repeats_.contains(hooks_.at(index - count_))) {
    plan.origins.emplace_back(JobId{});
    return;
  }
  unique_repeats_.erase(index);  // a slice that found no room is tried again
  if (is_a_repeat(plan, job)) {
    if (is_unique(job)) unique_repeats_.insert(index);
    return;
  }
  for (const JobId other : unseen_.empty() ? store::JobIds{} : job.after) {
    if (unseen_.contains(other)) refuse_job(caller_, other);
  }
  plan.placements.emplace_back(admission.place(job));
  plan.origins.emplace_back(plan.fresh.size());
  plan.fresh.push_back(index);
}

// A job that is staged in some other upload may never be admitted, so it does not count.
std::map<store::LiveKey, Submission::Origin> Submission::holders_of_unique_keys(
    std::span<const store::JobRecord> jobs) const {
  std::set<store::LiveKey> keys;
  for (const store::JobRecord& job : jobs) {
    if (is_unique(job)) keys.insert(store::LiveKey::unique_of(job));
  }
  const std::map<store::LiveKey, store::FirstWithKey> firsts =
      store::first_with_keys(store_.transaction, keys);
  std::vector<JobId> in_doubt;
  for (const auto& [key, first] : firsts) {
    if (!first.holds && upload()) in_doubt.push_back(first.job);
  }
  const std::set<JobId> own =
      in_doubt.empty() ? std::set<JobId>{} : store_.uploads.staged_among(upload().value_or(0), in_doubt);
  std::map<store::LiveKey, Origin> holders;
  for (const auto& [key, first] : firsts) {
    if (first.holds || own.contains(first.job)) holders.emplace(key, first.job);
  }
  return holders;
}

// If an earlier job stands for this one, it adds that to the plan. If none does, it notes this one's keys.
bool Submission::is_a_repeat(Plan& plan, const store::JobRecord& job) {
  if (job.key.empty() && !is_unique(job)) return false;
  const Key key{job.user, job.key};
  if (const auto same = plan.stored.find(key); same != plan.stored.end()) {
    if (same->second.submitter != job.submitter)
      throw Refusal(Fault::conflict,
                    "someone else has submitted a job of this user with this key; choose another");
    plan.origins.emplace_back(same->second.job);
    return true;
  }
  const Origin own = plan.fresh.size();
  Origin origin = plan.fresh_keys.contains(key) ? plan.fresh_keys.at(key) : own;
  if (origin == own && is_unique(job))
    origin = plan.unique.try_emplace(store::LiveKey::unique_of(job), own).first->second;
  if (!job.key.empty()) plan.fresh_keys.try_emplace(key, origin);
  if (origin != own) plan.origins.push_back(origin);
  return origin != own;
}

}  // namespace fairfeed::queue
