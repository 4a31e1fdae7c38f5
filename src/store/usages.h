// The usage that a feeder saves, so that a restart forgives no one.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "core/overrides.h"
#include "store/journal.h"

namespace fairfeed::store {

/// After a rollback of what it wrote, make another.
class Usages {
 public:
  /// `basis` names what the policy charges. Usage that was saved on another is not comparable.
  Usages(Database& database, std::string basis);

  [[nodiscard]] std::vector<core::Standing> read() const;

  /// Within a transaction.
  void save(std::span<const core::Standing> standings);

 private:
  struct Change {
    core::Usage usage;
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

/// Within a transaction.
void forget_usage_not_on(Database& database, const std::string& basis);

}  // namespace fairfeed::store
