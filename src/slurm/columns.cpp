#include "slurm/columns.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "slurm/values.h"
#include "text/display.h"
#include "text/utf8.h"

namespace fairfeed::slurm {
namespace {

// Reads the dot and the width that may come next, and leaves the rest in `text`.
void take_width(std::string_view& text, Column& column) {
  column.is_on_the_right = text.starts_with('.');
  if (column.is_on_the_right || text.starts_with('-') || text.starts_with('#')) text.remove_prefix(1);
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
  column.width = static_cast<std::size_t>(std::min<std::int64_t>(whole_in(digits).value_or(0), 10'000));
  text.remove_prefix(digits.size());
}

std::string cut_to(std::string_view value, std::size_t width) {
  std::string_view rest = value;
  for (std::string_view next = rest; !next.empty(); rest = next) {
    text::take_character(next);
    if (text::width(value.substr(0, value.size() - next.size())) > width) break;
  }
  return std::string{value.substr(0, value.size() - rest.size())};
}

}  // namespace

Columns columns_in_format(std::string_view format, const Headings& headings) {
  Columns columns(1);
  while (!format.empty()) {
    const bool is_a_field = format[0] == '%' && !format.starts_with("%%");
    if (!is_a_field) columns.back().before += format[0];
    format.remove_prefix(format.starts_with("%%") ? 2 : 1);
    if (!is_a_field) continue;
    take_width(format, columns.back());
    const auto known =
        format.empty() ? headings.end() : std::ranges::find(headings, format[0], &Heading::letter);
    if (known == headings.end()) {
      std::string letters;
      for (const Heading& heading : headings)
        letters += heading.letter != 0 ? fmt::format(" %{}", heading.letter) : "";
      throw Failure(fmt::format("%{} is not supported in a format; there are{}",
                                text::printable(format.substr(0, 1)), letters));
    }
    columns.back().field = static_cast<int>(known - headings.begin());
    columns.emplace_back();
    format.remove_prefix(1);
  }
  return columns;
}

Columns columns_in_list(std::string_view list, const Headings& headings) {
  Columns columns(1);
  for (const std::string& item : split(list, ',')) {
    const std::size_t colon = item.find(':');
    Column& column = columns.back();
    column.field = field_named(item.substr(0, colon), headings);
    column.width = static_cast<std::size_t>(headings.at(static_cast<std::size_t>(column.field)).width);
    std::string_view suffix = colon == std::string::npos ? "" : std::string_view{item}.substr(colon + 1);
    if (colon != std::string::npos) take_width(suffix, column);
    columns.push_back({std::string{suffix}});
  }
  return columns;
}

int field_named(std::string_view name, const Headings& headings) {
  auto known =
      std::ranges::find_if(headings, [&](const Heading& heading) { return is_named(name, heading.name); });
  if (known == headings.end())
    known = std::ranges::find_if(headings, [&](const Heading& heading) {
      return is_named(name, heading.name.substr(0, name.size()));
    });
  if (known != headings.end()) return static_cast<int>(known - headings.begin());
  Words names;
  for (const Heading& heading : headings) names.push_back(heading.name);
  throw Failure(
      fmt::format("Invalid field requested: {}; there are {}", text::quote(name), fmt::join(names, ", ")));
}

std::string line_of(const Columns& columns, const std::function<std::string(std::size_t)>& value,
                    std::string_view mark_of_a_cut) {
  std::string line;
  for (const Column& column : columns) {
    line += column.before;
    if (column.field < 0) continue;
    std::string cell = text::printable(value(static_cast<std::size_t>(column.field)));
    if (column.width > 0 && text::width(cell) > column.width)
      cell = cut_to(cell, column.width - mark_of_a_cut.size()).append(mark_of_a_cut);
    const std::string padding(column.width - std::min(column.width, text::width(cell)), ' ');
    line += column.is_on_the_right ? padding + cell : cell + padding;
  }
  return line + '\n';
}

}  // namespace fairfeed::slurm
