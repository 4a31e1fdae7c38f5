// Reads and writes a struct in the segment by the names of its members.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "boinc/segment/layout.h"

namespace fairfeed::boinc {

/// A reference to one member of a struct in memory: a number, a bool or a string.
class Field {
 public:
  Field(const Member& member, std::byte* at) : member_(&member), at_(at) {}

  [[nodiscard]] std::int64_t whole() const;
  [[nodiscard]] double real() const;
  [[nodiscard]] std::string_view text() const;

  void set(std::int64_t value) const;
  void set_real(double value) const;

  /// Parses a database cell as the member's type, and stores it. A string is truncated to fit.
  void parse(std::string_view value) const;

  [[nodiscard]] std::byte* address() const { return at_; }

 private:
  const Member* member_;
  std::byte* at_;
};

/// A reference to a struct in memory. Its accessors throw std::out_of_range for an unknown name or index.
class Record {
 public:
  Record(const Layout& layout, const Struct& type, std::byte* at) : layout_(&layout), type_(&type), at_(at) {}

  [[nodiscard]] Field operator[](std::string_view name) const { return element(name, 0); }
  [[nodiscard]] Field element(std::string_view name, std::size_t index) const;
  [[nodiscard]] Record child(std::string_view name, std::size_t index = 0) const;

  /// Returns the length of an array member, or 0 if there is no such member.
  [[nodiscard]] std::size_t count(std::string_view name) const;

  [[nodiscard]] std::byte* address() const { return at_; }

 private:
  [[nodiscard]] const Member& member(std::string_view name, std::size_t index) const;

  const Layout* layout_;
  const Struct* type_;
  std::byte* at_;
};

/// Maps each member of a struct to the table column that it is filled from.
class Binding {
 public:
  /// Throws text::InputError if a member has no column, unless BOINC keeps that member only in memory.
  Binding(const Layout& layout, const std::string& type, std::span<const std::string> columns);

  /// Copies `row` into `record`. `row[column]` must be a string or a string view.
  template <class Row>
  void fill(const Record& record, const Row& row) const {
    for (const Link& link : links_)
      Field{*link.member, record.address() + link.offset}.parse(row[link.column]);
  }

 private:
  struct Link {
    const Member* member;
    std::size_t offset;
    std::size_t column;
  };

  std::vector<Link> links_;
};

}  // namespace fairfeed::boinc
