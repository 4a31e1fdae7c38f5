#pragma once

#include <string>
#include <vector>

#include <CLI/CLI.hpp>

namespace fairfeed::cli {

/// Adds a flag that takes one value and may be repeated.
inline CLI::Option* add_repeated(CLI::App& command, const std::string& name, const std::string& type,
                                 std::vector<std::string>& values, const std::string& help) {
  return command.add_option(name, values, help)->type_name(type)->allow_extra_args(false);
}

}  // namespace fairfeed::cli
