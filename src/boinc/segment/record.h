// One struct in a segment, read and written by the names of its members.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "boinc/segment/layout.h"

namespace fairfeed::boinc {

/// A number, a truth value or a text, in place.
class Field {
 public:
  Field(const Member& member, std::byte* at) : member_(&member), at_(at) {}

  [[nodiscard]] std::int64_t whole() const;
  [[nodiscard]] double real() const;
  [[nodiscard]] std::string_view text() const;

  void set(std::int64_t value) const;
  void set_real(double value) const;

  /// From a database's text, by the member's type. A text is cut to fit.
  void parse(std::string_view value) const;

  [[nodiscard]] std::byte* address() const { return at_; }

 private:
  const Member* member_;
  std::byte* at_;
};

/// Its members throw std::out_of_range for a name or an index that the layout lacks.
class Record {
 public:
  Record(const Layout& layout, const Struct& type, std::byte* at) : layout_(&layout), type_(&type), at_(at) {}

  [[nodiscard]] Field operator[](std::string_view name) const { return element(name, 0); }
  [[nodiscard]] Field element(std::string_view name, std::size_t index) const;
  [[nodiscard]] Record child(std::string_view name, std::size_t index = 0) const;

  /// The length of an array; 0 if there is no such member.
  [[nodiscard]] std::size_t count(std::string_view name) const;

  [[nodiscard]] std::byte* address() const { return at_; }

 private:
  [[nodiscard]] const Member& member(std::string_view name, std::size_t index) const;

  const Layout* layout_;
  const Struct* type_;
  std::byte* at_;
};

/// Which column of a table each member of its struct is filled from.
class Binding {
 public:
  /// Throws text::InputError for a member that has no column, unless it is one that BOINC keeps only in
  /// memory.
  Binding(const Layout& layout, const std::string& type, std::span<const std::string> columns);

  /// `row[column]` is a string or a view of one.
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
