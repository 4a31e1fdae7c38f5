#include "store/shared/receipts.h"

namespace fairfeed::store {
namespace {

std::int64_t period_of(WallTime time) { return time.time_since_epoch() / std::chrono::minutes{10}; }

}  // namespace

// The next period is for a leader whose clock is a little behind the last one's.
std::optional<std::string> Receipts::find(std::string_view name, WallTime now) const {
  std::optional<std::string> reply;
  write_.database()("SELECT reply FROM receipt WHERE period IN (?1 - 1, ?1, ?1 + 1) AND name = ?2")
      .with(period_of(now), Blob{name})
      .first([&](const Statement& row) { reply = row.text(0); });
  return reply;
}

void Receipts::keep(std::string_view name, std::string_view reply, WallTime now) {
  write_("INSERT INTO receipt VALUES (?, ?, ?) ON CONFLICT DO NOTHING")
      .post(period_of(now), Blob{name}, reply);
}

bool Receipts::forget(WallTime now) {
  std::int64_t period = 0;
  std::string name;
  write_.database()("SELECT period, name FROM receipt WHERE period < ? ORDER BY period, name LIMIT 500")
      .with(period_of(now) - 1)
      .each([&](const Statement& row) {
        period = row.integer(0);
        name = row.text(1);
      });
  if (name.empty()) return false;
  write_("DELETE FROM receipt WHERE (period, name) <= (?, ?)").run(period, Blob{name});
  return true;
}

}  // namespace fairfeed::store
