#include "boinc/segment/find_layout.h"

#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "boinc/project.h"
#include "boinc_data.h"
#include "core/limits.h"
#include "text/display.h"
#include "text/input_error.h"

namespace fairfeed::boinc {
namespace {

std::string shipped_layouts() {
  std::vector<std::string_view> names;
  names.reserve(shipped::layouts.size());
  for (const shipped::File& file : shipped::layouts) names.push_back(file.name);
  return fmt::format("{}", fmt::join(names, ", "));
}

bool is_there(const std::filesystem::path& path) {
  std::error_code unreadable;
  return std::filesystem::exists(path, unreadable);
}

Layout named_layout(const std::string& name, const std::filesystem::path& project) {
  for (const shipped::File& file : shipped::layouts) {
    if (file.name == name) return parse_layout("the shipped layout " + name, file.text);
  }
  const std::filesystem::path path = in_project(project, name);
  if (!is_there(path)) {
    throw text::InputError(fmt::format("--layout {}: there is no such file, and the shipped layouts are {}",
                                       text::printable(name), shipped_layouts()));
  }
  return parse_layout(text::printable(path.string()), read_small_file(path, limits::max_layout_bytes));
}

std::optional<Layout> asked_for(const LayoutFlags& flags, const std::filesystem::path& project) {
  if (flags.name) return named_layout(*flags.name, project);
  if (!flags.program) return std::nullopt;
  std::optional<Layout> layout = layout_in_program(in_project(project, *flags.program));
  if (layout) return layout;
  throw text::InputError(
      fmt::format("--layout-from {}: this is not a program with debug information about {}; name an "
                  "unstripped feeder, cgi or show_shmem from the build that the project runs",
                  text::printable(*flags.program), header_struct));
}

}  // namespace

Layout find_layout(const LayoutFlags& flags, const std::filesystem::path& project) {
  std::optional<Layout> chosen = asked_for(flags, project);
  for (const char* program : {"cgi-bin/cgi", "cgi-bin/fcgi", "bin/feeder", "bin/show_shmem"}) {
    std::optional<Layout> own =
        is_there(project / program) ? layout_in_program(project / program) : std::nullopt;
    if (own) own->origin = program;
    if (!chosen) {
      chosen = std::move(own);
    } else if (const auto differs = own ? difference(*chosen, *own) : std::nullopt) {
      throw text::InputError(
          fmt::format("{} and {} have different layouts: {}; the layout, the scheduler and BOINC's other "
                      "programs must all be of one build",
                      chosen->origin, own->origin, text::printable(*differs)));
    }
  }
  if (!chosen) {
    throw text::InputError(fmt::format(
        "the segment's layout is unknown, as neither cgi-bin/cgi nor bin/feeder has debug information; give "
        "--layout-from with an unstripped copy, or for an unchanged BOINC give --layout with one of {}",
        shipped_layouts()));
  }
  check_layout(*chosen);
  return std::move(*chosen);
}

std::filesystem::path in_project(const std::filesystem::path& project, const std::string& path) {
  return is_there(project / path) ? project / path : std::filesystem::path{path};
}

}  // namespace fairfeed::boinc
