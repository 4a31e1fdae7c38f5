#pragma once

#include <stdexcept>
#include <string_view>

namespace fairfeed::text {

/// Something that the user gave is wrong. The message says where, why and what to do, and is safe to print.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Throws an InputError that names a flag of the command line, its value, and what is wrong with that.
[[noreturn]] void refuse_flag(std::string_view flag, std::string_view value, std::string_view cause);

}  // namespace fairfeed::text
