// A receipt is the stored reply to a request. If a client repeats the request, it gets that reply again, and
// the request does not take effect twice.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "store/record.h"
#include "store/transaction.h"

namespace fairfeed::store {

/// A receipt is kept for at least ten minutes. Rows are keyed by ten-minute period, so old ones are adjacent.
class Receipts {
 public:
  explicit Receipts(Transaction& transaction) : transaction_(transaction) {}

  [[nodiscard]] std::optional<std::string> find(std::string_view name, WallTime now) const;
  void keep(std::string_view name, std::string_view reply, WallTime now);

  /// Deletes a slice of the expired receipts, and returns whether there were any.
  bool forget(WallTime now);

 private:
  Transaction& transaction_;
};

}  // namespace fairfeed::store
