#include "store/run/run_journal.h"

#include <algorithm>
#include <tuple>
#include <vector>

#include "store/lines.h"

namespace fairfeed::store {
namespace {

using feeder::JobId;
using feeder::WallTime;

constexpr std::chrono::seconds fold_every{1};

// The numbers are stored in queues, so they never change.
enum class RunEntry : std::uint8_t { claimed = 0, ended = 1 };

struct Claimed {
  feeder::StreamId stream{};
  feeder::Place place;
  feeder::Tries tries;
};

struct Ended {
  JobId job{};
  int attempt = 0;
  feeder::Verdict verdict{};
  feeder::Ending ending{};
  int code = 0;
  WallTime started;  // zero if it never did
  core::Duration runtime{};
  WallTime at;
};

template <class... Numbers>
void pack_each(std::string& bytes, Numbers... numbers) {
  (pack(bytes, value_of(numbers).integer), ...);
}

void unpack_all(std::string_view bytes, std::vector<Claimed>& claims, std::vector<Ended>& ends) {
  // Room that goes unused is never resident, while to grow by doubling would leave every smaller size behind.
  constexpr std::size_t least_bytes_each = 8;
  claims.reserve(bytes.size() / least_bytes_each);
  ends.reserve(bytes.size() / least_bytes_each);
  Unpacker entry{bytes};
  const auto count = [&] { return static_cast<int>(entry.number()); };
  const auto time = [&] { return core::Duration{entry.number()}; };
  while (!entry.is_done()) {
    if (static_cast<RunEntry>(entry.number()) == RunEntry::claimed) {
      claims.push_back({feeder::StreamId{entry.number()},
                        {entry.number(), JobId{entry.number()}, entry.number()},
                        {count(), count(), count()}});
      continue;
    }
    Ended& end = ends.emplace_back(
        Ended{JobId{entry.number()}, count(), static_cast<feeder::Verdict>(count()),
              static_cast<feeder::Ending>(count()), count(), WallTime{time()}, time(), WallTime{time()}});
    end.at += end.started.time_since_epoch();
  }
}

// Both are by job. One that has come and gone since the last fold never gets a row in `claim`.
void store_claims(Database& database, std::span<const Claimed> claims, std::span<const Ended> ends) {
  Statement& insert = database("INSERT INTO claim VALUES (?, ?, ?, ?)");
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
    database("DELETE FROM claim WHERE job = ? AND attempts = ?").post_one(end->job, end->attempt);
}

void store_ends(Database& database, std::span<const Ended> ends) {
  constexpr std::size_t at_once = 4'096;
  std::vector<Attempt> attempts;
  for (const Ended& end : ends) {
    if (end.ending == feeder::Ending::withdrawn) continue;
    const auto started = end.started == WallTime{} ? std::nullopt : std::optional{end.started};
    attempts.push_back(
        {{end.job, end.attempt, end.ending, end.code, started, end.runtime}, end.verdict, end.at});
    if (attempts.size() < at_once) continue;
    store_attempts(database, attempts);
    attempts.clear();
  }
  store_attempts(database, attempts);
}

// They are by stream and place. A stream's nearly always lie side by side, and go in one step.
void leave_lines(Database& database, std::span<const Claimed> claims) {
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
    SELECT count(*) FROM waiting WHERE stream = ? AND (rank, sort, job) >= (?, ?, ?) AND (rank, sort, job) <= (?, ?, ?))sql")
      .each_of(lines.size(), range_of, [&](std::size_t line, const Statement& row) {
        is_whole[line] = row.as<std::size_t>(0) == lines[line].size();
      });
  Statement& remove = database(
      "DELETE FROM waiting WHERE stream = ? AND (rank, sort, job) >= (?, ?, ?) AND (rank, sort, job) <= (?, "
      "?, ?)");
  for (std::size_t line = 0; line < lines.size(); ++line) {
    if (is_whole[line]) {
      std::apply([&](auto... bounds) { remove.post(bounds...); }, range_of(line));
    } else {
      for (const Claimed& claim : lines[line]) leave_line(database, claim.stream, claim.place);
    }
  }
}

}  // namespace

RunJournal::RunJournal(Database& database) : database_(database), journal_(database, "run") {
  journal_.replay([&](Unpacker& row) { entries_ += row.rest(); });
  saved_ = entries_.size();
}

void RunJournal::note(std::span<const feeder::Result> results, WallTime now) {
  for (const auto& [row, report, verdict, user] : results) {
    const WallTime started = report.started.value_or(WallTime{});
    pack_each(entries_, RunEntry::ended, report.job, report.attempt, verdict, report.ending, report.code,
              started, report.runtime, now - started);
  }
}

void RunJournal::note(std::span<const feeder::Row> claims) {
  for (const auto& [stream, place, cost, estimate, tries] : claims) {
    pack_each(entries_, RunEntry::claimed, stream, place.priority, place.job, place.sort, tries.attempts,
              tries.failures, tries.losses);
  }
}

void RunJournal::save(WallTime now) {
  if (now >= next_fold_ || journal_.is_long(0)) {
    next_fold_ = now + fold_every;
    fold();
  } else if (saved_ < entries_.size()) {
    journal_.append(std::string_view{entries_}.substr(std::exchange(saved_, entries_.size())));
  }
}

void RunJournal::fold() {
  std::vector<Claimed> claims;
  std::vector<Ended> ends;
  unpack_all(entries_, claims, ends);
  std::ranges::sort(claims, {}, [](const Claimed& claim) { return claim.place.job; });
  std::ranges::sort(ends, {}, &Ended::job);
  store_claims(database_, claims, ends);
  store_ends(database_, ends);
  const auto in_line = [](const Claimed& claim) { return std::tie(claim.stream, claim.place); };
  if (!std::ranges::is_sorted(claims, {}, in_line)) std::ranges::sort(claims, {}, in_line);
  leave_lines(database_, claims);
  if (std::exchange(saved_, 0) > 0) journal_.clear();
  entries_.clear();
}

void fold_run_journal(Database& database) {
  RunJournal journal{database};
  if (journal.is_empty()) return;
  Transaction transaction{database};
  journal.fold();
  transaction.commit();
}

}  // namespace fairfeed::store
