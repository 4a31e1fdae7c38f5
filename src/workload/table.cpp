// CSV and TSV: finding the header and the separator, and splitting rows.
#include <algorithm>
#include <optional>
#include <set>
#include <span>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/limits.h"
#include "text/display.h"
#include "text/utf8.h"
#include "workload/records.h"

namespace fairfeed::workload {
namespace {

constexpr auto npos = std::string_view::npos;
constexpr std::string_view separators = ",\t;|";

enum class Split : std::uint8_t { whole, open_quote, text_after_quote };

// Reads a quoted cell whose opening quote is at `at`. Returns the position after its closing quote, or npos.
std::size_t unquote(std::string_view row, std::size_t at, std::string& cell) {
  for (++at;; at += 2) {
    const std::size_t quote = row.find('"', at);
    if (quote == npos) return npos;
    cell += row.substr(at, quote - at);
    at = quote;
    if (row.substr(at, 2) != "\"\"") return at + 1;
    cell += '"';
  }
}

// Splits a row into cells. TSV is usually unquoted, so there a cell such as `"$EDITOR" x` is kept as it is.
Split split(std::string_view row, char separator, std::vector<std::string>& cells) {
  cells.clear();
  for (std::size_t at = 0; at <= row.size(); ++at) {
    std::string& cell = cells.emplace_back();
    const std::size_t start = row.find_first_not_of(' ', at);
    if (start != npos && row[start] == '"') {
      const std::size_t closed = unquote(row, start, cell);
      if (closed == npos) return Split::open_quote;
      const std::size_t end = std::min(row.find_first_not_of(' ', closed), row.size());
      if (end == row.size() || row[end] == separator) {
        at = end;
        continue;
      }
      if (separator != '\t' || cell.find('\n') != npos) return Split::text_after_quote;
    }
    const std::size_t end = std::min(row.find(separator, at), row.size());
    cell = row.substr(at, end - at);
    at = end;
  }
  return Split::whole;
}

bool is_blank(const std::string& cell) { return text::trimmed(cell).empty(); }

struct Header {
  Location where;
  char separator = ',';
  std::vector<std::string> names;
  std::vector<std::string> missing;
  std::vector<std::string> spellings;  // see Records::spellings
};

Header as_header(std::string_view line, char separator, const std::vector<std::string>& required) {
  Header header{.separator = separator};
  split(line, separator, header.names);
  for (std::string& name : header.names) {
    const std::string written{text::trimmed(name)};
    if ((name = text::folded(name)) != written) header.spellings.push_back(written);
  }
  while (!header.names.empty() && header.names.back().empty()) header.names.pop_back();
  for (const std::string& name : required) {
    if (std::ranges::find(header.names, name) == header.names.end())
      header.missing.push_back(text::quote(name));
  }
  return header;
}

std::string why_not_a_header(const Header& nearest, std::string_view advice) {
  return fmt::format("missing column {}; the header has {}. {}", fmt::join(nearest.missing, " and "),
                     text::quote(fmt::to_string(fmt::join(nearest.names, ", "))), advice);
}

// Returns the error message for a file that contains JSON, but does not start with a JSON object.
std::string why_not_json_lines(std::string_view first_line) {
  return first_line.starts_with('[')
             ? "this looks like one JSON list, not JSON Lines; make that with: jq -c '.[]' FILE"
             : "this line is not a job, but JSON follows; JSON Lines has no title or comments, so remove it";
}

// `above` has the lines that were read last. It puts back those that follow the header.
std::optional<Header> accepted_header(std::vector<std::string> above, Lines& lines, const Wanted& wanted) {
  for (std::size_t index = 0; wanted.accepts && index < above.size(); ++index) {
    for (const char separator : separators) {
      Header header = as_header(above[index], separator, {});
      if (!wanted.accepts(header.names)) continue;
      for (; above.size() > index + 1; above.pop_back()) lines.put_back(std::move(above.back()));
      header.where = lines.where();
      return header;
    }
  }
  return std::nullopt;
}

Header find_header(Lines& lines, const Wanted& wanted, Problems& problems) {
  std::optional<Header> nearest;
  std::optional<std::pair<Location, std::string>> first;
  bool saw_json = false;
  std::vector<std::string> above;
  for (std::string line; above.size() <= limits::max_lines_above_header && lines.next(line);
       above.push_back(line)) {
    const std::string_view start = text::trimmed(line);
    if (!first && !start.empty()) first.emplace(lines.where(), start);
    saw_json = saw_json || start.starts_with('{') || start.starts_with("[{");
    for (const char separator : separators) {
      Header header = as_header(line, separator, wanted.required);
      header.where = lines.where();
      if (header.missing.empty()) return header;
      if (header.names.empty() || (nearest && header.missing.size() >= nearest->missing.size())) continue;
      nearest = std::move(header);
    }
  }
  if (std::optional<Header> header = accepted_header(std::move(above), lines, wanted)) return *header;
  if (saw_json) problems.stop(first->first, why_not_json_lines(first->second));
  if (nearest) problems.stop(nearest->where, why_not_a_header(*nearest, wanted.advice));
  problems.stop({lines.where().file, 1},
                fmt::format("the file is empty; it needs a header such as {}, and a row for each job",
                            fmt::join(wanted.required, ",")));
}

class Table final : public Records {
 public:
  Table(Lines& lines, Header header, Problems& problems)
      : lines_(lines), header_(std::move(header)), problems_(problems) {
    std::set<std::string_view> seen;
    for (const std::string& name : header_.names) {
      if (name.empty() || seen.insert(name).second) continue;
      problems.stop(header_.where, fmt::format("two columns are named {}; rename one", text::quote(name)));
    }
  }

  bool next(Record& record) override {
    while (lines_.next(row_)) {
      record.where = lines_.where();
      if (!split_row(record.where) || std::ranges::all_of(cells_, is_blank) || repeats_header()) continue;
      if (!fits_header(record.where)) continue;
      record.fields.resize(header_.names.size());
      record.missing = header_.names.size() - std::min(header_.names.size(), cells_.size());
      cells_.resize(header_.names.size());
      for (std::size_t i = 0; i < cells_.size(); ++i) {
        record.fields[i].name = header_.names[i];
        record.fields[i].value.swap(cells_[i]);
      }
      return true;
    }
    return false;
  }

  [[nodiscard]] std::vector<std::string> spellings() const override { return header_.spellings; }

  [[nodiscard]] text::DecimalMark decimal_mark() const override {
    return header_.separator == ';' ? text::DecimalMark::comma : text::DecimalMark::point;
  }

 private:
  bool split_row(Location where) {
    Split result = split(row_, header_.separator, cells_);
    while (result == Split::open_quote) {
      continue_row(where);
      result = split(row_, header_.separator, cells_);
    }
    if (result == Split::whole) return true;
    problems_.add(where,
                  fmt::format("column {} has text after its closing quote; put quotes around the whole "
                              "value, and double each quote inside it",
                              cells_.size()));
    return false;
  }

  // Appends lines up to the first with a quote that is not doubled, since only that can close the cell.
  void continue_row(Location where) {
    std::string line;
    std::string unused;
    do {
      if (!lines_.next(line)) {
        problems_.stop(where, "a quote opens here and never closes; close it, or double it if it is text");
      }
      row_.append("\n").append(line);
      if (row_.size() > limits::max_row_bytes) {
        problems_.stop(where,
                       fmt::format("a quote opens here, and is still open at the limit of {} bytes for a "
                                   "row; close it",
                                   text::format_count(limits::max_row_bytes)));
      }
    } while (unquote('"' + line, 0, unused) == npos);
  }

  bool fits_header(Location where) {
    if (cells_.size() <= header_.names.size()) return true;
    if (std::ranges::all_of(std::span{cells_}.subspan(header_.names.size()), is_blank)) return true;
    problems_.add(where,
                  fmt::format("this row has {} values, but the header has {} columns; put quotes around a "
                              "value that holds {}",
                              cells_.size(), header_.names.size(), text::quote({&header_.separator, 1})));
    return false;
  }

  // Returns whether the row is the header again, as happens in concatenated files.
  [[nodiscard]] bool repeats_header() const {
    const auto same = [](const std::string& name, const std::string& cell) {
      return name == text::folded(cell);
    };
    return cells_.size() >= header_.names.size() &&
           std::equal(header_.names.begin(), header_.names.end(), cells_.begin(), same);
  }

  Lines& lines_;
  Header header_;
  Problems& problems_;
  std::string row_;
  std::vector<std::string> cells_;
};

}  // namespace

std::unique_ptr<Records> read_table(Lines& lines, const Wanted& wanted, Problems& problems) {
  return std::make_unique<Table>(lines, find_header(lines, wanted, problems), problems);
}

}  // namespace fairfeed::workload
