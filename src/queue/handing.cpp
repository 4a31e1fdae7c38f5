// Which worker gets which job, and what it is told of it.
#include <algorithm>

#include <fmt/core.h>

#include "queue/bodies.h"
#include "queue/crew.h"
#include "text/json.h"

namespace fairfeed::queue {
namespace {

constexpr int most_passes = 8;

Json parsed_or_empty(const std::string& json) { return json.empty() ? Json::object() : Json::parse(json); }

std::string json_of(const Devices& devices) { return devices.empty() ? "{}" : Json(devices).dump(); }

// Most jobs of a batch have the same.
class Details {
 public:
  explicit Details(const std::string& owner) : owner_(owner) {}

  /// Some members of a job, which end with the key for its command.
  const std::string& members_for(const std::string& stored) {
    if (!members_.empty() && stored == stored_) return members_;
    const Json details = parsed_or_empty(stored_ = stored);
    text::append_json_string(members_ = R"(,"account":)", details.value("account", owner_));
    text::append_json_string(members_ += R"(,"folder":)", details.value("folder", ""));
    return members_ += details.contains("payload") ? R"(,"payload":)" : R"(,"command":)";
  }

 private:
  const std::string& owner_;
  std::string stored_;
  std::string members_;
};

}  // namespace

// Each takes one job in turn, so that a few jobs are spread over the idle workers.
void Crew::pick(feeder::Picker& picker) {
  if (draining_) return;
  struct Asker {
    Station* station;
    Poll* poll;
    std::size_t wanted;
  };
  std::vector<Asker> askers;
  for (Station* station : boards_) askers.push_back({station, nullptr, station->board->room()});
  for (Poll& poll : polls_) askers.push_back({poll.station, &poll, poll.most});

  std::vector<Resources> dry;
  while (!askers.empty()) {
    for (Asker& asker : askers) {
      asker.wanted =
          asker.wanted > 0 && pick_for(*asker.station, asker.poll, picker, dry) ? asker.wanted - 1 : 0;
    }
    std::erase_if(askers, [](const Asker& asker) { return asker.wanted == 0; });
  }
}

// `dry` has the rooms for which there has been no job in this turn.
bool Crew::pick_for(Station& station, Poll* poll, feeder::Picker& picker, std::vector<Resources>& dry) {
  const Resources room = room_of(station, picker);
  if (std::ranges::any_of(dry, [&](const Resources& other) { return fits(room, other); })) return false;
  if (poll != nullptr && poll->picked.empty() && picker.peek(room) && !poll->is_there()) {
    poll->until = {};
    return false;
  }
  const std::optional<feeder::Picker::Pick> pick = picker.claim(room);
  if (!pick) {
    if (dry.size() < limits::max_resource_names) dry.push_back(room);
    return false;
  }

  ++station.passes;
  Lease& lease =
      add_lease(pick->job, station, {.need = *pick->need, .devices = station.capacity.choose(*pick->need)});
  if (poll == nullptr) {
    picker.name_holder("");
    return true;
  }
  lease.token = fmt::format("{}-{:x}", static_cast<std::int64_t>(pick->job), next_token_++);
  lease.length = poll->length;
  lease.poll = poll->number;
  poll->picked.push_back(pick->job);
  picker.name_holder(poll->holder + R"("token":")" + lease.token + R"(","devices":)" +
                     json_of(lease.devices) + '}');
  return true;
}

// A job that needs all of a worker would never find it empty while small ones keep coming. So once a few have
// passed it, one worker keeps what it needs as that frees.
Resources Crew::room_of(Station& station, feeder::Picker& picker) {
  Resources room = station.capacity.free();
  const auto head = station.capacity.is_unused() ? std::nullopt : picker.peek(station.capacity.total());
  if (!head || fits(*head->need, room)) {
    station.passes = -1;
    station.awaited.reset();
    return room;
  }
  const auto awaits_it = [&](const auto& entry) {
    return entry.second.awaited == head->job && entry.second.leases > 0;
  };
  if (station.awaited != head->job &&
      (station.passes < most_passes || std::ranges::any_of(stations_, awaits_it)))
    return room;
  station.awaited = head->job;
  for (const auto& [name, amount] : *head->need) {
    if (!is_kind(name)) room.set(name, std::max(room[name] - amount, 0.0));
  }
  return room;
}

// It follows each commit, so what was collected is now stored.
void Crew::hand_over(std::span<const feeder::Assignment> assignments) {
  moves_ += collected_ + assignments.size();
  for (const JobId job : std::span{reported_}.first(collected_)) leases_.erase(job);
  reported_.erase(reported_.begin(),
                  reported_.begin() + static_cast<std::ptrdiff_t>(std::exchange(collected_, 0)));
  if (assignments.empty()) return;

  std::unordered_map<JobId, const feeder::Assignment*> leased;
  std::map<Station*, std::vector<feeder::Assignment>> posted;
  for (const feeder::Assignment& assignment : assignments) {
    Lease& lease = leases_.at(assignment.job);
    lease.attempt = assignment.attempt;
    start_clock(lease, assignment.timeout, {});
    if (!lease.token.empty()) {
      leased[assignment.job] = &assignment;
      continue;
    }
    const Json stored = parsed_or_empty(assignment.details);
    posted[lease.station].emplace_back(assignment).details = Json{
        {"account", stored.value("account", options_.owner)},
        {"folder", stored.value("folder", "")},
        {"devices", lease.devices},
        {"log", options_.logs.path_of({assignment.job, assignment.attempt})},
        {"log_limit", options_.log_limit}}.dump(-1, ' ', false, Json::error_handler_t::replace);
  }
  for (const auto& [station, jobs] : posted) station->board->hand_over(jobs);
  for (auto poll = polls_.begin(); poll != polls_.end() && !leased.empty();) {
    const auto at = poll++;
    if (!at->picked.empty()) answer_with_jobs(at, leased);
  }
}

void Crew::start_clock(Lease& lease, Duration timeout, Duration age) {
  lease.since = now_.steady - age;
  lease.started = now_.wall - age;
  if (lease.token.empty()) return;
  if (timeout > Duration::zero()) {
    lease.deadline = lease.since + timeout;
    lease.overdue = std::max(lease.deadline, now_.steady) + limits::timeout_grace;
  }
  renew(lease);
  next_expiry_ = std::min(next_expiry_, lease.expires);
}

void Crew::answer_with_jobs(std::list<Poll>::iterator poll,
                            const std::unordered_map<JobId, const feeder::Assignment*>& assigned) {
  std::string body = R"({"jobs":[)";
  Details details{options_.owner};
  const bool there = poll->is_there();
  for (const JobId id : poll->picked) {
    if (!there) {
      end(id, {.ending = feeder::Ending::withdrawn});
      continue;
    }
    const feeder::Assignment& job = *assigned.at(id);
    const Lease& lease = leases_.at(id);
    if (id != poll->picked.front()) body += ',';
    body.append(R"({"id":)").append(job.id).append(R"(,"lease":")").append(lease.token);
    body.append(R"(","attempt":)").append(std::to_string(job.attempt));
    text::append_json_string(body += R"(,"user":)", job.user);
    text::append_json_string(body += details.members_for(job.details), job.command);
    text::append_json_string(body += R"(,"batch":)", job.batch);
    body.append(R"(,"labels":)").append(job.labels.empty() ? "{}" : job.labels);
    body.append(R"(,"devices":)").append(json_of(lease.devices));
    body.append(R"(,"timeout":)")
        .append(job.timeout.count() == 0 ? "0.0" : Json(seconds(job.timeout)).dump()) += '}';
  }
  close_poll(poll, {200, std::move(body += fmt::format("],\"log_limit\":{}}}\n", options_.log_limit))});
}

}  // namespace fairfeed::queue
