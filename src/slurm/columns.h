// The tables that squeue, sinfo and sacct print, in the formats that their users give.
#pragma once

#include <functional>

#include "slurm/call.h"

namespace fairfeed::slurm {

struct Heading {
  char letter = 0;   ///< What follows % in a format, or zero.
  std::string name;  ///< What a list of fields calls it.
  std::string title;
  int width = 20;  ///< Its width in a list of fields. sacct aligns it on the left if this is negative.
};

/// A table of rows of some type has one of these for each thing that it can show.
template <class Row>
struct Field : Heading {
  std::function<std::string(const Row&)> of;
};

struct Column {
  std::string before;     ///< The text between the previous column and this one.
  int field = -1;         ///< This is negative for the text after the last column.
  std::size_t width = 0;  ///< Zero means as wide as each value.
  bool is_on_the_right = false;
};
using Columns = std::vector<Column>;
using Headings = std::vector<Heading>;

// These throw a Failure for a field that is not among the headings.

/// Parses a format such as "%.18i %9P".
Columns columns_in_format(std::string_view format, const Headings& headings);
/// Parses a list such as "jobid:.10,name:30|".
Columns columns_in_list(std::string_view list, const Headings& headings);
/// Returns the place of the field that has this name or, if there is none, whose name starts so.
int field_named(std::string_view name, const Headings& headings);

/// Returns one line. A value is cut to its column, and then ends in `mark_of_a_cut`.
std::string line_of(const Columns& columns, const std::function<std::string(std::size_t field)>& value,
                    std::string_view mark_of_a_cut = "");

template <class Row>
Headings headings_of(const std::vector<Field<Row>>& fields) {
  return {fields.begin(), fields.end()};
}

}  // namespace fairfeed::slurm
