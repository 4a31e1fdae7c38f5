#include "store/receipts.h"

#include "store/operations.h"

namespace fairfeed::store {
namespace {

std::int64_t period_of(WallTime time) { return time.time_since_epoch() / std::chrono::minutes{10}; }

}  // namespace

// The next period is searched too, in case this leader's clock is a little behind the previous leader's.
std::optional<std::string> Receipts::find(std::string_view name, WallTime now) const {
  std::optional<std::string> reply;
  transaction_.read("SELECT reply FROM receipt WHERE period IN ($1 - 1, $1, $1 + 1) AND name = $2")
      .with(period_of(now), Blob{name})
      .first([&](const Statement& row) { reply = row.text(0); });
  return reply;
}

void Receipts::keep(std::string_view name, std::string_view reply, WallTime now) {
  transaction_.write(op::insert_receipt).post(period_of(now), Blob{name}, reply);
}

bool Receipts::forget(WallTime now) {
  std::int64_t period = 0;
  std::string name;
  transaction_.read("SELECT period, name FROM receipt WHERE period < $1 ORDER BY period, name LIMIT 500")
      .with(period_of(now) - 1)
      .each([&](const Statement& row) {
        period = row.integer(0);
        name = row.text(1);
      });
  if (name.empty()) return false;
  transaction_.write("DELETE FROM receipt WHERE (period, name) <= ($1, $2)").run(period, Blob{name});
  return true;
}

}  // namespace fairfeed::store
