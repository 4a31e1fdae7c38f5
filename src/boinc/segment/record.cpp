#include "boinc/segment/record.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>
#include <stdexcept>

#include <fmt/core.h>

#include "text/display.h"
#include "text/input_error.h"

namespace fairfeed::boinc {
namespace {

using namespace std::string_view_literals;

template <class Value>
Value load(const std::byte* at) {
  Value value{};
  std::memcpy(&value, at, sizeof value);
  return value;
}

template <class Value>
void store(std::byte* at, Value value) {
  std::memcpy(at, &value, sizeof value);
}

template <class Number>
Number number_in(std::string_view text) {
  Number number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

constexpr std::array only_in_memory{"APP.have_job"sv, "APP.size_class_quantiles"sv, "APP_VERSION.bavp"sv};

}  // namespace

std::int64_t Field::whole() const {
  if (member_->type == "int32"sv) return load<std::int32_t>(at_);
  return member_->type == "int64"sv ? load<std::int64_t>(at_) : load<std::uint8_t>(at_);
}

double Field::real() const { return load<double>(at_); }

std::string_view Field::text() const {
  const auto* start = static_cast<const char*>(static_cast<const void*>(at_));
  return {start, ::strnlen(start, member_->count)};
}

void Field::set(std::int64_t value) const {
  if (member_->type == "int32"sv) return store(at_, static_cast<std::int32_t>(value));
  if (member_->type == "int64"sv) return store(at_, value);
  if (member_->type == "double"sv) return store(at_, static_cast<double>(value));
  store(at_, static_cast<std::uint8_t>(member_->type == "bool"sv && value != 0 ? 1 : value));
}

void Field::set_real(double value) const {
  if (member_->type == "double"sv) return store(at_, value);
  set(static_cast<std::int64_t>(value));
}

void Field::parse(std::string_view value) const {
  if (member_->type == "double"sv) return store(at_, number_in<double>(value));
  if (member_->type != "char"sv || member_->count == 1) return set(number_in<std::int64_t>(value));
  value = value.substr(0, member_->count - 1);
  std::copy(value.begin(), value.end(), static_cast<char*>(static_cast<void*>(at_)));
  at_[value.size()] = std::byte{0};
}

Field Record::element(std::string_view name, std::size_t index) const {
  const Member& found = member(name, index);
  return {found, at_ + found.offset + (index == 0 ? 0 : index * layout_->size_of(found.type))};
}

Record Record::child(std::string_view name, std::size_t index) const {
  const Member& found = member(name, index);
  const Struct& type = layout_->structs.at(found.type);
  return {*layout_, type, at_ + found.offset + index * type.size};
}

std::size_t Record::count(std::string_view name) const {
  const auto found = type_->members.find(name);
  return found == type_->members.end() ? 0 : found->second.count;
}

const Member& Record::member(std::string_view name, std::size_t index) const {
  const auto found = type_->members.find(name);
  if (found == type_->members.end() || (found->second.count > 0 && index >= found->second.count)) {
    throw std::out_of_range(fmt::format("{} has no {}[{}]", layout_->origin, name, index));
  }
  return found->second;
}

// A nested member such as `pfc.n` maps to the column pfc_n, and `_resultid` maps to resultid.
Binding::Binding(const Layout& layout, const std::string& type, std::span<const std::string> columns) {
  const auto link = [&](const std::string& name, const Member& member, std::size_t offset) {
    const auto column = std::ranges::find(columns, name.substr(name.starts_with('_') ? 1 : 0));
    const bool plain = member.type == "char" || (member.count == 1 && member.type != "pointer" &&
                                                 !layout.structs.contains(member.type));
    if (column == columns.end() || !plain) {
      throw text::InputError(
          fmt::format("{}: the database has no column for {}.{}, so the scheduler might misread the segment; "
                      "if BOINC was upgraded, upgrade its database too",
                      layout.origin, type, text::printable(name)));
    }
    links_.push_back({&member, offset, static_cast<std::size_t>(column - columns.begin())});
  };

  for (const auto& [name, member] : layout.structs.at(type).members) {
    if (std::ranges::find(only_in_memory, fmt::format("{}.{}", type, name)) != only_in_memory.end()) continue;
    const auto nested = layout.structs.find(member.type);
    if (nested == layout.structs.end() || member.count != 1) {
      link(name, member, member.offset);
      continue;
    }
    for (const auto& [inner_name, inner] : nested->second.members) {
      link(fmt::format("{}_{}", name, inner_name), inner, member.offset + inner.offset);
    }
  }
}

}  // namespace fairfeed::boinc
