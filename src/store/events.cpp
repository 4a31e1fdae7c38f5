#include "store/events.h"

#include <utility>

#include "store/packing.h"

namespace fairfeed::store {
namespace {

constexpr std::size_t most_bytes_in_a_row = 256'000;

// An event starts with its job, its two states and these flags, which say what else follows. Queues store
// them, so they never change.
constexpr std::int64_t has_new_user = 1;
constexpr std::int64_t has_run_time = 2;
constexpr std::int64_t has_new_reason = 4;
constexpr std::int64_t flag_values = 8;
constexpr std::int64_t state_values = 16;

std::int64_t code_of(job::State state) {
  return static_cast<std::int64_t>(state) - static_cast<std::int64_t>(job::State::absent);
}
job::State state_in(std::int64_t code) {
  return static_cast<job::State>(code % state_values + static_cast<std::int64_t>(job::State::absent));
}

}  // namespace

void Events::record(std::span<job::Event> events, job::WallTime now) {
  std::int64_t number = last();
  transaction().begin();
  if (transaction().has_savepoint()) {
    transaction().on_rollback(
        [this, number, size = unsaved_.bytes.size(),
         before = Row{{}, unsaved_.count, unsaved_.job, unsaved_.user, unsaved_.reason}]() mutable {
          before.bytes = std::move(unsaved_.bytes);
          before.bytes.resize(size);
          unsaved_ = std::move(before);
          last_ = number;
        });
  }
  now_ = now;
  Row& row = unsaved_;
  for (job::Event& event : events) {
    const std::int64_t flags = (event.user != row.user ? has_new_user : 0) + (event.ran ? has_run_time : 0) +
                               (event.reason != row.reason ? has_new_reason : 0);
    pack(row.bytes,
         static_cast<std::int64_t>(event.job) - static_cast<std::int64_t>(std::exchange(row.job, event.job)));
    pack(row.bytes, (code_of(event.from) * state_values + code_of(event.to)) * flag_values + flags);
    if ((flags & has_new_user) != 0) pack(row.bytes, row.user = event.user);
    if (event.ran) pack(row.bytes, event.ran->count());
    if ((flags & has_new_reason) != 0) pack(row.bytes, row.reason = event.reason);
    event.number = ++number;
    if (watcher_) watcher_(event);
  }
  row.count += std::ssize(events);
  last_ = number;
  if (row.bytes.size() > most_bytes_in_a_row && !transaction().has_savepoint()) save();
}

std::int64_t last_stored_event(Database& database) { return database.integer("SELECT max(last) FROM event"); }

std::int64_t Events::last() {
  if (!last_) last_ = last_stored_event(transaction().database());
  return *last_;
}

void read_events(Database& database, std::int64_t after, const VisitEvent& visit, std::int64_t up_to) {
  Statement query = database.scan(R"sql(
    SELECT last - count, at_us, entries FROM event
    WHERE last > $1 AND last <= coalesce((SELECT min(last) FROM event WHERE last >= $2), $2) ORDER BY last)sql");
  query.with(after, up_to).each([&](const Statement& row) {
    job::Event event{.number = row.integer(0)};
    for (Unpacker entry{row.text(2)}; !entry.is_done();) {
      event.job = job::JobId{static_cast<std::int64_t>(event.job) + entry.number()};
      const std::int64_t code = entry.number();
      event.from = state_in(code / flag_values / state_values);
      event.to = state_in(code / flag_values);
      if ((code & has_new_user) != 0) event.user = entry.text();
      event.ran = (code & has_run_time) != 0 ? std::optional{core::Duration{entry.number()}} : std::nullopt;
      if ((code & has_new_reason) != 0) event.reason = entry.text();
      if (++event.number > after) visit(event, job::WallTime{row.as<core::Duration>(1)});
    }
  });
}

std::int64_t Events::find_old(job::WallTime before) {
  return transaction()
      .read(R"sql(
    SELECT max(last) FROM (SELECT last, at_us FROM event ORDER BY last LIMIT 200) AS oldest
    WHERE at_us < $1 AND last < (SELECT max(last) FROM event))sql")
      .with(before)
      .number()
      .value_or(0);
}

void Events::delete_up_to(std::int64_t number) {
  transaction().write("DELETE FROM event WHERE last <= $1").post(number);
}

void Events::save() {
  const Row row = std::exchange(unsaved_, {});
  if (row.count > 0)
    transaction()
        .write("INSERT INTO event VALUES ($1, $2, $3, $4)")
        .post(last(), row.count, now_, Blob{row.bytes});
}

void Events::forget() noexcept {
  last_.reset();
  unsaved_ = {};
}

}  // namespace fairfeed::store
