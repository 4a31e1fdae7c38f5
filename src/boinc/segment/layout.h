// Where each thing lies in a BOINC segment: the scheduler's structs, as data.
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
  std::size_t count = 1;  ///< of an array; 0 if it runs on past the struct's end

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

  /// Of one value of a Member's type; 0 if there is no such type.
  [[nodiscard]] std::size_t size_of(std::string_view type) const;

  std::string origin;  ///< for messages
  std::map<std::string, Struct, std::less<>> structs;
};

/// Throws text::InputError unless a feeder knows what to put in every member of the header and of a slot.
/// The members that come from the database are checked against its columns, when they are filled.
void check_layout(const Layout& layout);

/// The first thing in which they differ, if any.
std::optional<std::string> difference(const Layout& a, const Layout& b);

// layout_file.cpp. Throws text::InputError.
Layout parse_layout(const std::string& name, std::string_view text);
std::string to_toml(const Layout& layout);

/// debug_info.cpp. Empty unless it is a program whose debug information has the header. Throws
/// text::InputError if it cannot be read, or is for another kind of machine.
std::optional<Layout> layout_in_program(const std::filesystem::path& program);

}  // namespace fairfeed::boinc
