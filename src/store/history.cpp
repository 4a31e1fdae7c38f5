#include "store/history.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "store/events.h"
#include "store/lines.h"

namespace fairfeed::store {
namespace {

constexpr std::size_t jobs_in_a_read = 1'000;
constexpr std::int64_t events_for_an_attempt = 10;

// The times that only the events know. A job that waited for others, for a retry or for a time was queued
// later than it was submitted.
struct Moves {
  std::unordered_map<JobId, std::vector<WallTime>> queued;
  std::unordered_set<JobId> cancelled_in_line;
};

Moves read_moves(Database& database, const Period& period) {
  const std::int64_t after =
      period.most_attempts ? last_stored_event(database) -
                                 events_for_an_attempt * static_cast<std::int64_t>(*period.most_attempts)
                           : 0;
  Moves moves;
  read_events(database, after, [&](const job::Event& event, WallTime time) {
    if (event.to == State::queued && event.from != State::absent) moves.queued[event.job].push_back(time);
    if (event.from == State::queued && event.to == State::cancelled)
      moves.cancelled_in_line.insert(event.job);
  });
  return moves;
}

// Reads the streams a page at a time, so that a cut leaves the first jobs of each. Returns whether it cut
// any.
bool add_waiting(Database& database, std::size_t most, std::vector<JobId>& ids) {
  std::vector<PageWanted> wanted;
  database("SELECT id FROM busy_stream ORDER BY id LIMIT $1").with(most + 1).each([&](const Statement& row) {
    wanted.push_back({row.as<StreamId>(0)});
  });
  for (std::size_t count = 0; !wanted.empty() && count < most;) {
    for (PageWanted& page : wanted)
      page.limit = std::clamp<std::size_t>((most - count) / wanted.size(), 1, jobs_in_a_read);
    const std::vector<PageWanted> asked = std::exchange(wanted, {});
    const std::vector<std::vector<feeder::Row>> pages = read_pages(database, asked);
    for (std::size_t index = 0; index < pages.size(); ++index) {
      for (const feeder::Row& row : pages[index]) ids.push_back(row.place.job);
      count += pages[index].size();
      if (pages[index].size() == asked[index].limit)
        wanted.push_back({asked[index].stream, pages[index].back().place.following()});
    }
  }
  return !wanted.empty();
}

class Stints {
 public:
  Stints(const Lookup& lookup, Moves moves, WallTime since)
      : lookup_(lookup), moves_(std::move(moves)), since_(since) {}

  [[nodiscard]] std::vector<Stint> of(const JobRecord& job, State state,
                                      std::span<const AttemptRecord> attempts) const {
    std::vector<Stint> stints;
    WallTime free_from = job.ready();
    for (const auto& [outcome, verdict, ended] : attempts) {
      Stint stint{{}, outcome.started, outcome.runtime};
      if (!outcome.started && ended && moves_.cancelled_in_line.contains(job.id))
        stint = {.cancelled = ended};
      if (!stint.started && !stint.cancelled) continue;
      const WallTime left_line = stint.started.value_or(stint.cancelled.value_or(WallTime{}));
      stint.queued = queued_before(job.id, left_line, free_from);
      free_from = left_line + outcome.runtime;
      if (free_from >= since_) stints.push_back(stint);
    }
    const Claim* claim = lookup_.claim(job.id);
    if (claim != nullptr && claim->since)
      stints.push_back({queued_before(job.id, *claim->since, free_from), claim->since});
    if (state == State::queued) stints.push_back({queued_before(job.id, WallTime::max(), free_from)});
    return stints;
  }

 private:
  // Returns when the job was last queued before `time`, which was no sooner than `earliest`.
  [[nodiscard]] WallTime queued_before(JobId job, WallTime time, WallTime earliest) const {
    if (const auto found = moves_.queued.find(job); found != moves_.queued.end()) {
      for (const WallTime queued : found->second)
        earliest = queued <= time ? std::max(earliest, queued) : earliest;
    }
    return std::min(earliest, time);
  }

  const Lookup& lookup_;
  Moves moves_;
  WallTime since_;
};

}  // namespace

Cuts read_history(Database& database, const Lookup& lookup, const Period& period,
                  const std::function<void(const JobRecord&, std::span<const Stint>)>& visit) {
  JobId after{};
  if (period.most_attempts) {
    after = JobId{database("SELECT job FROM attempt ORDER BY job DESC LIMIT 1 OFFSET $1")
                      .with(*period.most_attempts)
                      .number()
                      .value_or(0)};
  }
  std::vector<JobId> unfinished;
  for (const Claim& claim : lookup.all_claims()) unfinished.push_back(claim.job);
  const Cuts cuts{after != JobId{}, add_waiting(database, period.most_waiting, unfinished)};
  std::ranges::sort(unfinished);
  unfinished.erase(std::unique(unfinished.begin(), unfinished.end()), unfinished.end());

  std::vector<JobId> ids;
  database
      .scan(
          "SELECT DISTINCT job FROM attempt WHERE coalesce(ended_us, started_us + runtime_us) >= $1 AND job "
          "> $2 ORDER BY job")
      .with(period.since, after)
      .each([&](const Statement& row) {
        if (!std::ranges::binary_search(unfinished, row.as<JobId>(0))) ids.push_back(row.as<JobId>(0));
      });
  ids.insert(ids.end(), unfinished.begin(), unfinished.end());

  const Stints stints{lookup, read_moves(database, period), period.since};
  for (JobIds left = ids; !left.empty(); left = left.subspan(std::min(left.size(), jobs_in_a_read))) {
    const JobIds some = left.first(std::min(left.size(), jobs_in_a_read));
    const std::map<JobId, State> states = lookup.states(some);
    std::map<JobId, std::vector<AttemptRecord>> attempts = lookup.attempts(some);
    for (const JobRecord& job : lookup.jobs(some))
      visit(job, stints.of(job, states.at(job.id), attempts[job.id]));
  }
  return cuts;
}

}  // namespace fairfeed::store
