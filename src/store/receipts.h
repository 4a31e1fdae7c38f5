// The replies to recent requests that must not take effect twice, for a client that lost one and asks again.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "store/record.h"
#include "store/transaction.h"

namespace fairfeed::store {

/// Each is kept for at least ten minutes. They are stored by period, so that the old ones lie together.
class Receipts {
 public:
  explicit Receipts(Transaction& transaction) : transaction_(transaction) {}

  [[nodiscard]] std::optional<std::string> find(std::string_view name, WallTime now) const;
  void keep(std::string_view name, std::string_view reply, WallTime now);

  /// Deletes a slice of the old ones, and returns whether there were any.
  bool forget(WallTime now);

 private:
  Transaction& transaction_;
};

}  // namespace fairfeed::store
