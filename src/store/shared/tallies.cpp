#include "store/shared/tallies.h"

#include <algorithm>

#include "text/utf8.h"

namespace fairfeed::store {
namespace {

Tally tally_in(const Statement& row) {
  return {row.integer(1), row.integer(2), row.integer(3),           row.integer(4),
          row.integer(5), row.integer(6), row.as<core::Duration>(7)};
}

}  // namespace

Tally& Tally::operator+=(const Tally& other) {
  staged += other.staged;
  unfinished += other.unfinished;
  done += other.done;
  failed += other.failed;
  cancelled += other.cancelled;
  ran += other.ran;
  service += other.service;
  return *this;
}

void Tallies::rebuild() {
  forget();
  database_("DELETE FROM tally").run();
  database_("DELETE FROM journal WHERE book = 'tally'").run();
  database_(R"sql(
    INSERT INTO tally
      SELECT user, 0, count(*) FILTER (WHERE verdict = 0), count(*) FILTER (WHERE verdict = 1),
             count(*) FILTER (WHERE verdict = 2), count(*) FILTER (WHERE verdict = 3), sum(ran), sum(service)
      FROM (SELECT user, (SELECT coalesce(max(verdict), 0) FROM attempt WHERE job = id) AS verdict,
                         (SELECT count(started_us) FROM attempt WHERE job = id) AS ran,
                         (SELECT coalesce(sum(runtime_us), 0) FROM attempt WHERE job = id) AS service
            FROM job WHERE NOT EXISTS (SELECT 1 FROM arrival WHERE arrival.job = id)) AS jobs
      GROUP BY user)sql")
      .run();
}

void Tallies::keep() {
  if (changes_.empty()) return;
  replay();
  for (const auto& [user, change] : std::exchange(changes_, {})) {
    unfolded_[user] += change;
    if (has_all_ || known_.contains(user)) known_[user] += change;
    pack(unsaved_, user);
    for (const std::int64_t number : {change.staged, change.unfinished, change.done, change.failed,
                                      change.cancelled, change.ran, change.service.count()})
      pack(unsaved_, number);
  }
}

void Tallies::save() {
  keep();
  const std::string entries = std::exchange(unsaved_, {});
  if (entries.empty()) return;
  if (!journal_.is_long(unfolded_.size())) return journal_.append(entries);
  for (const auto& [user, add] : std::exchange(unfolded_, {})) {
    database_(R"sql(
      INSERT INTO tally VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (user) DO UPDATE
      SET staged = tally.staged + excluded.staged, unfinished = tally.unfinished + excluded.unfinished,
          done = tally.done + excluded.done, failed = tally.failed + excluded.failed,
          cancelled = tally.cancelled + excluded.cancelled, ran = tally.ran + excluded.ran,
          service_us = tally.service_us + excluded.service_us)sql")
        .post(user, add.staged, add.unfinished, add.done, add.failed, add.cancelled, add.ran, add.service);
  }
  journal_.clear();
}

void Tallies::forget() {
  replayed_ = has_all_ = false;
  changes_.clear();
  unsaved_.clear();
  unfolded_.clear();
  known_.clear();
}

Tally Tallies::of(const std::string& user) {
  replay();
  const auto in = [&](const auto& tallies) {
    const auto found = tallies.find(user);
    return found == tallies.end() ? Tally{} : found->second;
  };
  if (!has_all_ && !known_.contains(user)) {
    Tally found = in(unfolded_);
    database_("SELECT * FROM tally WHERE user = ?").with(user).first([&](const Statement& row) {
      found += tally_in(row);
    });
    known_[user] = found;
  }
  return in(known_) += in(changes_);
}

Totals Tallies::total() {
  read_all();
  Totals sum;
  for (const auto& [user, tally] : known_) {
    sum += tally;
    sum.users += tally.jobs() > 0 ? 1 : 0;
  }
  return sum;
}

std::vector<UserTotals> Tallies::users(std::size_t limit, std::size_t offset, std::string_view part) {
  read_all();
  using Entry = const std::pair<const std::string, Tally>*;
  std::vector<Entry> all;
  for (const auto& entry : known_) {
    if (entry.second.jobs() > 0 && text::mentions(entry.first, part)) all.push_back(&entry);
  }
  const std::size_t end = std::min(offset + limit, all.size());
  std::partial_sort(all.begin(), all.begin() + static_cast<std::ptrdiff_t>(end), all.end(),
                    [](Entry a, Entry b) {
                      return std::tie(b->second.unfinished, b->second.service, a->first) <
                             std::tie(a->second.unfinished, a->second.service, b->first);
                    });
  std::vector<UserTotals> page;
  for (; offset < end; ++offset) page.push_back({all[offset]->second, all[offset]->first});
  return page;
}

void Tallies::read_all() {
  if (has_all_) return;
  replay();
  std::unordered_map<std::string, Tally> all = unfolded_;
  database_("SELECT * FROM tally").with().each([&](const Statement& row) {
    all[std::string{row.text(0)}] += tally_in(row);
  });
  known_ = std::move(all);
  has_all_ = true;
}

void Tallies::replay() {
  if (replayed_) return;
  unfolded_.clear();
  journal_.replay([&](Unpacker& entry) {
    Tally& tally = unfolded_[std::string{entry.text()}];
    tally += {entry.number(),
              entry.number(),
              entry.number(),
              entry.number(),
              entry.number(),
              entry.number(),
              core::Duration{entry.number()}};
  });
  replayed_ = true;
}

}  // namespace fairfeed::store
