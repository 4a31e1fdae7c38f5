// The methods of Service that carry out the commands of users, admins and workers.
#include <cassert>

#include <fmt/format.h>

#include "os/disk.h"
#include "queue/admission.h"
#include "queue/service.h"

namespace fairfeed::queue {

using job::State;
using store::UploadState;

void Service::make_shared() {
  if (!configuration_.is_installed()) configuration_.install();
}

Submission Service::begin_submission(const Caller& caller, std::optional<std::int64_t> upload) {
  return {store_, configuration_, caller, upload, now_};
}

std::unique_ptr<store::Import> Service::begin_import(store::Import::Options options) {
  assert(options_.run && !feeder_);
  // This comes before `install`, so that under a new policy the requeued jobs get no stream yet, and the
  // import creates the streams in the order of its rows.
  return_dead_jobs();
  configuration_.install();
  options.place = [this](const job::Spec& job) { return rules().place(job); };
  return std::make_unique<store::Import>(store_, std::move(options));
}

std::int64_t Service::begin_upload(const Caller& caller) {
  if (store_.uploads.count_open(caller.name) < limits::max_open_uploads)
    return store_.uploads.begin(caller.name);
  throw Refusal(
      Fault::too_many,
      fmt::format(
          "you have {} uploads open, the limit; one that is left alone is discarded after ten minutes",
          limits::max_open_uploads));
}

bool Service::commit_upload(const Caller& caller, std::int64_t upload) {
  if (state_of_upload(store_.uploads, caller, upload) == UploadState::open)
    store_.uploads.set_state(upload, UploadState::committed);
  return !store_.uploads.has_staged(upload);
}

void Service::discard_upload(const Caller& caller, std::int64_t upload) {
  if (state_of_upload(store_.uploads, caller, upload) != UploadState::open)
    throw Refusal(Fault::conflict, "that upload is committed already; cancel its jobs");
  store_.uploads.set_state(upload, UploadState::discarded);
}

// Stopping a job cannot be undone, so its worker is told only after the cancellation is committed.
std::size_t Service::cancel(store::JobIds& ids, const Caller& caller) {
  const std::vector<store::JobRecord> cancelled =
      store_.lifecycle.cancel(ids, "it was cancelled by " + caller.name);
  for (const store::JobRecord& job : cancelled) {
    if (job.was.state != State::running) continue;
    store_.transaction.after_commit([this, id = job.id] {
      if (const store::Claim* claim = store_.claims.find(id); claim != nullptr && claim->cancelled)
        dispatcher_.stop(id);
    });
  }
  if (!cancelled.empty()) dispatcher_.reconsider();
  return cancelled.size();
}

std::size_t Service::boost(store::JobIds& ids, std::int64_t priority) {
  const std::size_t count = store_.lifecycle.boost(ids, priority).size();
  if (count > 0) dispatcher_.reconsider();
  return count;
}

// The jobs still left in `ids` count against the quota too, so that a retry that is over the quota is refused
// in its first slice, before anything is committed.
std::size_t Service::retry(store::JobIds& ids, bool also_cancelled, const Caller& caller) {
  const auto [retried, too_varied] = store_.lifecycle.retry(ids, also_cancelled);
  store_.arrivals.hear();
  if (too_varied) throw Refusal(Fault::too_many, store::too_many_kinds(*too_varied));
  if (!caller.is_admin()) Admission{store_, configuration_}.guard_retries(retried, caller);
  std::vector<JobId> to_come;
  for (const auto& [id, state] : store_.lookup.states(ids)) {
    if (state == State::failed || (also_cancelled && state == State::cancelled)) to_come.push_back(id);
  }
  std::map<std::string, std::int64_t> more = store_.lookup.count_by_user(to_come);
  for (const store::JobRecord& job : retried) more.try_emplace(job.user);
  for (const auto& [user, count] : more) {
    if (store_.tallies.of(user).unfinished + count > configuration_.max_queued())
      throw Refusal(Fault::too_many,
                    "that would be over the limit of one user's unfinished jobs; wait for some to run");
  }
  if (!retried.empty()) dispatcher_.reconsider();
  return retried.size();
}

void Service::delete_ended(std::vector<JobId>& ids) {
  if (deletion_holds_.use_count() > 1) return;
  const std::vector<JobId> deleted =
      store_.maintenance.delete_ended(ids, std::bind_front(&store::Logs::remove, logs_.get()));
  std::erase_if(ids, [&](JobId id) { return std::ranges::binary_search(deleted, id); });
}

void Service::apply(const PolicyFile& policy) {
  if (!configuration_.apply(policy)) return;
  must_restart_ = true;
  dispatcher_.reconsider();
}

// The feeder applies a pause or a share in the same turn that commits it. That needs no undo, because the
// feeder is rebuilt if the turn fails.
void Service::set_members(std::map<std::string, store::Member> members) {
  std::set<std::string> relabelled;
  std::optional<JobId> newest;
  for (auto& [user, member] : members) {
    const store::Member before = configuration_.member(user);
    const store::Tally tally = store_.tallies.of(user);
    job::Labels changed;
    std::ranges::set_symmetric_difference(before.labels, member.labels, std::back_inserter(changed));
    if (tally.jobs() + tally.staged == 0) changed.clear();
    if (!changed.empty() && !newest) newest = store_.lookup.newest_job();
    for (const auto& [name, value] : changed) member.relabelled[name] = newest.value();
    configuration_.set_member(user, member);

    if (member_controls_ && std::tie(member.share, member.max_running, member.rate) !=
                                std::tie(before.share, before.max_running, before.rate))
      member_controls_->update(user);
    if (tally.unfinished == 0) continue;
    if (changed.empty()) {
      for (const store::StreamRecord& stream : busy_streams(user)) store_.streams.note_changed(stream.id);
    } else {
      store_.maintenance.regroup_jobs_of(*relabelled.insert(user).first);
    }
  }
  if (!relabelled.empty()) relabel_running_jobs_of(relabelled);
  dispatcher_.reconsider();
}

void Service::set_paused_handler(const std::string& handler, bool paused) {
  if (!configuration_.set_paused_handler(handler, paused)) return;
  for (const store::StreamRecord& stream : busy_streams("")) {
    if (core::handler_in(stream.need) == handler) store_.streams.note_changed(stream.id);
  }
  dispatcher_.reconsider();
}

// Streams are not divided by every label, so the jobs are regrouped, as under a new policy.
void Service::set_paused_label(const job::Labels::value_type& label, bool paused) {
  if (!configuration_.set_paused_label(label, paused)) return;
  must_restart_ = true;
  dispatcher_.reconsider();
}

void Service::set_paused(bool paused) {
  configuration_.set_paused(paused);
  if (feeder_) feeder_->set_paused({}, paused);
  dispatcher_.reconsider();
}

// Nothing is stored until a job has ended, so there is no commit to wait for.
std::size_t Service::requeue(store::JobIds& ids, const Caller& caller) {
  check_serving();
  return static_cast<std::size_t>(std::ranges::count_if(std::exchange(ids, {}), [&](JobId job) {
    return known_leases().put_back(job, job::Ending::interrupted, "it was requeued by " + caller.name);
  }));
}

std::size_t Service::signal(store::JobIds& ids, job::Signal signal) {
  check_serving();
  return static_cast<std::size_t>(std::ranges::count_if(
      std::exchange(ids, {}), [&](JobId job) { return known_leases().signal(job, signal); }));
}

void Service::check_serving() const {
  if (!options_.serving)
    throw Refusal(Fault::unavailable, "no server is running on this queue; start `fairfeed serve`");
}

void Service::report_pool(Pool pool, std::span<const std::string> ended) {
  check_serving();
  learn_of(pool.offer);
  pools_.report(std::move(pool), now_.steady);
  for (const std::string& name : ended) known_leases().revoke_leases_of(name, "its pilot ended");
}

void Service::mark_worker(const std::string& alias, Mark mark, const Caller& caller) {
  configuration_.set_mark(alias, mark);
  store_.transaction.after_commit([this, alias, mark, by = caller.name] {
    dispatcher_.set_marks(configuration_.marks());
    if (mark == Mark::dead) dispatcher_.revoke_leases_of(alias, "its worker was declared dead by " + by);
  });
}

void Service::turn_away(const std::string& caller) {
  recurring_.remove_those_of(caller);
  dispatcher_.refuse_polls_of(caller, {Fault::unknown_caller, "this token has been revoked"});
}

void Service::open_slots(const std::filesystem::path& folder, const Offer& offer, std::size_t count,
                         bool temporary) {
  learn_of(offer);
  dispatcher_.open_slots(folder, offer, count, temporary);
}

std::optional<std::filesystem::path> Service::reopen_slots(const Offer& offer) {
  learn_of(offer);
  return dispatcher_.reopen_slots(offer);
}

void Service::poll(const Offer& offer, Poll poll, std::span<const std::int64_t> unanswered) {
  learn_of(offer);
  store_.transaction.release_savepoint();
  dispatcher_.take_back(offer.caller, unanswered);
  dispatcher_.add_poll(offer, std::move(poll));
}

void Service::learn_of(const Offer& offer) {
  if (options_.run) return;
  configuration_.resource_names().offer(offer.has, [this] { return dispatcher_.resource_names(); });
  if (!offer.time_left || rules().is_by_length()) return;
  configuration_.group_by_length();
  must_restart_ = true;
}

std::int64_t Service::append_log(const Caller& caller, const std::string& token,
                                 std::optional<std::int64_t> offset, std::string_view bytes, bool skips) {
  const Lease* lease = known_leases().find(caller.id, token);
  if (lease == nullptr) throw Refusal(Fault::conflict, "that lease is over, so its log is closed");
  const store::LogId log{job_of(token), lease->attempt};
  const std::int64_t stored = logs_->extent(log).size;
  const std::int64_t size = skips ? std::max(stored, offset.value_or(0)) : stored;
  const std::int64_t written = size - offset.value_or(size);
  if (written < 0 || written >= std::ssize(bytes)) return stored;
  std::string kept{bytes.substr(static_cast<std::size_t>(written))};
  if (!kept.empty() && !options_.folder.empty()) {
    const os::DiskRoom room{options_.folder};
    // A payload's log may be its result, so it is refused, not cut, and may use half the disk's reserve.
    if (!lease->need->contains(takes_payloads)) {
      kept = os::within_room(std::move(kept), room);
    } else if (!room.has_in_half_its_reserve(kept.size())) {
      throw Refusal(Fault::internal, "the server's disk is nearly full, so it takes no more logs for now");
    }
  }
  if (!kept.empty()) logs_->append(log, size, kept, options_.log_limit);
  return kept.empty() ? stored : size + std::ssize(kept);
}

std::int64_t Service::append_result(const Caller& caller, const std::string& token, std::int64_t offset,
                                    std::string_view bytes) {
  const Lease* lease = known_leases().find(caller.id, token);
  if (lease == nullptr || lease->outcome)
    throw Refusal(Fault::conflict, "that lease is over, so its result is closed");
  const store::LogId attempt{job_of(token), lease->attempt};
  const std::int64_t stored = store_.results.size_of(attempt).value_or(0);
  if (offset != stored || bytes.empty()) return stored;
  check_result(stored + std::ssize(bytes));
  store_.results.append(attempt, offset, bytes, options_.log_limit);
  return stored + std::ssize(bytes);
}

void Service::check_result(std::int64_t size) const {
  if (size > options_.log_limit)
    throw Refusal(Fault::too_large,
                  fmt::format("a result has at most {} bytes, the server's --log-limit; put it in a file",
                              options_.log_limit));
}

}  // namespace fairfeed::queue
