// The routes that explain in plain words why a job waits or would wait, and when it should start.
#include <algorithm>
#include <ctime>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "api/access.h"
#include "core/amount.h"
#include "job/codec.h"
#include "queue/estimate.h"
#include "queue/shortage.h"
#include "text/display.h"
#include "text/numbers.h"

namespace fairfeed::api {
namespace {

using job::State;

constexpr std::int64_t most_counted = 20'000;

struct Why {
  std::string_view cause;
  std::string text;
  queue::Estimate start;
};

std::string after(Duration wait) { return text::format_duration(std::max(wait, Duration{})); }

// Words a time that is `wait` from now, in the server's time zone if it is far off.
std::string until(const Service& service, Duration wait) {
  using namespace std::chrono_literals;
  if (wait < 3h) return "for about another " + after(wait);
  const std::time_t time = std::chrono::system_clock::to_time_t(
      service.now().wall + std::min<Duration>(wait, limits::max_estimate));
  std::tm local{};
  std::array<char, 64> text{};
  const std::size_t size = std::strftime(text.data(), text.size(), wait < 6 * 24h ? "%A %H:%M %Z" : "%F",
                                         ::localtime_r(&time, &local));
  return "until about " + std::string{text.data(), size};
}

// Returns a sentence such as: All 4 gpus are held by jobs of "ann", the first until about Monday 09:00 UTC.
std::string described(const Service& service, const queue::Shortage& shortage) {
  constexpr std::size_t most_named = 3;
  std::vector<std::string> users;
  for (const std::string& user : shortage.holders) {
    if (users.size() < most_named) users.push_back(text::quote(user));
  }
  if (shortage.holders.size() > most_named)
    users.push_back(fmt::format("and {} more", shortage.holders.size() - most_named));
  const std::string name = shortage.resource.empty() ? "slots" : text::printable(shortage.resource);
  std::string text = fmt::format("All {} {} are", core::shown(shortage.total), name);
  if (shortage.total == 1) text = fmt::format("The only one of the {} is", name);
  if (shortage.most_free > 0) {
    text = fmt::format("No worker has more than {} {} free. The rest of the {} are",
                       core::shown(shortage.most_free), name, core::shown(shortage.total));
  }
  return fmt::format("{} held by jobs of {}{}.{}", text, fmt::join(users, ", "),
                     shortage.first_end ? ", the first " + until(service, *shortage.first_end) : "",
                     shortage.has_preemptible ? " Some of those are preemptible." : "");
}

std::string batch_named(const Service& service, const store::Barrier& barrier, bool with_count) {
  constexpr std::size_t most_read = 1'000;
  const auto [jobs, may_be_more] =
      with_count ? service.barriers().count_unfinished(barrier, most_read) : store::Unfinished{};
  return fmt::format("the batch {}{}", text::quote(barrier.batch),
                     jobs == 0 ? ""
                               : fmt::format(" ({}{} to go)", may_be_more ? "at least " : "",
                                             text::format_count(jobs, "job")));
}

// Names the first few of the jobs and batches that the job still comes after.
std::vector<std::string> still_awaited(const Service& service, const store::JobRecord& job,
                                       bool with_counts) {
  constexpr std::size_t most_named = 5;
  std::vector<std::string> named;
  std::vector<JobId> barriers;  // the oldest last
  std::size_t awaited = 0;
  for (const auto& [other, state] : service.lookup().states(job.after)) {
    if (state == State::done || (job::is_final(state) && std::ranges::binary_search(job.after_any, other)))
      continue;
    if (store::is_barrier(other)) {
      barriers.push_back(other);
    } else if (++awaited <= most_named) {
      named.push_back(fmt::format("job {} ({})", static_cast<std::int64_t>(other), name_of(state)));
    }
  }
  if (awaited > most_named) named.push_back(fmt::format("and {} more", awaited - most_named));
  if (job.after_batch.empty() && job.after_any_batch.empty()) return named;
  for (std::size_t batches = 0; !barriers.empty(); barriers.pop_back()) {
    const std::optional<store::Barrier> barrier = service.barriers().find(barriers.back());
    if (!barrier || barrier->kind == store::Barrier::Kind::limit) continue;
    if (++batches > most_named) {
      named.emplace_back("and more batches");
      break;
    }
    const std::string name = batch_named(service, *barrier, with_counts);
    if (std::ranges::find(named, name) == named.end()) named.push_back(name);
  }
  return named;
}

Why why_held(const Service& service, const store::JobRecord& job, const store::Hold& hold, bool with_counts) {
  const std::vector<std::string> named = still_awaited(service, job, with_counts);
  if (!named.empty()) return {"after", fmt::format("It comes after {}.", fmt::join(named, ", "))};
  if (job.max_running > 0 && hold.blockers > 0)
    return {"max_running", fmt::format("Its batch runs at most {} at once, and it waits its turn.",
                                       text::format_count(job.max_running, "job"))};
  if (hold.until == store::parked_until)
    return {"sequence",
            fmt::format("Job {} is ahead of it in the sequence {}.",
                        static_cast<std::int64_t>(service.lookup().first_in_sequence(job).value_or(JobId{})),
                        text::quote(job.sequence))};
  const Duration wait = std::max(hold.until - service.now().wall, Duration{});
  if (hold.tries.attempts == 0 && job.debounce > Duration::zero())
    return {"at",
            "It is debounced, and starts unless another job with its unique key replaces it.",
            {wait, true}};
  if (hold.tries.attempts == 0) return {"at", "It was submitted to start later.", {wait, true}};
  const store::AttemptRecord last = service.lookup().attempts({&job.id, 1}).at(job.id).back();
  return {"backoff",
          fmt::format("Attempt {} {} ({}), and it waits before the next.", hold.tries.attempts,
                      job::is_its_own(last.outcome.ending) ? "failed" : "ended",
                      text::printable(reason_of(job, last))),
          {wait, true}};
}

std::string amount_of(const std::string& resource, double amount) {
  return resource.ends_with("memory") || resource == "disk" ? text::format_size(amount) : core::shown(amount);
}

// Returns nothing unless workers are taking such jobs, and all of them have too little of one resource.
std::optional<Why> why_too_large(const Service& service, const store::JobRecord& job,
                                 const store::Placement& placed) {
  Resources kind;
  for (const auto& [name, amount] : placed.need) {
    if (queue::is_kind(name) && name != core::time_needed) kind.set(name, amount);
  }
  const std::vector<const queue::WorkerState*> workers = queue::workers_for(service, kind);
  for (const auto& [name, amount] : job.need) {
    double most = 0;
    for (const queue::WorkerState* worker : workers) most = std::max(most, worker->capacity.total()[name]);
    if (most == 0 || amount <= most) continue;
    return Why{"no_worker",
               fmt::format("It needs {} {}, and the largest machine that is taking jobs has {}. A job runs "
                           "on one machine, so it waits for a larger one.",
                           amount_of(name, amount), text::printable(name), amount_of(name, most))};
  }
  return std::nullopt;
}

Why why_no_worker(const Service& service, const store::JobRecord& job, const store::Placement& placed) {
  if (placed.need.contains(queue::runs_guests) && !service.options().runs_others) {
    return {"no_worker",
            "It is another account's command, and the server is neither root nor started with --run-others."};
  }
  if (std::optional<Why> larger = why_too_large(service, job, placed)) return std::move(*larger);
  Resources at_any_time = placed.need;
  at_any_time.set(core::time_needed, 0);
  if (!queue::workers_for(service, at_any_time).empty()) {
    const std::chrono::duration<double> length{placed.need[core::time_needed]};
    return {"no_worker",
            fmt::format("It needs a worker that will stay for {}, and all that it fits leave sooner.",
                        after(std::chrono::ceil<Duration>(length)))};
  }
  std::string needs = job.need.empty() ? "" : " and has " + text::printable(to_string(job.need));
  if (const std::string_view handler = core::handler_in(placed.need); !handler.empty())
    needs += " and has the handler " + text::quote(handler);
  if (job.is_payload && core::handler_in(placed.need).empty() &&
      std::ranges::any_of(service.dispatcher().workers(),
                          [](const auto& worker) { return worker.second.handlers != nullptr; }))
    needs += " that name no handler";
  return {"no_worker",
          fmt::format("No worker that {}{} is connected and taking jobs; see `fairfeed workers`.",
                      job.is_payload ? "takes payloads" : "runs commands", needs)};
}

// Returns a sentence for each pool whose pilots could run the job, but have yet to come.
std::string awaited_pilots(const Service& service, const Resources& need) {
  std::string text;
  for (const queue::Pool* pool : service.pools().all(service.now().steady)) {
    if (!pool->could_run(need)) continue;
    const std::string name = text::quote(pool->name);
    if (!pool->pending.empty()) {
      text += fmt::format(" The pool {} has {} pending ({}).", name,
                          text::format_count(std::ssize(pool->pending), "pilot"),
                          text::printable(pool->pending.begin()->second));
    }
    if (!pool->failure.empty())
      text += fmt::format(" The pilots of {} are failing: {}.", name, text::printable(pool->failure));
    if (pool->pending.empty() && pool->failure.empty() && pool->most > 0)
      text += fmt::format(" It fits a pilot of the pool {}, which runs up to {}.", name, pool->most);
  }
  return text;
}

// Returns a sentence for each pool whose pilots fit the job in all but their time.
std::string brief_pools(const Service& service, Resources need) {
  std::string text;
  need.set(core::time_needed, 0);
  for (const queue::Pool* pool : service.pools().all(service.now().steady)) {
    if (!pool->could_run(need) || !pool->offer.time_left) continue;
    const std::chrono::duration<double> most{queue::time_left_in_steps(*pool->offer.time_left)};
    text += fmt::format(" It is too long for the pilots of {}, which take jobs of up to {}.",
                        text::quote(pool->name), after(std::chrono::floor<Duration>(most)));
  }
  return text;
}

std::string jobs_ahead(std::int64_t ahead, const std::string& user) {
  return fmt::format(
      "{}{} of {} {} ahead of it. For the first of those: ", ahead == most_counted ? "At least " : "",
      text::format_count(ahead, "job"), text::quote(user), ahead == 1 ? "is" : "are");
}

const char* cause_of_first(bool is_short, bool starts_at_once) {
  if (is_short) return "workers_busy";
  return starts_at_once ? "none" : "behind";
}

// This is for a job that has no stream yet, about which the tree cannot be asked.
std::optional<Why> why_over_budget(const Service& service, const store::Placement& placed) {
  Path path;
  for (const std::string& key : placed.keys) {
    path.push_back(key);
    for (const auto& [name, amount] : placed.need) {
      const std::optional<Time> until = service.feeder()->budgets().spent_until(path, name);
      if (!until || amount == 0) continue;
      return Why{"budget",
                 fmt::format("The budget of {} for {} is spent.", text::quote(key), text::printable(name)),
                 {std::chrono::ceil<Duration>(*until - service.now().steady), true}};
    }
  }
  return std::nullopt;
}

// `of_first` is what holds the first job of the stream.
const char* cause_in_line(const Reason& of_first, std::int64_t ahead) {
  using Kind = Reason::Kind;
  if (of_first.kind == Kind::limit && of_first.until) return "budget";
  if (of_first.kind == Kind::limit || of_first.kind == Kind::set_aside) return "limit";
  if (of_first.kind == Kind::rate) return "rate";
  if (ahead == 0 && of_first.kind == Kind::behind) return "behind";
  return ahead == 0 && of_first.kind == Kind::next ? "workers_busy" : "own_line";
}

// A job that is not stored comes after the jobs of its stream that have as high a priority.
Why why_in_line(const Service& service, const store::JobRecord& job, const store::Placement& placed,
                const Resources& room, bool with_time) {
  const std::int64_t ahead = service.lookup().ahead_in_stream(job, most_counted);
  const std::optional<feeder::Feeder::Explained> first = service.explain(job.stream, room);
  const bool is_first = job.id == queue::unstored_job && ahead == 0;
  if (!first && !is_first) return {"regrouping", "It is about to be moved to its line under the new policy."};

  if (std::optional<Why> spent = is_first ? why_over_budget(service, placed) : std::nullopt)
    return std::move(*spent);

  Why why{"own_line", "", with_time ? queue::estimate_start(service, job, placed, ahead) : queue::Estimate{}};
  const std::optional<queue::Shortage> shortage = queue::shortage_of(service, placed.need);
  const bool starts_at_once = why.start.wait == Duration::zero();
  std::string lack = shortage && !starts_at_once ? described(service, *shortage) : "";
  if (!shortage && with_time && !starts_at_once && (is_first || first->reason.kind == Reason::Kind::behind))
    lack = "A worker has room for it, but that is kept for a job that goes first.";
  if (is_first) return {cause_of_first(shortage.has_value(), starts_at_once), lack, why.start};

  if (ahead > 0) why.text = jobs_ahead(ahead, job.user);
  using Kind = Reason::Kind;
  const Kind kind = first->reason.kind;
  std::string held = kind == Kind::next ? "it is next, when a worker that fits it has room"
                                        : text::printable(first->reason.text);
  if (ahead == 0) held[0] = static_cast<char>(std::toupper(held[0]));
  why.text += held + ".";
  why.cause = cause_in_line(first->reason, ahead);
  if (!lack.empty()) why.text += " " + lack;

  // The simulation starts with every rate and budget unused, so it misses a wait for one that is in force
  // now.
  if (const auto token = first->reason.until) {
    why.start.wait = std::max(why.start.wait.value_or(Duration{}),
                              std::chrono::ceil<Duration>(*token - service.now().steady));
    why.start.is_lower_bound = true;
  }
  // It has no user's own cap or rate either.
  if (const store::Member& member = service.configuration().member(job.user);
      member.max_running > 0 || !member.rate.empty())
    why.start.is_lower_bound = true;
  return why;
}

Why why_queued(const Service& service, const store::JobRecord& job, bool with_time) {
  store::Placement placed;
  try {
    placed = service.rules().place(job);
  } catch (const std::invalid_argument& error) {
    return {"no_place", fmt::format("The policy in force has no place for it: {}.", error.what())};
  }
  if (service.configuration().is_paused())
    return {"paused", "The queue is paused; `fairfeed resume` ends that."};
  if (service.configuration().member(job.user).paused)
    return {"paused", fmt::format("The jobs of {} are paused; `fairfeed resume --user` ends that.",
                                  text::quote(job.user))};
  if (placed.need.contains(queue::has_a_paused_label))
    return {"paused",
            "One of its labels is paused; see `fairfeed status`, and `fairfeed resume --label` ends that."};
  if (service.configuration().is_paused(job.user, placed.need))
    return {"paused", fmt::format("The handler {0} is paused; `fairfeed resume --handler {0}` ends that.",
                                  text::quote(core::handler_in(placed.need)))};
  if (!service.options().serving)
    return {"no_server", "No server is running on this queue; start `fairfeed serve`."};
  if (service.feeder() == nullptr)
    return {"no_server", "The queue cannot be written: " + text::printable(service.health().failure())};
  if (service.dispatcher().is_draining())
    return {"no_server", "The server is stopping, so it starts no more jobs."};
  const std::vector<const queue::WorkerState*> workers = queue::workers_for(service, placed.need);
  const std::string pilots = awaited_pilots(service, placed.need);
  if (workers.empty() && !pilots.empty()) return {"pilots", "It waits for a pilot." + pilots};
  if (workers.empty()) {
    Why why = why_no_worker(service, job, placed);
    why.text += brief_pools(service, placed.need);
    return why;
  }
  Why why = why_in_line(service, job, placed, workers[0]->capacity.total(), with_time);
  if (!why.text.empty()) why.text += pilots;
  return why;
}

std::string where_running(const Service& service, JobId job) {
  const queue::Lease* lease = service.dispatcher().held_lease(job);
  if (lease == nullptr) return "";
  const std::string& worker = lease->worker->alias;
  std::string where = worker.empty() ? "" : ", on " + text::printable(worker);
  for (const auto& [name, indexes] : lease->devices) {
    if (!indexes.empty())
      where += fmt::format(", with {} [{}]", text::printable(name), fmt::join(indexes, ", "));
  }
  return where;
}

const char* stop_of(const Service& service, const store::Claim& claim) {
  if (claim.cancelled) return " It is cancelled, and its worker is being told.";
  const auto lease = service.dispatcher().leases().find(claim.job);
  const bool is_put_back = lease != service.dispatcher().leases().end() && lease->second.put_back;
  return is_put_back ? " It is being stopped, and will then be queued again." : "";
}

// Returns nothing unless the job's worker is silent.
std::string silence_of(const Service& service, JobId job) {
  const queue::Lease* lease = service.dispatcher().held_lease(job);
  const Time now = service.now().steady;
  if (lease == nullptr || !lease->worker->is_silent(now)) return "";
  return fmt::format(" That worker has been silent for {}. Unless it is back in {}, the job is queued again.",
                     after(now - lease->worker->heard),
                     after(std::chrono::ceil<Duration>(lease->expires - now)));
}

Why why_of(const Service& service, const store::JobRecord& job, State state, bool with_time) {
  if (state == State::queued) return why_queued(service, job, with_time);
  if (const std::optional<store::Hold> hold = service.lookup().hold(job.id))
    return why_held(service, job, *hold, with_time);
  if (state == State::held) return {"arriving", "It was stored through SQL, and is about to be taken in."};
  if (state == State::running) {
    const store::Claim& claim = *service.lookup().claim(job.id);
    const std::string age = after(service.now().wall - claim.since.value_or(service.now().wall));
    return {"none", fmt::format("Attempt {} started {} ago{}.{}{}", claim.tries.attempts, age,
                                where_running(service, job.id), stop_of(service, claim),
                                silence_of(service, job.id))};
  }
  std::string reason =
      text::printable(reason_of(job, service.lookup().attempts({&job.id, 1}).at(job.id).back()));
  reason[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(reason[0])));
  return {"none", reason + "."};
}

std::string when(const queue::Estimate& start) {
  const std::string others = start.jobs_before == 0
                                 ? ""
                                 : fmt::format("after {}{}", start.is_lower_bound ? "at least " : "",
                                               text::format_count(start.jobs_before, "other job"));
  if (start.wait) {
    const std::string time =
        start.is_lower_bound ? "in no less than " + after(*start.wait) : "in about " + after(*start.wait);
    return fmt::format(" It should start {}{}{}.", *start.wait == Duration::zero() ? "at once" : time,
                       others.empty() ? "" : ", ", others);
  }
  if (start.why_not.empty()) return "";
  return fmt::format("{} There is no estimate of the time, as {}.",
                     others.empty() ? "" : " It should start " + others + ".", start.why_not);
}

// Gives the job the sort key and the stream that it would have, if that stream has jobs queued.
Why why_if_submitted(const Service& service, store::JobRecord job) {
  if (!job.after.empty() || !job.after_batch.empty() || !job.after_any_batch.empty())
    return {"after", "It would be held until the jobs that it comes after are done."};
  if (const Duration wait = job.at.value_or(WallTime{}) - service.now().wall; wait > Duration::zero())
    return {"at", "It would be held until its time.", {wait, true}};
  if (job.debounce > Duration::zero())
    return {"at", "It would be held for as long as it is debounced.", {job.debounce, true}};
  if (const auto first = job.sequence.empty() ? std::nullopt : service.lookup().first_in_sequence(job))
    return {"sequence", fmt::format("Job {} would be ahead of it in the sequence {}.",
                                    static_cast<std::int64_t>(*first), text::quote(job.sequence))};
  store::Placement placed;
  try {
    placed = service.rules().place(job);
  } catch (const std::invalid_argument& error) {
    throw Refusal(Fault::invalid, error.what());
  }
  job.id = queue::unstored_job;
  job.sort = placed.sort;
  for (const store::StreamRecord& stream : service.busy_streams(job.user)) {
    const bool starts_alike = std::ranges::mismatch(placed.keys, stream.keys).in1 == placed.keys.end();
    if (stream.need == placed.need && starts_alike) job.stream = stream.id;
  }
  return why_queued(service, job, true);
}

Json json_of(const Why& why, const std::string& opening) {
  return {{"cause", why.cause},
          {"text", opening + (why.text.empty() ? "" : " ") + why.text + when(why.start)},
          {"starts_in", why.start.wait ? Json(seconds(*why.start.wait)) : Json{}},
          {"is_lower_bound", why.start.is_lower_bound},
          {"jobs_before", why.start.jobs_before}};
}

}  // namespace

Json cause_json(const Service& service, const store::JobRecord& job, State state, bool with_time) {
  const Why why = why_of(service, job, state, with_time);
  return {{"cause", why.cause}, {"starts_in", why.start.wait ? Json(seconds(*why.start.wait)) : Json{}}};
}

Result explain_job(Call& call) {
  const store::JobRecord job = visible_job(call, JobId{number_in_path(call)});
  const State state = call.service.lookup().states({&job.id, 1}).at(job.id);
  const Why why = why_of(call.service, job, state, !Fields{call.input, {"brief"}}.flag("brief"));
  Json reply = json_of(why, fmt::format("Job {} is {}.", static_cast<std::int64_t>(job.id), name_of(state)));
  reply.update({{"id", job.id}, {"state", name_of(state)}});
  return json_reply(reply);
}

Result forecast_job(Call& call) {
  const store::JobRecord job =
      call.service.begin_submission(call.caller(), {}).rehearse(job::spec_from_request(call.input));
  return json_reply(json_of(why_if_submitted(call.service, job), "Nothing was submitted."));
}

}  // namespace fairfeed::api
