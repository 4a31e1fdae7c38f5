// Describes the structs in BOINC's shared memory segment: their sizes, and their members' offsets and types.
#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace fairfeed::boinc {

struct Member {
  std::size_t offset = 0;
  std::string type;       ///< bool, char, int32, int64, double, pointer, or the name of a struct
  std::size_t count = 1;  ///< the array's length; 0 for a flexible array at the end of the struct

  friend bool operator==(const Member&, const Member&) = default;
};

struct Struct {
  std::size_t size = 0;
  std::map<std::string, Member, std::less<>> members;

  friend bool operator==(const Struct&, const Struct&) = default;
};

inline constexpr const char* header_struct = "SCHED_SHMEM";

struct Layout {
  [[nodiscard]] const Struct& header() const { return structs.at(header_struct); }

  /// Returns the size in bytes of one value of a Member's type, or 0 if the type is unknown.
  [[nodiscard]] std::size_t size_of(std::string_view type) const;

  std::string origin;  ///< where the layout came from, for messages
  std::map<std::string, Struct, std::less<>> structs;
};

/// Throws text::InputError unless the feeder knows how to fill every member of the header and of a slot.
/// Members that come from the database are checked later, by Binding, against the tables' columns.
void check_layout(const Layout& layout);

/// Returns a description of the first difference between the layouts, or nothing if they match.
std::optional<std::string> difference(const Layout& a, const Layout& b);

// These convert a layout from and to TOML. `parse_layout` throws text::InputError.
Layout parse_layout(const std::string& name, std::string_view text);
std::string to_toml(const Layout& layout);

/// Returns the layout in a program's debug information, or nothing if SCHED_SHMEM is not there. Throws
/// text::InputError if the file cannot be read, or was built for another word size or byte order.
std::optional<Layout> layout_in_program(const std::filesystem::path& program);

}  // namespace fairfeed::boinc
