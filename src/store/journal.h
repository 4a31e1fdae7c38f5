// A journal stores changes as one row for each commit, until there are enough to fold into their own table.
// Each journal has a name, which is in the column `book` of the table `journal`.
//
// A commit can touch a thousand users, and rewriting their rows each time would cost as much as their jobs.
// In PostgreSQL it would also leave dead rows, which any long transaction would keep from being vacuumed.
#pragma once

#include <functional>
#include <string>

#include "store/database.h"
#include "store/packing.h"

namespace fairfeed::store {

class Journal {
 public:
  Journal(Database& database, std::string name) : database_(database), name_(std::move(name)) {}

  /// Calls `read_one` for each stored entry, oldest first. Call this before any other method.
  void replay(const std::function<void(Unpacker&)>& read_one) {
    first_ = next_ = 0;
    bytes_ = 0;
    database_("SELECT id, entries FROM journal WHERE book = $1 ORDER BY id")
        .with(name_)
        .each([&](const Statement& row) {
          if (bytes_ == 0) first_ = row.integer(0);
          next_ = row.integer(0) + 1;
          bytes_ += row.text(1).size();
          for (Unpacker entries{row.text(1)}; !entries.is_done();) read_one(entries);
        });
  }

  /// Returns whether it is time to fold the journal and `clear` it, given how many rows a fold would change.
  [[nodiscard]] bool is_long(std::size_t rows_changed) const {
    return rows_changed > 4'096 || next_ - first_ > 2'000 || bytes_ > 4'000'000;
  }

  void append(std::string_view entries) {
    database_("INSERT INTO journal VALUES ($1, $2, $3)").post(name_, next_++, Blob{entries});
    bytes_ += entries.size();
  }

  void clear() {
    database_("DELETE FROM journal WHERE book = $1 AND id >= $2").post(name_, std::exchange(first_, next_));
    bytes_ = 0;
  }

 private:
  Database& database_;
  std::string name_;
  std::int64_t first_ = 0;
  std::int64_t next_ = 0;
  std::size_t bytes_ = 0;
};

}  // namespace fairfeed::store
