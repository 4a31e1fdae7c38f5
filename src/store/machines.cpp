#include "store/machines.h"

#include <algorithm>

#include "job/codec.h"

namespace fairfeed::store {

std::int64_t close_old_machines(Transaction& transaction) {
  const WallTime last_event{core::Duration{
      transaction.read("SELECT at_us FROM event ORDER BY last DESC LIMIT 1").with().number().value_or(0)}};
  std::vector<std::pair<std::int64_t, WallTime>> open;
  transaction.read("SELECT id, from_us FROM machine WHERE until_us IS NULL")
      .with()
      .each([&](const Statement& row) {
        open.emplace_back(row.integer(0), WallTime{row.as<core::Duration>(1)});
      });
  for (const auto& [id, from] : open) close_machine(transaction, id, std::max(from, last_event));
  return transaction.read("SELECT max(id) FROM machine").with().number().value_or(0);
}

void open_machine(Transaction& transaction, std::int64_t id, const MachineRecord& machine) {
  transaction.write("INSERT INTO machine VALUES ($1, $2, $3, $4, $5, NULL)")
      .post(id, machine.worker, job::encode_resources(machine.has), machine.slots, machine.from);
}

void close_machine(Transaction& transaction, std::int64_t id, WallTime until) {
  transaction.write("UPDATE machine SET until_us = $2 WHERE id = $1").post(id, until);
}

bool delete_old_machines(Transaction& transaction, WallTime before) {
  const std::optional<std::int64_t> last = transaction
                                               .read(
                                                   "SELECT max(id) FROM (SELECT id FROM machine WHERE "
                                                   "until_us < $1 ORDER BY id LIMIT 1000) AS oldest")
                                               .with(before)
                                               .number();
  if (last) transaction.write("DELETE FROM machine WHERE id <= $1 AND until_us < $2").post(*last, before);
  return last.has_value();
}

std::vector<MachineRecord> read_machines(Database& database, WallTime since) {
  std::vector<MachineRecord> all;
  database(
      "SELECT worker, has, slots, from_us, until_us FROM machine WHERE coalesce(until_us, $1) >= $1 ORDER BY "
      "id")
      .with(since)
      .each([&](const Statement& row) {
        all.push_back({row.integer(0), job::decode_resources(row.text(1)), row.as<std::size_t>(2),
                       WallTime{row.as<core::Duration>(3)}});
        if (!row.is_null(4)) all.back().until.emplace(row.as<core::Duration>(4));
      });
  return all;
}

}  // namespace fairfeed::store
