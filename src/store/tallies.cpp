#include "store/tallies.h"

#include <algorithm>
#include <cassert>

#include "store/journal.h"
#include "store/operations.h"
#include "store/settings.h"
#include "text/utf8.h"

namespace fairfeed::store {
namespace {

Tally tally_in(const Statement& row) {
  return {row.integer(1), row.integer(2), row.integer(3),           row.integer(4),
          row.integer(5), row.integer(6), row.as<core::Duration>(7)};
}

void count_in(Tally& tally, job::State state, std::int64_t jobs) {
  if (state == job::State::staged) tally.staged += jobs;
  if (job::is_unfinished(state)) tally.unfinished += jobs;
  if (state == job::State::done) tally.done += jobs;
  if (state == job::State::failed) tally.failed += jobs;
  if (state == job::State::cancelled) tally.cancelled += jobs;
}

// With a `sign` of -1, it returns the change that undoes the event.
Tally change_by(const job::Event& event, std::int64_t sign = 1) {
  Tally change{.ran = event.ran ? sign : 0, .service = event.ran.value_or(core::Duration{}) * sign};
  count_in(change, event.from, -sign);
  count_in(change, event.to, sign);
  return change;
}

bool changes_nothing(const job::Event& event) {
  return job::is_unfinished(event.from) && job::is_unfinished(event.to) && !event.ran;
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

bool Tallies::is_kept() { return read_setting(transaction().database(), "tallied").has_value(); }

void Tallies::rebuild() {
  forget();
  transaction().write("DELETE FROM tally").run();
  transaction()
      .write(R"sql(
    INSERT INTO tally
      SELECT "user", 0, count(*) FILTER (WHERE verdict <= 0), count(*) FILTER (WHERE verdict = 1),
             count(*) FILTER (WHERE verdict = 2), count(*) FILTER (WHERE verdict = 3), sum(ran), sum(service)
      FROM (SELECT "user", (SELECT coalesce(max(verdict), 0) FROM attempt WHERE job = id) AS verdict,
                           (SELECT count(started_us) FROM attempt WHERE job = id) AS ran,
                           (SELECT coalesce(sum(runtime_us), 0) FROM attempt WHERE job = id) AS service
            FROM job WHERE NOT EXISTS (SELECT 1 FROM arrival WHERE arrival.job = id)) AS jobs
      GROUP BY "user")sql")
      .run();
  is_replayed_ = true;
  fold();
}

void Tallies::count(std::span<const job::Event> events) {
  replay();
  std::vector<std::pair<std::string, Tally>> undoing;
  std::string user;
  for (const job::Event& event : events) {
    if (changes_nothing(event)) continue;
    add(user = event.user, change_by(event));
    if (transaction().has_savepoint()) undoing.emplace_back(user, change_by(event, -1));
  }
  if (undoing.empty()) return;
  transaction().on_rollback([this, changes = std::move(undoing)] {
    for (const auto& [whose, change] : changes) add(whose, change);
  });
}

void Tallies::add(const std::string& user, const Tally& change) {
  unfolded_[user] += change;
  if (has_all_ || known_by_user_.contains(user)) known(user) += change;
}

void Tallies::fold_up_to(std::int64_t event) {
  replay();
  if (event > folded_) fold();
}

void Tallies::fold() {
  assert(!transaction().has_savepoint());
  replay();
  for (const auto& [user, add] : std::exchange(unfolded_, {}))
    transaction()
        .write(op::add_to_tally)
        .post(user, add.staged, add.unfinished, add.done, add.failed, add.cancelled, add.ran, add.service);
  transaction().write("DELETE FROM journal WHERE book = 'tally'").post();
  write_setting(transaction().begin(), "tallied", std::to_string(folded_ = events_.last()));
  commits_ = 0;
}

// These bounds keep both a fold and the replay at the next start short.
void Tallies::save() {
  if (is_replayed_ && events_.last() > folded_ &&
      (unfolded_.size() > 4'096 || ++commits_ > 2'000 || events_.last() - folded_ > 500'000))
    fold();
}

void Tallies::forget() noexcept {
  is_replayed_ = has_all_ = false;
  unfolded_.clear();
  forget_known();
}

Tally Tallies::of(const std::string& user) const {
  replay();
  if (!has_all_ && !known_by_user_.contains(user)) {
    Tally found = unfolded_.contains(user) ? unfolded_.at(user) : Tally{};
    transaction()
        .read(R"(SELECT * FROM tally WHERE "user" = $1)")
        .with(user)
        .first([&](const Statement& row) { found += tally_in(row); });
    known(user) = found;
  }
  const auto kept = known_by_user_.find(user);
  return kept == known_by_user_.end() ? Tally{} : *kept->second;
}

Totals Tallies::total() const {
  read_all();
  Totals sum;
  for (const Tally& tally : known_) {
    sum += tally;
    sum.users += tally.jobs() > 0 ? 1 : 0;
  }
  return sum;
}

std::vector<UserTotals> Tallies::users(std::size_t limit, std::size_t offset, std::string_view part) const {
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

void Tallies::read_all() const {
  if (has_all_) return;
  replay();
  forget_known();
  try {
    for (const auto& [user, tally] : unfolded_) known(user) = tally;
    transaction().read("SELECT * FROM tally").with().each([&](const Statement& row) {
      known(row.text(0)) += tally_in(row);
    });
  } catch (...) {
    forget_known();
    throw;
  }
  has_all_ = true;
}

Tally& Tallies::known(std::string_view user) const {
  if (const auto found = known_by_user_.find(user); found != known_by_user_.end()) return *found->second;
  UserTotals& fresh = known_.emplace_back(UserTotals{{}, std::string{user}});
  known_by_user_.emplace(fresh.user, &fresh);
  return fresh;
}

void Tallies::forget_known() const {
  known_by_user_.clear();
  known_.clear();
}

// Release 0.1 had no events, and left its unfolded changes in a journal.
void Tallies::replay() const {
  if (is_replayed_) return;
  unfolded_.clear();
  Journal{transaction().database(), "tally"}.replay([&](Unpacker& entry) {
    Tally& tally = unfolded_[std::string{entry.text()}];
    tally += {entry.number(),
              entry.number(),
              entry.number(),
              entry.number(),
              entry.number(),
              entry.number(),
              core::Duration{entry.number()}};
  });
  folded_ = std::strtoll(read_setting(transaction().database(), "tallied").value_or("").c_str(), nullptr, 10);
  commits_ = 0;
  job::WallTime last_commit;
  events_.read(folded_, [&](const job::Event& event, job::WallTime time) {
    if (!changes_nothing(event)) unfolded_[std::string{event.user}] += change_by(event);
    if (std::exchange(last_commit, time) != time) ++commits_;
  });
  is_replayed_ = true;
}

}  // namespace fairfeed::store
