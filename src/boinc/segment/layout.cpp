#include "boinc/segment/layout.h"

#include <algorithm>
#include <vector>

#include <climits>
#include <fmt/core.h>

#include "text/display.h"
#include "text/input_error.h"

namespace fairfeed::boinc {
namespace {

enum class Form : std::uint8_t { one, array, open_array };

struct Expected {
  std::string_view type;  // "whole" matches both int32 and int64
  Form form;
  std::vector<std::string_view> names;
};

const std::map<std::string_view, std::vector<Expected>>& known_structs() {
  using enum Form;
  static const std::map<std::string_view, std::vector<Expected>> known{
      {header_struct,
       {{"bool", one, {"ready", "locality_sched_lite", "have_nci_app"}},
        {"whole",
         one,
         {"ss_size", "platform_size", "app_size", "app_version_size", "assignment_size", "wu_result_size",
          "nplatforms", "napps", "napp_versions", "nassignments", "max_platforms", "max_apps",
          "max_app_versions", "max_assignments", "max_wu_results"}},
        {"double", one, {"app_weight_sum"}},
        {"bool", array, {"have_apps_for_proc_type"}},
        {"PERF_INFO", one, {"perf_info"}},
        {"PLATFORM", array, {"platforms"}},
        {"APP", array, {"apps"}},
        {"APP_VERSION", array, {"app_versions"}},
        {"ASSIGNMENT", array, {"assignments"}},
        {"WU_RESULT", open_array, {"wu_results"}}}},
      {"PERF_INFO",
       {{"double",
         one,
         {"host_fpops_mean", "host_fpops_stddev", "host_fpops_50_percentile", "host_fpops_95_percentile"}}}},
      {"WU_RESULT",
       {{"int32", one, {"state"}},
        {"whole",
         one,
         {"infeasible_count", "resultid", "time_added_to_shared_memory", "res_priority", "res_server_state"}},
        {"bool", one, {"need_reliable"}},
        {"double", one, {"res_report_deadline", "fpops_size"}},
        {"WORKUNIT", one, {"workunit"}}}}};
  return known;
}

[[noreturn]] void doubt(const Layout& layout, const std::string& cause) {
  throw text::InputError(fmt::format(
      "{}: {}, so the scheduler might misread the segment; keep the stock feeder for this build of BOINC",
      layout.origin, text::printable(cause)));
}

bool is_as(const Member& member, const Expected& expected) {
  const bool whole = member.type == "int32" || member.type == "int64";
  if (expected.type == "whole" ? !whole : member.type != expected.type) return false;
  return expected.form == Form::array ? member.count > 0
                                      : member.count == (expected.form == Form::one ? 1 : 0);
}

void check_members(const Layout& layout, std::string_view name, const std::vector<Expected>& kinds) {
  const auto found = layout.structs.find(name);
  if (found == layout.structs.end()) doubt(layout, fmt::format("there is no struct {}", name));
  auto left = found->second.members;
  for (const Expected& expected : kinds) {
    for (const std::string_view wanted : expected.names) {
      const auto member = left.find(wanted);
      if (member == left.end()) doubt(layout, fmt::format("{} has no member {}", name, wanted));
      if (!is_as(member->second, expected))
        doubt(layout, fmt::format("{}.{} is not of the usual type", name, wanted));
      left.erase(member);
    }
  }
  if (!left.empty())
    doubt(layout, fmt::format("{}.{} is unknown to fairfeed-boinc", name, left.begin()->first));
}

// A nested struct must be smaller than the struct that holds it, which rules out a struct that contains
// itself.
void check_extents(const Layout& layout, const std::string& name, const Struct& whole) {
  std::multimap<std::size_t, std::string> by_offset;
  for (const auto& [member, at] : whole.members) by_offset.emplace(at.offset, member);
  std::size_t end = 0;
  for (const auto& [offset, member_name] : by_offset) {
    const Member& member = whole.members.at(member_name);
    const std::size_t size = layout.size_of(member.type);
    const std::string what = fmt::format("{}.{}", name, member_name);
    const bool nested = layout.structs.contains(member.type);
    if (size == 0)
      doubt(layout,
            fmt::format("{} is of the type {}, which fairfeed-boinc cannot write", what, member.type));
    if (offset < end) doubt(layout, what + " overlaps the member before it");
    if (offset % (nested ? alignof(double) : size) != 0) doubt(layout, what + " is not aligned");
    if (member.count == 0 && (name != header_struct || offset != whole.size))
      doubt(layout, what + " has no length");
    end = offset + size * member.count;
    if (end > whole.size || (nested && member.count > 0 && size >= whole.size))
      doubt(layout, what + " does not fit its struct");
  }
  if (whole.size > INT_MAX) doubt(layout, name + " is too large");
}

std::string shown(const Struct& whole, const std::string& name) {
  const auto found = whole.members.find(name);
  if (found == whole.members.end()) return "absent";
  const auto& [offset, type, count] = found->second;
  return fmt::format("{}{} at {}", type, count == 1 ? "" : fmt::format("[{}]", count), offset);
}

}  // namespace

std::size_t Layout::size_of(std::string_view type) const {
  if (type == "bool" || type == "char") return 1;
  if (type == "int32") return 4;
  if (type == "int64" || type == "double" || type == "pointer") return 8;
  const auto found = structs.find(type);
  return found == structs.end() ? 0 : found->second.size;
}

void check_layout(const Layout& layout) {
  for (const auto& [name, kinds] : known_structs()) check_members(layout, name, kinds);
  for (const auto& [name, whole] : layout.structs) check_extents(layout, name, whole);
}

std::optional<std::string> difference(const Layout& a, const Layout& b) {
  for (const auto& [name, ours] : a.structs) {
    const auto found = b.structs.find(name);
    if (found == b.structs.end()) return fmt::format("only the first has the struct {}", name);
    const Struct& theirs = found->second;
    for (const Struct* one : {&ours, &theirs}) {
      for (const auto& [member, at] : one->members) {
        if (shown(ours, member) == shown(theirs, member)) continue;
        return fmt::format("{}.{} is {} in the first and {} in the second", name, member, shown(ours, member),
                           shown(theirs, member));
      }
    }
    if (ours.size != theirs.size)
      return fmt::format("{} takes {} bytes in the first and {} in the second", name, ours.size, theirs.size);
  }
  return std::nullopt;
}

}  // namespace fairfeed::boinc
