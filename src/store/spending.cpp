#include "store/spending.h"

#include <cmath>

#include "store/encoding.h"
#include "store/packing.h"

namespace fairfeed::store {

// A budget is named by its node's keys and then its resource. Each mark is a time and a number of
// thousandths.
std::vector<core::Spent> read_spending(Transaction& transaction, core::Duration wall_clock_ahead) {
  std::vector<core::Spent> all;
  transaction.read("SELECT budget, marks FROM spending").with().each([&](const Statement& row) {
    std::vector<std::string> keys = decode_keys(row.text(0));
    core::Spent& spent = all.emplace_back();
    spent.resource = keys.back();
    keys.pop_back();
    spent.path = Path{std::move(keys)};
    for (Unpacker marks{row.text(1)}; !marks.is_done();) {
      const core::Time time{core::Duration{marks.number()} - wall_clock_ahead};
      spent.marks.push_back({time, static_cast<double>(marks.number()) / 1'000});
    }
  });
  return all;
}

void write_spending(Transaction& transaction, std::span<const core::Spent> all,
                    core::Duration wall_clock_ahead) {
  for (const core::Spent& spent : all) {
    std::vector<std::string> keys = spent.path;
    keys.push_back(spent.resource);
    const std::string budget = encode_keys(keys);
    std::string marks;
    for (const auto& [time, total] : spent.marks) {
      pack(marks, (time.time_since_epoch() + wall_clock_ahead).count());
      pack(marks, std::llround(std::min((total - spent.marks.front().total) * 1'000, 9e18)));
    }
    transaction.write("DELETE FROM spending WHERE budget = $1").run(budget);
    transaction.write("INSERT INTO spending VALUES ($1, $2)").run(budget, Blob{marks});
  }
}

}  // namespace fairfeed::store
