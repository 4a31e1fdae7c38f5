// Reads a layout from the DWARF in one of a project's programs.
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>
#include <gelf.h>

#include <bit>
#include <memory>
#include <system_error>
#include <vector>

#include <climits>
#include <fmt/core.h>

#include "boinc/segment/layout.h"
#include "core/limits.h"
#include "os/descriptor.h"
#include "text/display.h"
#include "text/input_error.h"

namespace fairfeed::boinc {
namespace {

std::vector<Dwarf_Die> children_of(Dwarf_Die parent) {
  std::vector<Dwarf_Die> children;
  Dwarf_Die child;
  for (int end = dwarf_child(&parent, &child); end == 0; end = dwarf_siblingof(&child, &child))
    children.push_back(child);
  return children;
}

std::string die_name(Dwarf_Die die) {
  const char* name = dwarf_diename(&die);
  return name != nullptr ? name : "";
}

std::optional<std::size_t> number_of(Dwarf_Die die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word number = 0;
  if (dwarf_formudata(dwarf_attr_integrate(&die, name, &attribute), &number) != 0) return std::nullopt;
  return number;
}

bool is_struct(Dwarf_Die die) {
  return dwarf_tag(&die) == DW_TAG_structure_type || dwarf_tag(&die) == DW_TAG_class_type;
}
bool is_definition(Dwarf_Die die) { return dwarf_hasattr(&die, DW_AT_declaration) == 0; }

/// Builds a Layout from DWARF entries. An unsupported member gets a type that check_layout rejects.
class StructReader {
 public:
  explicit StructReader(std::string origin) : layout_{std::move(origin)} {}

  Layout read(Dwarf_Die header) && {
    note(header);
    while (!unread_.empty() && layout_.structs.size() <= limits::max_layout_structs) {
      const Dwarf_Die die = unread_.back();
      unread_.pop_back();
      Struct& whole = layout_.structs.at(die_name(die));
      whole.size = number_of(die, DW_AT_byte_size).value_or(0);
      for (Dwarf_Die child : children_of(die)) {
        if (dwarf_tag(&child) == DW_TAG_inheritance) whole.members["(its base)"].type = "base class";
        if (dwarf_tag(&child) == DW_TAG_member && is_definition(child))
          whole.members[die_name(child)] = member(child);
      }
    }
    return std::move(layout_);
  }

 private:
  static std::optional<Dwarf_Die> type_of(Dwarf_Die die) {
    Dwarf_Attribute attribute;
    Dwarf_Die type;
    if (dwarf_formref_die(dwarf_attr_integrate(&die, DW_AT_type, &attribute), &type) == nullptr ||
        dwarf_peel_type(&type, &type) != 0)
      return std::nullopt;
    return type;
  }

  static std::size_t length_of(Dwarf_Die range) {
    const std::optional<std::size_t> last = number_of(range, DW_AT_upper_bound);
    return number_of(range, DW_AT_count).value_or(last ? *last + 1 : 0);
  }

  Member member(Dwarf_Die die) {
    const std::optional<std::size_t> offset = number_of(die, DW_AT_data_member_location);
    std::optional<Dwarf_Die> type = type_of(die);
    Member found{offset.value_or(0), "unknown"};
    if (type && dwarf_tag(&*type) == DW_TAG_array_type) {
      for (const Dwarf_Die range : children_of(*type)) found.count *= length_of(range);
      type = type_of(*type);
    }
    const bool sane = offset && *offset <= INT_MAX && found.count <= INT_MAX;
    if (type && sane && dwarf_hasattr(&die, DW_AT_bit_size) == 0) found.type = type_name(*type);
    return found;
  }

  std::string type_name(Dwarf_Die type) {
    if (is_struct(type)) return note(type);
    if (dwarf_tag(&type) == DW_TAG_pointer_type) return "pointer";
    const std::size_t size = number_of(type, DW_AT_byte_size).value_or(0);
    const std::size_t encoding = number_of(type, DW_AT_encoding).value_or(0);
    if (size == 1 && encoding == DW_ATE_boolean) return "bool";
    if (encoding == DW_ATE_signed_char || encoding == DW_ATE_unsigned_char) return "char";
    if (encoding == DW_ATE_signed || encoding == DW_ATE_unsigned)
      return fmt::format("int{}", size * CHAR_BIT);
    return encoding == DW_ATE_float && size == sizeof(double) ? "double" : "unknown";
  }

  std::string note(Dwarf_Die die) {
    std::string name = die_name(die);
    if (layout_.structs.try_emplace(name).second) unread_.push_back(die);
    return name;
  }

  Layout layout_;
  std::vector<Dwarf_Die> unread_;
};

// Each compilation unit has its own copy of the structs. The copies can differ after a partial rebuild.
std::optional<Layout> layout_in(Dwarf* dwarf, const std::string& origin) {
  std::optional<Layout> first;
  Dwarf_CU* unit = nullptr;
  Dwarf_Die top;
  while (dwarf_get_units(dwarf, unit, &unit, nullptr, nullptr, &top, nullptr) == 0) {
    for (const Dwarf_Die die : children_of(top)) {
      if (!is_struct(die) || !is_definition(die) || die_name(die) != header_struct) continue;
      Layout layout = StructReader{origin}.read(die);
      if (const auto differs = first ? difference(*first, layout) : std::nullopt) {
        throw text::InputError(
            fmt::format("{}: its parts were built with two layouts ({}); rebuild BOINC from clean", origin,
                        text::printable(*differs)));
      }
      if (!first) first = std::move(layout);
    }
  }
  return first;
}

}  // namespace

std::optional<Layout> layout_in_program(const std::filesystem::path& program) {
  const std::string origin = text::printable(program.string());
  os::Descriptor file;
  try {
    file = os::open_file(program, O_RDONLY | O_NONBLOCK);
  } catch (const std::system_error& error) {
    throw text::InputError(fmt::format("cannot read {}: {}", origin, error.code().message()));
  }
  elf_version(EV_CURRENT);
  const std::unique_ptr<Elf, int (*)(Elf*)> elf{elf_begin(file.get(), ELF_C_READ, nullptr), elf_end};
  GElf_Ehdr head;
  if (!elf || gelf_getehdr(elf.get(), &head) == nullptr) return std::nullopt;
  const int byte_order = std::endian::native == std::endian::little ? ELFDATA2LSB : ELFDATA2MSB;
  if (head.e_ident[EI_CLASS] != ELFCLASS64 || head.e_ident[EI_DATA] != byte_order) {
    throw text::InputError(origin +
                           " is not a 64-bit program for this machine, and fairfeed-boinc feeds no other");
  }
  const std::unique_ptr<Dwarf, int (*)(Dwarf*)> dwarf{dwarf_begin_elf(elf.get(), DWARF_C_READ, nullptr),
                                                      dwarf_end};
  return dwarf ? layout_in(dwarf.get(), origin) : std::nullopt;
}

}  // namespace fairfeed::boinc
