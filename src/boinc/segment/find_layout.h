// Determines the shared memory layout that a project's scheduler expects.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "boinc/segment/layout.h"

namespace fairfeed::boinc {

struct LayoutFlags {
  std::optional<std::string> name;     ///< the name of a built-in layout, or a layout file
  std::optional<std::string> program;  ///< a program whose debug information has the layout
};

/// Returns the layout that the flags name, or else the one in the project's programs. Throws text::InputError
/// if there is none, if it fails check_layout, or if one of the project's programs has a different one.
Layout find_layout(const LayoutFlags& flags, const std::filesystem::path& project);

/// Resolves `path`, trying the project's folder first, because BOINC starts its daemons in a subfolder.
std::filesystem::path in_project(const std::filesystem::path& project, const std::string& path);

}  // namespace fairfeed::boinc
