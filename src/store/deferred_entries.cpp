#include "store/deferred_entries.h"

#include <algorithm>
#include <tuple>
#include <vector>

#include "store/operations.h"
#include "store/packing.h"

namespace fairfeed::store {
namespace {

using job::JobId;
using job::WallTime;

// The numbers are stored in queues, so they never change.
enum class DeferredEntry : std::uint8_t { claimed = 0, ended = 1, ended_and_measured = 2 };

struct Claimed {
  feeder::StreamId stream{};
  feeder::Place place;
  feeder::Tries tries;
};

struct Ended {
  JobId job{};
  int attempt = 0;
  job::Verdict verdict{};
  job::Ending ending{};
  int code = 0;
  std::optional<WallTime> started;  // the journal has zero if it never started
  core::Duration runtime{};
  WallTime at;
  std::optional<job::Consumption> used{};
};

// Returns the parameters of op::insert_attempt.
auto row_of(const Ended& end, std::string_view reason) {
  const auto& [job, attempt, verdict, ending, code, started, runtime, at, used] = end;
  const auto cpu_time = used ? std::optional{used->cpu_time} : std::nullopt;
  const auto peak_memory = used ? std::optional{used->peak_memory} : std::nullopt;
  return std::tuple{job,      attempt,    verdict, ending, code, started, runtime, at, unless_empty(reason),
                    cpu_time, peak_memory};
}

template <class... Numbers>
void pack_each(std::string& bytes, Numbers... numbers) {
  std::array<char, longest_number * sizeof...(Numbers)> packed{};
  char* end = packed.data();
  ((end = pack(end, value_of(numbers).integer)), ...);
  bytes.append(packed.data(), static_cast<std::size_t>(end - packed.data()));
}

void unpack_all(std::string_view bytes, std::vector<Claimed>& claims, std::vector<Ended>& ends) {
  // Reserved memory that goes unused never becomes resident, whereas doubling leaves the old buffers behind.
  constexpr std::size_t least_bytes_each = 8;
  claims.reserve(bytes.size() / least_bytes_each);
  ends.reserve(bytes.size() / least_bytes_each);
  Unpacker entry{bytes};
  const auto count = [&] { return static_cast<int>(entry.number()); };
  const auto time = [&] { return core::Duration{entry.number()}; };
  while (!entry.is_done()) {
    const auto kind = static_cast<DeferredEntry>(entry.number());
    if (kind == DeferredEntry::claimed) {
      claims.push_back({feeder::StreamId{entry.number()},
                        {entry.number(), JobId{entry.number()}, entry.number()},
                        {count(), count(), count()}});
      continue;
    }
    if (kind != DeferredEntry::ended && kind != DeferredEntry::ended_and_measured) throw damaged_row();
    Ended& end = ends.emplace_back(Ended{JobId{entry.number()}, count(), static_cast<job::Verdict>(count()),
                                         static_cast<job::Ending>(count()), count(), WallTime{time()}, time(),
                                         WallTime{time()}});
    end.at += end.started.value().time_since_epoch();
    if (end.started == WallTime{}) end.started.reset();
    if (kind == DeferredEntry::ended_and_measured) end.used = {time(), entry.number()};
  }
}

// Both spans are sorted by job. A job that started and ended since the last fold never gets a row in `claim`.
void store_claims(Database& database, std::span<const Claimed> claims, std::span<const Ended> ends) {
  Statement& insert = database("INSERT INTO claim VALUES ($1, $2, $3, $4)");
  std::vector<const Ended*> claimed_before;
  const auto keep_claims_before = [&](JobId job) {
    for (; !claims.empty() && claims[0].place.job < job; claims = claims.subspan(1))
      insert.post(claims[0].place.job, claims[0].tries.attempts, claims[0].tries.failures,
                  claims[0].tries.losses);
  };
  for (const Ended& end : ends) {
    keep_claims_before(end.job);
    if (!claims.empty() && claims[0].place.job == end.job) {
      claims = claims.subspan(1);
    } else {
      claimed_before.push_back(&end);
    }
  }
  keep_claims_before(JobId{INT64_MAX});
  for (const Ended* end : claimed_before)
    database("DELETE FROM claim WHERE job = $1 AND attempts = $2").post_one(end->job, end->attempt);
}

void store_ends(Database& database, std::vector<Ended> ends) {
  std::erase_if(ends, [](const Ended& end) { return end.ending == job::Ending::withdrawn; });
  database(op::insert_attempt).post_each(ends.size(), [&](std::size_t index) {
    return row_of(ends[index], "");
  });
}

// Deletes the claimed jobs from `waiting`. `claims` is sorted by stream and place. A stream's claims are
// nearly always adjacent rows, so one range delete removes them.
void leave_lines(Database& database, std::span<const Claimed> claims, Mode mode) {
  std::vector<std::span<const Claimed>> lines;
  for (; !claims.empty(); claims = claims.subspan(lines.back().size())) {
    lines.emplace_back(claims.begin(),
                       std::ranges::upper_bound(claims, claims[0].stream, {}, &Claimed::stream));
  }
  const auto range_of = [&](std::size_t line) {
    const feeder::Place first = lines[line].front().place;
    const feeder::Place last = lines[line].back().place;
    return std::tuple{lines[line][0].stream, -first.priority, first.sort, first.job,
                      -last.priority,        last.sort,       last.job};
  };
  std::vector<bool> is_whole(lines.size());
  database(R"sql(
    SELECT count(*) FROM waiting WHERE stream = $1 AND (rank, sort, job) >= ($2, $3, $4) AND (rank, sort, job) <= ($5, $6, $7))sql")
      .each_of(lines.size(), range_of, [&](std::size_t line, const Statement& row) {
        is_whole[line] = row.as<std::size_t>(0) == lines[line].size();
      });
  Statement& remove = database(
      "DELETE FROM waiting WHERE stream = $1 AND (rank, sort, job) >= ($2, $3, $4) AND (rank, sort, job) <= "
      "($5, $6, $7)");
  for (std::size_t line = 0; line < lines.size(); ++line) {
    if (is_whole[line]) {
      std::apply([&](auto... bounds) { remove.post(bounds...); }, range_of(line));
      continue;
    }
    for (const auto& [stream, place, tries] : lines[line]) {
      // A salvaged queue may have lost the row, and a shared one must go on without it.
      Statement& leave = database(op::leave_line);
      mode == Mode::run ? leave.post_one(stream, -place.priority, place.sort, place.job)
                        : leave.post(stream, -place.priority, place.sort, place.job);
    }
  }
}

}  // namespace

void pack_start(std::string& entries, const feeder::Row& row) {
  const auto& [stream, place, cost, estimate, tries, likeness, size] = row;
  pack_each(entries, DeferredEntry::claimed, stream, place.priority, place.job, place.sort, tries.attempts,
            tries.failures, tries.losses);
}

void pack_end(std::string& entries, const job::Outcome& outcome, job::Verdict verdict, WallTime now) {
  const WallTime started = outcome.started.value_or(WallTime{});
  pack_each(entries, outcome.used ? DeferredEntry::ended_and_measured : DeferredEntry::ended, outcome.job,
            outcome.attempt, verdict, outcome.ending, outcome.code, started, outcome.runtime, now - started);
  if (outcome.used) pack_each(entries, outcome.used->cpu_time, outcome.used->peak_memory);
}

void apply_entries(Database& database, std::string_view entries, Mode mode) {
  std::vector<Claimed> claims;
  std::vector<Ended> ends;
  unpack_all(entries, claims, ends);
  std::ranges::sort(ends, {}, &Ended::job);
  if (mode == Mode::run) {
    std::ranges::sort(claims, {}, [](const Claimed& claim) { return claim.place.job; });
    store_claims(database, claims, ends);
  }
  store_ends(database, std::move(ends));
  const auto in_line = [](const Claimed& claim) { return std::tie(claim.stream, claim.place); };
  if (!std::ranges::is_sorted(claims, {}, in_line)) std::ranges::sort(claims, {}, in_line);
  leave_lines(database, claims, mode);
}

void store_attempt(Database& database, const job::Outcome& outcome, job::Verdict verdict, WallTime ended) {
  const Ended end{outcome.job,     outcome.attempt, verdict, outcome.ending, outcome.code,
                  outcome.started, outcome.runtime, ended,   outcome.used};
  std::apply([&](const auto&... values) { database(op::insert_attempt).post(values...); },
             row_of(end, outcome.reason));
}

}  // namespace fairfeed::store
