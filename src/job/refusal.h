// Why a queue refuses a job or a request.
#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>

namespace fairfeed::job {

/// The number of each is its HTTP status.
enum class Fault : std::uint16_t {
  invalid = 400,
  unknown_caller = 401,
  forbidden = 403,
  not_found = 404,
  wrong_method = 405,
  conflict = 409,
  too_large = 413,
  too_many = 429,
  internal = 500,
  unavailable = 503,
  no_answer = 504,  ///< unlike the others, the request may have taken effect
};

/// A refused request has changed nothing. The message says why, and what to do.
class Refusal : public std::runtime_error {
 public:
  Refusal(Fault fault, const std::string& message) : runtime_error(message), fault_(fault) {}

  [[nodiscard]] Fault fault() const { return fault_; }

  std::optional<std::size_t> index;  ///< Which job of a list is at fault.

 private:
  Fault fault_;
};

}  // namespace fairfeed::job
