// Reads the members of a JSON object in a request. Each getter throws a Refusal that names a bad member.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json_fwd.hpp>

#include "core/limits.h"
#include "job/job.h"
#include "job/refusal.h"

namespace fairfeed::job {

using Json = nlohmann::json;
using core::Duration;

/// A null member counts as absent, and a number may be written as a string.
class Fields {
 public:
  /// Throws a Refusal if the object has a member that is not in `known`. `object` must outlive the Fields.
  Fields(const Json& object, std::initializer_list<std::string_view> known);

  [[nodiscard]] bool has(const char* name) const { return find(name) != nullptr; }

  /// Returns an empty string if the member is absent. Refuses text that has a NUL or is over `most` bytes.
  [[nodiscard]] std::string text(const char* name, std::size_t most = limits::max_name_bytes) const;
  [[nodiscard]] std::string required(const char* name, std::size_t most = limits::max_name_bytes) const;
  [[nodiscard]] std::optional<std::int64_t> whole(const char* name, std::int64_t least,
                                                  std::int64_t most) const;
  [[nodiscard]] std::optional<double> real(const char* name) const;
  [[nodiscard]] bool flag(const char* name) const;

  /// Reads a number of seconds, or a string such as "5m".
  [[nodiscard]] std::optional<Duration> duration(const char* name, Duration most) const;

  /// Reads seconds since 1970, or a date.
  [[nodiscard]] std::optional<WallTime> time(const char* name) const;

  /// Returns an empty list if the member is absent.
  [[nodiscard]] const Json& list(const char* name, std::size_t most) const;
  [[nodiscard]] std::vector<std::int64_t> wholes(const char* name, std::size_t most) const;  ///< each >= 1
  [[nodiscard]] std::vector<JobId> ids(const char* name, std::size_t most) const;
  /// Reads ids, in ascending order. The number -N stands for the job N places earlier in the same request.
  [[nodiscard]] std::vector<JobId> references(const char* name, std::size_t most) const;
  [[nodiscard]] std::vector<std::string> names(const char* name, std::size_t most) const;
  [[nodiscard]] Labels labels(const char* name) const;
  /// Reads environment variables, and leaves out any that holds a credential.
  [[nodiscard]] Labels variables(const char* name) const;
  [[nodiscard]] Devices devices(const char* name) const;
  [[nodiscard]] Resources resources(const char* name) const;

  [[nodiscard]] const Json* find(const char* name) const;

 private:
  const Json& object_;
};

[[noreturn]] void refuse_field(std::string_view name, std::string_view cause);
std::string text_in(const Json& value, std::string_view name, std::size_t most);

}  // namespace fairfeed::job
