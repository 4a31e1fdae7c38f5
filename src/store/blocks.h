// Many rows to a statement, for SQLite, which takes as long to start one as to read or write a row.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "store/database.h"

namespace fairfeed::store {

/// Runs `before (?, ?), (?, ?) after` for block after block of `items`, with the array that `values_of(item)`
/// returns for each, and calls `visit` at each row that it gives.
///
/// Returns the items that are left: fewer than a block, or all of them in PostgreSQL, whose driver gathers
/// rows by itself.
template <class Item, class ValuesOf, class Visit>
[[nodiscard]] std::span<const Item> run_in_blocks(Database& database, std::string_view before,
                                                  std::string_view after, std::span<const Item> items,
                                                  ValuesOf values_of, Visit visit) {
  constexpr std::size_t block = 32;
  if (database.brand() != Brand::sqlite || items.size() < block) return items;

  constexpr std::size_t width = std::tuple_size_v<decltype(values_of(items[0]))>;
  std::string sql{before};
  for (std::size_t place = 0; place < block * width; ++place)
    sql += place == 0 ? " (?" : (place % width == 0 ? "), (?" : ", ?");
  Statement statement = database.prepare(sql.append(") ").append(after));

  std::vector<Value> values;
  for (; items.size() >= block; items = items.subspan(block), values.clear()) {
    for (const Item& item : items.first(block)) {
      for (const Value& value : values_of(item)) values.push_back(value);
    }
    statement.with_values(values).each(visit);
  }
  return items;
}

}  // namespace fairfeed::store
