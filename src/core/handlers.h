// A job may name its *handler*, the code that it needs its worker to have, and a worker may list the handlers
// that it has.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_set>

#include "fairfeed/resources.h"

namespace fairfeed::core {

/// A job's need names its handler with a resource that starts with this. No machine has that resource.
inline constexpr std::string_view handler_prefix = "Handler ";

void set_handler(Resources& need, std::string_view handler);
/// Returns a view into `need`, which is empty if that names no handler.
std::string_view handler_in(const Resources& need);

/// The handlers of a worker. The name "*.send" stands for every name that ends in ".send", and the empty name
/// for the jobs that name none.
class HandlerSet {
 public:
  explicit HandlerSet(std::span<const std::string> names);

  [[nodiscard]] bool has(std::string_view handler) const;
  [[nodiscard]] std::size_t size() const { return names_.size() + endings_.size(); }

 private:
  struct Hash : std::hash<std::string_view> {
    using is_transparent = void;  // NOLINT(readability-identifier-naming): the standard library's
  };
  using Names = std::unordered_set<std::string, Hash, std::equal_to<>>;

  Names names_;
  Names endings_;  // each starts with its dot
};

}  // namespace fairfeed::core
