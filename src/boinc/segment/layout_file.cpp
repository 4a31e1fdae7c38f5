// A layout as TOML: a table for each struct, with its `sizeof`, and [offset, type, count] for each member.
#include <map>

#include <climits>
#include <fmt/core.h>

#include "boinc/segment/layout.h"
#include "document/document.h"

namespace fairfeed::boinc {
namespace {

std::size_t size_in(const document::Document& file, const toml::node& value) {
  return static_cast<std::size_t>(file.whole(value, 0, INT_MAX));
}

Member member_in(const document::Document& file, const toml::node& value) {
  const toml::array* parts = value.as_array();
  if (parts == nullptr || parts->size() < 2 || parts->size() > 3) {
    file.refuse(value, "this is not a member", R"(write [OFFSET, "TYPE"] or [OFFSET, "TYPE", COUNT])");
  }
  return {size_in(file, parts->at(0)), file.string(parts->at(1), R"("int32")"),
          parts->size() == 3 ? size_in(file, parts->at(2)) : 1};
}

}  // namespace

Layout parse_layout(const std::string& name, std::string_view text) {
  const document::Document file{name, text};
  Layout layout{name};
  for (const auto& [struct_name, value] : file.top()) {
    Struct& whole = layout.structs[std::string{struct_name.str()}];
    const toml::table& members = file.table(value, "[WORKUNIT]");
    if (!members.contains("sizeof"))
      file.refuse(struct_name, "this struct has no size", "add sizeof = BYTES");
    for (const auto& [member, place] : members) {
      if (member == "sizeof") {
        whole.size = size_in(file, place);
      } else {
        whole.members.emplace(member.str(), member_in(file, place));
      }
    }
  }
  return layout;
}

std::string to_toml(const Layout& layout) {
  std::string text =
      "# The structs of a BOINC segment. A member is [offset, type] or [offset, type, count].\n";
  for (const auto& [name, whole] : layout.structs) {
    std::multimap<std::size_t, std::string> lines;
    for (const auto& [member, at] : whole.members) {
      const std::string count = at.count == 1 ? "" : fmt::format(", {}", at.count);
      lines.emplace(at.offset, fmt::format("{} = [{}, \"{}\"{}]\n", member, at.offset, at.type, count));
    }
    text += fmt::format("\n[{}]\nsizeof = {}\n", text::printable(name), whole.size);
    for (const auto& [offset, line] : lines) text += line;
  }
  return text;
}

}  // namespace fairfeed::boinc
