// Settles which layout a project's scheduler reads.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "boinc/segment/layout.h"

namespace fairfeed::boinc {

struct LayoutFlags {
  std::optional<std::string> name;     ///< one that is shipped, or a file
  std::optional<std::string> program;  ///< to read it from
};

/// The one that the flags give, or else the one in the project's programs. Throws text::InputError if there
/// is none, if it is in doubt, or if one of the project's programs has another.
Layout find_layout(const LayoutFlags& flags, const std::filesystem::path& project);

/// A relative path is first looked for in the project, since BOINC starts its daemons in a folder below that.
std::filesystem::path in_project(const std::filesystem::path& project, const std::string& path);

}  // namespace fairfeed::boinc
