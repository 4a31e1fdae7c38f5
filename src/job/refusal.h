// Why a queue refuses a job or a request.
#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>

namespace fairfeed::job {

/// Each value is the HTTP status of the reply.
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
  no_answer = 504,  ///< Unlike the other faults, this one may come after the request has taken effect.
};

/// A refused request has changed nothing. The message says why, and what to do.
class Refusal : public std::runtime_error {
 public:
  Refusal(Fault fault, const std::string& message) : runtime_error(message), fault_(fault) {}

  [[nodiscard]] Fault fault() const { return fault_; }

  std::optional<std::size_t> index;  ///< The index of the job at fault, if the request had a list of them.

 private:
  Fault fault_;
};

}  // namespace fairfeed::job
