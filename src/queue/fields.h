// The members of a JSON object in a request. Each getter throws a Refusal that names the member.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/limits.h"
#include "queue/bodies.h"

namespace fairfeed::queue {

/// A null is as good as absent, and a number may be written as a string.
class Fields {
 public:
  /// `object` must outlive it, and have no members but those `known`.
  Fields(const Json& object, std::initializer_list<std::string_view> known);

  [[nodiscard]] bool has(const char* name) const { return find(name) != nullptr; }

  /// Empty if absent. It has no NUL.
  [[nodiscard]] std::string text(const char* name, std::size_t most = limits::max_name_bytes) const;
  [[nodiscard]] std::string required(const char* name, std::size_t most = limits::max_name_bytes) const;
  [[nodiscard]] std::optional<std::int64_t> whole(const char* name, std::int64_t least,
                                                  std::int64_t most) const;
  [[nodiscard]] std::optional<double> real(const char* name) const;
  [[nodiscard]] bool flag(const char* name) const;

  /// Seconds, or a text like "5m".
  [[nodiscard]] std::optional<Duration> duration(const char* name, Duration most) const;

  /// Seconds since 1970, or a date.
  [[nodiscard]] std::optional<WallTime> time(const char* name) const;

  /// Empty if absent.
  [[nodiscard]] const Json& list(const char* name, std::size_t most) const;
  [[nodiscard]] std::vector<std::int64_t> wholes(const char* name, std::size_t most) const;  ///< from 1 up
  [[nodiscard]] std::vector<JobId> ids(const char* name, std::size_t most) const;
  [[nodiscard]] store::Labels labels(const char* name) const;
  [[nodiscard]] Resources resources(const char* name) const;

  [[nodiscard]] const Json* find(const char* name) const;

 private:
  const Json& object_;
};

[[noreturn]] void refuse_field(std::string_view name, std::string_view cause);
std::string text_in(const Json& value, std::string_view name, std::size_t most);

}  // namespace fairfeed::queue
