#pragma once

#include <stdexcept>

namespace fairfeed::text {

/// Something that the user gave is wrong. The message says where, why and what to do, and is safe to print.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace fairfeed::text
