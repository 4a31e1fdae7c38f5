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
    if (has_all_ || known_by_user_.contains(user)) known(user) += change;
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
  forget_known();
}

Tally Tallies::of(const std::string& user) {
  replay();
  const auto in = [&](const auto& tallies) {
    const auto found = tallies.find(user);
    return found == tallies.end() ? Tally{} : found->second;
  };
  if (!has_all_ && !known_by_user_.contains(user)) {
    Tally found = in(unfolded_);
    database_("SELECT * FROM tally WHERE user = ?").with(user).first([&](const Statement& row) {
      found += tally_in(row);
    });
    known(user) = found;
  }
  const auto kept = known_by_user_.find(user);
  return in(changes_) += kept == known_by_user_.end() ? Tally{} : *kept->second;
}

Totals Tallies::total() {
  read_all();
  Totals sum;
  for (const Tally& tally : known_) {
    sum += tally;
    sum.users += tally.jobs() > 0 ? 1 : 0;
  }
  return sum;
}

std::vector<UserTotals> Tallies::users(std::size_t limit, std::size_t offset, std::string_view part) {
  read_all();
  std::vector<const UserTotals*> all;
  for (const UserTotals& one : known_) {
    if (one.jobs() > 0 && text::mentions(one.user, part)) all.push_back(&one);
  }
  const std::size_t end = std::min(offset + limit, all.size());
  std::partial_sort(all.begin(), all.begin() + static_cast<std::ptrdiff_t>(end), all.end(),
                    [](const UserTotals* a, const UserTotals* b) {
                      return std::tie(b->unfinished, b->service, a->user) <
                             std::tie(a->unfinished, a->service, b->user);
                    });
  std::vector<UserTotals> page;
  for (; offset < end; ++offset) page.push_back(*all[offset]);
  return page;
}

void Tallies::read_all() {
  if (has_all_) return;
  replay();
  forget_known();
  try {
    for (const auto& [user, tally] : unfolded_) known(user) = tally;
    database_("SELECT * FROM tally").with().each([&](const Statement& row) {
      known(row.text(0)) += tally_in(row);
    });
  } catch (...) {
    forget_known();
    throw;
  }
  has_all_ = true;
}

Tally& Tallies::known(std::string_view user) {
  if (const auto found = known_by_user_.find(user); found != known_by_user_.end()) return *found->second;
  UserTotals& fresh = known_.emplace_back(UserTotals{{}, std::string{user}});
  known_by_user_.emplace(fresh.user, &fresh);
  return fresh;
}

void Tallies::forget_known() {
  known_by_user_.clear();
  known_.clear();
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
