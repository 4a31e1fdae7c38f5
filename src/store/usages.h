// Stores the fair-share usage that a feeder saves, so that a restart does not reset it.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "core/overrides.h"
#include "store/journal.h"

namespace fairfeed::store {

/// If its writes are rolled back, construct a new object.
class Usages {
 public:
  /// `basis` names what the policy charges for. Usage that was saved on another basis is ignored.
  Usages(Database& database, std::string basis);

  [[nodiscard]] std::vector<core::Standing> read() const;

  /// Stores the usage of these nodes. A transaction must be open.
  void save(std::span<const core::Standing> standings);

 private:
  struct Change {
    std::string past;  // the usage and the history, as they are stored
    std::int64_t carry = 0;
    core::Usage floor;
    bool fresh = false;
  };

  void note(const std::string& path, Change change);
  [[nodiscard]] bool is_void(std::string_view path) const;
  void fold();

  Database& database_;
  std::string basis_;
  Journal journal_;
  std::map<std::string, Change> changes_;  // by encoded path
};

/// Deletes the usage that was saved on any other basis. A transaction must be open.
void forget_usage_not_on(Database& database, const std::string& basis);

}  // namespace fairfeed::store
