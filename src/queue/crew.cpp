#include "queue/crew.h"

#include <algorithm>
#include <charconv>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "queue/fields.h"

namespace fairfeed::queue {
namespace {

using namespace std::chrono_literals;
using feeder::Ending;

constexpr Duration tick = 100ms;  // the longest sleep while a lease may expire
constexpr std::size_t slots_of_a_board = 2'048;
constexpr Duration time_to_return =
    30s;  // after which a worker that has not asked again is taken to have gone

void remove_board(Station& station) {
  station.board.reset();
  std::error_code ignored;
  if (!station.own_folder.empty()) std::filesystem::remove(station.own_folder, ignored);
}

}  // namespace

JobId job_of(std::string_view token) {
  std::int64_t id = 0;
  std::from_chars(token.data(), token.data() + token.size(), id);
  return JobId{id};
}

Crew::~Crew() {
  for (Station* station : boards_) remove_board(*station);
}

void Crew::set_time(Now now) {
  const Duration gap = now.steady - std::exchange(now_, now).steady;
  if (!options_.notices_stalls || gap <= 2 * tick) return;
  for (auto& [job, lease] : leases_) {
    for (Time* time : {&lease.expires, &lease.overdue}) {
      if (*time != Time::max()) *time += gap;
    }
  }
}

void Crew::add_board(const std::filesystem::path& folder, const Offer& offer, bool temporary) {
  auto board = std::make_unique<slots::Board>(folder, slots_of_a_board);
  Station& station = station_for(folder, offer.name);
  station.capacity.set(offer.has, offer.kinds);
  station.board = std::move(board);
  if (temporary) station.own_folder = folder;
  if (draining_) station.board->stop();
  boards_.push_back(&station);
}

void Crew::retire_board(const std::string& name) {
  for (Station* station : boards_) {
    if (station->own_folder.filename() != name) continue;
    station->retiring = true;
    station->board->stop();
  }
}

void Crew::add_poll(const Offer& offer, Poll poll) {
  if (stations_.size() >= limits::max_stations && !stations_.contains(offer.caller + '\n' + offer.name)) {
    throw Refusal(
        Fault::too_many,
        fmt::format("the queue has {} workers, its limit; give each worker one name", limits::max_stations));
  }

  // Those with no name have nothing to keep count of, and so can be one.
  Station& station = station_for(
      offer.caller, offer.name.empty() ? fmt::format("({})", fmt::join(offer.kinds, ", ")) : offer.name);
  station.capacity.set(offer.has, offer.kinds);
  station.said_seats =
      offer.seats > 0 ? offer.seats : std::max(station.said_seats, station.leases + station.polls + 1);
  ++station.polls;
  poll.station = &station;
  poll.holder =
      fmt::format(R"({{"caller":{},"name":{},"length_us":{},"poll":{},)", Json(station.caller).dump(),
                  Json(station.name).dump(), poll.length.count(), poll.number);
  polls_.push_back(std::move(poll));
}

void Crew::drop_polls_of(const std::string& caller) {
  for (auto poll = polls_.begin(); poll != polls_.end();) {
    const auto at = poll++;
    if (at->station->caller == caller)
      close_poll(at, Refusal(Fault::unknown_caller, "this token has been revoked").reply());
  }
}

void Crew::take_back(const std::string& caller, std::span<const std::int64_t> polls) {
  if (polls.empty()) return;
  const auto is_named = [&](std::int64_t number) { return std::ranges::find(polls, number) != polls.end(); };
  for (Poll& poll : polls_) {
    if (is_named(poll.number) && poll.station->caller == caller) poll.is_there = [] { return false; };
  }
  for (const auto& [job, lease] : leases_) {
    if (is_named(lease.poll) && lease.caller == caller) end(job, {.ending = Ending::withdrawn});
  }
}

void Crew::drop_deserted_polls() {
  for (Poll& poll : polls_) {
    if (!poll.is_there()) poll.until = {};
  }
}

Lease* Crew::find(const std::string& token, const Caller& caller) {
  const auto found = leases_.find(job_of(token));
  return found != leases_.end() && found->second.token == token && found->second.caller == caller.id
             ? &found->second
             : nullptr;
}

void Crew::end(JobId job, feeder::Report report) {
  Lease& lease = leases_.at(job);
  report.job = job;
  report.attempt = lease.attempt;
  if (report.ending != Ending::withdrawn) {
    report.started = lease.started;
    report.runtime = now_.steady - lease.since;
  }
  keep_report(lease, std::move(report));
}

void Crew::stop(JobId job) {
  const auto found = leases_.find(job);
  if (found == leases_.end() || found->second.station == nullptr) return;
  found->second.stop = true;
  if (slots::Board* board = found->second.station->board.get()) board->interrupt(job);
}

void Crew::reconsider() {
  for (Station* station : boards_) station->board->withdraw();
}

void Crew::drain() {
  draining_ = true;
  for (Station* station : boards_) station->board->stop();
}

void Crew::reconcile(const std::vector<store::Claim>& claims, const store::Lookup& lookup) {
  std::unordered_map<JobId, int> attempts;
  for (const store::Claim& claim : claims) attempts[claim.job] = claim.tries.attempts;
  std::erase_if(leases_, [&](const auto& entry) {
    const Lease& lease = entry.second;
    const auto claimed = attempts.find(entry.first);
    if (claimed != attempts.end() && claimed->second == lease.attempt) return false;
    if (lease.station != nullptr) {
      lease.station->capacity.give_back(lease.need, lease.devices);
      --lease.station->leases;
    }
    return true;
  });
  std::erase_if(reported_, [&](JobId job) { return !leases_.contains(job); });
  collected_ = 0;
  for (Poll& poll : polls_) poll.picked.clear();

  std::vector<JobId> unknown;
  std::unordered_map<JobId, const store::Claim*> by_job;
  for (const store::Claim& claim : claims) {
    if (!leases_.contains(claim.job)) by_job[unknown.emplace_back(claim.job)] = &claim;
  }
  for (const store::JobRecord& job : lookup.jobs(unknown)) restore(*by_job.at(job.id), job);
  for (const store::Claim& claim : claims) {
    if (claim.cancelled) stop(claim.job);
  }
}

// A job in the slots died with its server. A leased one may be running still, and its lease starts afresh.
void Crew::restore(const store::Claim& claim, const store::JobRecord& job) {
  if (claim.holder.empty()) {
    return keep_report(
        leases_[claim.job] = {.attempt = claim.tries.attempts, .has_died_with_its_server = true},
        {.job = claim.job, .attempt = claim.tries.attempts, .ending = Ending::interrupted});
  }
  const Json holder = Json::parse(claim.holder);
  Lease& lease = add_lease(claim.job, station_for(holder.at("caller"), holder.at("name")),
                           {.token = holder.at("token"),
                            .attempt = claim.tries.attempts,
                            .need = job.need,
                            .devices = holder.at("devices"),
                            .length = Duration{holder.at("length_us").get<std::int64_t>()},
                            .poll = holder.value("poll", std::int64_t{})});
  start_clock(lease, job.timeout,
              std::clamp<Duration>(now_.wall - claim.since.value_or(now_.wall), {}, limits::max_timeout));
}

void Crew::tidy() {
  for (auto poll = polls_.begin(); poll != polls_.end();) {
    const auto at = poll++;
    if (at->until <= now_.steady) close_poll(at, json_reply({{"jobs", Json::array()}}));
  }
  const auto is_retired = [](const Station* station) { return station->retiring && station->leases == 0; };
  if (now_.steady < next_sweep_ && std::ranges::none_of(boards_, is_retired)) return;
  for (auto entry = stations_.begin(); entry != stations_.end();) {
    Station& station = entry->second;
    if (station.leases > 0 || station.polls > 0 ||
        (station.board && (station.own_folder.empty() || station.board->workers() > 0))) {
      station.seen = now_.steady;
    }
    if (now_.steady < station.seen + time_to_return && !is_retired(&station)) {
      ++entry;
      continue;
    }
    std::erase(boards_, &station);
    remove_board(station);
    entry = stations_.erase(entry);
  }
  next_sweep_ = stations_.empty() ? Time::max() : now_.steady + time_to_return / 3;
}

Time Crew::next_timer() const {
  Time next = reported_.size() > collected_ ? Time{} : std::min(next_expiry_, next_sweep_);
  if (options_.notices_stalls && next_expiry_ != Time::max() && !leases_.empty())
    next = std::min(next, now_.steady + tick);
  for (const Poll& poll : polls_) next = std::min(next, poll.until);
  return next;
}

Time Crew::before_sleep(std::vector<pollfd>& events) {
  Time next = Time::max();
  board_events_.clear();
  for (Station* station : boards_) {
    const std::size_t before = events.size();
    next = std::min(next, std::chrono::floor<Duration>(station->board->before_sleep(events)));
    board_events_.push_back(events.size() - before);
  }
  return next;
}

void Crew::after_sleep(std::span<const pollfd> events) {
  for (std::size_t board = 0; board < board_events_.size(); ++board) {
    boards_[board]->board->after_sleep(events.first(board_events_[board]));
    events = events.subspan(board_events_[board]);
  }
}

std::size_t Crew::in_slots() const {
  std::size_t count = 0;
  for (const Station* station : boards_) count += station->leases;
  return count;
}

std::vector<feeder::Report> Crew::collect() {
  for (Station* station : boards_) {
    for (feeder::Report& report : station->board->collect()) {
      const auto lease = leases_.find(report.job);
      if (lease != leases_.end() && lease->second.station == station)
        keep_report(lease->second, std::move(report));
    }
  }
  if (now_.steady >= next_expiry_) expire();
  std::vector<feeder::Report> reports;
  for (; collected_ < reported_.size(); ++collected_)
    reports.push_back(leases_.at(reported_[collected_]).report.value());
  return reports;
}

Station& Crew::station_for(const std::string& caller, const std::string& name) {
  Station& station = stations_.try_emplace(caller + '\n' + name, Station{caller, name}).first->second;
  station.seen = now_.steady;
  next_sweep_ = std::min(next_sweep_, now_.steady + time_to_return / 3);
  return station;
}

Lease& Crew::add_lease(JobId job, Station& station, Lease lease) {
  station.capacity.take(lease.need, lease.devices);
  ++station.leases;
  lease.station = &station;
  lease.caller = station.caller;
  return leases_[job] = std::move(lease);
}

void Crew::keep_report(Lease& lease, feeder::Report report) {
  if (lease.report) return;
  if (Station* station = std::exchange(lease.station, nullptr)) {
    station->capacity.give_back(lease.need, lease.devices);
    --station->leases;
  }
  reported_.push_back(report.job);
  lease.report = std::move(report);
}

void Crew::expire() {
  next_expiry_ = Time::max();
  std::vector<JobId> expired;
  for (const auto& [job, lease] : leases_) {
    if (lease.report) continue;
    if (lease.expires <= now_.steady) {
      expired.push_back(job);
    } else {
      next_expiry_ = std::min(next_expiry_, lease.expires);
    }
  }
  std::ranges::sort(expired);
  for (const JobId job : expired)
    end(job, {.ending = leases_.at(job).overdue <= now_.steady ? Ending::timed_out : Ending::lost});
}

void Crew::close_poll(std::list<Poll>::iterator poll, Reply reply) {
  const Answer answer = std::move(poll->answer);
  --poll->station->polls;
  poll->station->seen = now_.steady;
  polls_.erase(poll);
  answer(std::move(reply));
}

}  // namespace fairfeed::queue
