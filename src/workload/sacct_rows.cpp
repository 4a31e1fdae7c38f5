#include "workload/sacct_rows.h"

#include <algorithm>
#include <initializer_list>
#include <utility>

#include <fmt/core.h>

#include "core/limits.h"
#include "text/display.h"
#include "text/numbers.h"
#include "text/utf8.h"

namespace fairfeed::workload {
namespace {

constexpr std::size_t blank_lines_in_a_name = 3;

bool is_among(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

bool starts_with_digit(std::string_view text) { return !text.empty() && text[0] >= '0' && text[0] <= '9'; }

}  // namespace

std::optional<SacctHeader> SacctHeader::in(std::string_view line) {
  const bool has_index = line.starts_with('\t');  // a data frame's, whose column has no name
  if (!has_index) line = text::trimmed(line);
  const std::size_t first = std::min(line.find_first_of("|;\t,"), line.size());
  const bool is_padded = first == line.size() && line.find(' ') != std::string_view::npos;
  if (first == line.size() && !is_padded) return std::nullopt;
  const char mark = is_padded ? ' ' : line[first];
  SacctHeader header{line.find('|') != std::string_view::npos ? '|' : mark, {}};
  header.is_resaved = header.separator == ',' || (!is_padded && line.find('"') != std::string_view::npos);
  for (std::size_t at = 0; at <= line.size() && header.names.size() <= limits::max_sacct_columns;) {
    const std::size_t end = std::min(line.find(header.separator, at), line.size());
    if (end > at || !is_padded)
      header.names.push_back(text::folded(accounting_value(line.substr(at, end - at))));
    at = end + 1;
  }
  const auto is_its_own = [](const std::string& name) {
    return is_among(name, {"jobid", "jobidraw", "jobname", "submit", "start", "elapsed", "elapsedraw",
                           "timelimit", "alloccpus", "ncpus", "alloctres", "reqmem", "exitcode"});
  };
  const bool is_sacct = std::ranges::count_if(header.names, is_its_own) >= 2 &&
                        std::ranges::count(header.names, "runtime") == 0 &&
                        header.names.size() <= limits::max_sacct_columns;
  return is_sacct ? std::optional{std::move(header)} : std::nullopt;
}

SacctRows::Look SacctRows::look_of(std::string_view name) {
  if (name.empty()) return Look::nothing;
  if (name == "state") return Look::state;
  if (is_among(name, {"jobid", "jobidraw"})) return Look::id;
  if (is_among(name, {"alloctres", "reqtres"})) return Look::tres;
  if (is_among(name,
               {"jobname", "comment", "admincomment", "systemcomment", "extra", "constraints", "workdir",
                "submitline", "wckey", "licenses", "container", "stdin", "stdout", "stderr"}))
    return Look::free_text;
  if (is_among(name, {"submit",    "eligible",     "start",      "end",        "elapsed",  "elapsedraw",
                      "timelimit", "timelimitraw", "cputime",    "cputimeraw", "totalcpu", "alloccpus",
                      "ncpus",     "reqcpus",      "allocnodes", "nnodes",     "reqnodes", "ntasks",
                      "reqmem",    "maxrss",       "exitcode",   "priority",   "uid",      "gid"}))
    return Look::figure;
  return Look::anything;
}

SacctRows::SacctRows(Lines& lines, SacctHeader header, Problems& problems)
    : lines_(lines), header_(std::move(header)), problems_(problems) {
  for (const std::string& name : header_.names) looks_.push_back(look_of(name));
  if (looks_.at(0) == Look::nothing) looks_[0] = Look::figure;  // a data frame's index
}

bool SacctRows::next() {
  while (lines_.next(row_)) {
    where_ = lines_.where();
    if (text::trimmed(row_).find_first_not_of(header_.separator) == std::string_view::npos) continue;
    if (fit(row_) || gather()) {
      if (lines_.stops_short() && looks_.back() == Look::tres && !cells_.back().empty() &&
          cells_.back().find("cpu=") == std::string_view::npos)
        problems_.stop(where_, "the file ends in the middle of this row; it may be truncated");
      looks_.back() == Look::free_text ? take_tail() : take_stray_lines();
      return true;
    }
    const std::optional<SacctHeader> again = SacctHeader::in(row_);
    if (!again) {
      problems_.add(where_, why_malformed(row_));
    } else if (again->names != header_.names) {
      problems_.stop(where_, "this header differs from the first; give sacct the same --format each time");
    }
  }
  return false;
}

bool SacctRows::has_free_text() const { return std::ranges::count(looks_, Look::free_text) > 0; }

bool SacctRows::suits(std::size_t column, std::string_view cell) const {
  if (looks_[column] == Look::free_text) return true;
  if (cell.find('\n') != std::string_view::npos) return false;
  cell = accounting_value(cell);
  if (cell == "nan" || cell == "NA") cell = "";
  switch (looks_[column]) {
    case Look::id: return starts_with_digit(cell);
    case Look::figure:
      return cell.empty() || starts_with_digit(cell) ||
             is_among(cell, {"Unknown", "None", "UNLIMITED", "INVALID", "Partition_Limit", "?", "n", "c"});
    case Look::state: return cell.empty() || cell.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ_") > 0;
    case Look::tres: return cell.empty() || cell.find('=') != std::string_view::npos;
    case Look::nothing: return cell.empty();
    default: return true;
  }
}

// Returns whether `line` looks like the start of a row, judging by the columns before the first free-text
// one. A line with no separator counts only as the last line of a truncated file.
bool SacctRows::starts_row(std::string_view line, bool is_last) const {
  if (count_pieces(line) >= looks_.size()) return true;
  if (count_pieces(line) == 1) return is_last && looks_[0] == Look::id && suits(0, line);
  for (std::size_t column = 0; looks_[column] != Look::free_text; ++column) {
    const std::size_t end = line.find(header_.separator);
    if (end == std::string_view::npos) return column > 1 || suits(column, line);  // it may be truncated
    if (!suits(column, line.substr(0, end))) return false;
    line.remove_prefix(end + 1);
  }
  return true;
}

std::size_t SacctRows::count_pieces(std::string_view text) const {
  return static_cast<std::size_t>(std::ranges::count(text, header_.separator)) + 1;
}

std::string SacctRows::why_malformed(std::string_view line) {
  split(line);
  if (cells_.size() != looks_.size()) {
    return fmt::format("this row has {}, but the header has {}; {}",
                       text::format_count(std::ssize(cells_), "field"), looks_.size(),
                       cells_.size() < looks_.size() ? "the file may be truncated"
                                                     : "run sacct again, with no column of free text");
  }
  std::size_t column = 0;
  while (column + 1 < cells_.size() && suits(column, cells_[column])) ++column;
  return fmt::format("{} {} is not as sacct writes it; run sacct again, without SLURM_TIME_FORMAT",
                     text::printable(header_.names[column]), text::quote(cells_[column]));
}

// Appends lines until the row is complete. If it never is, puts them back and returns false.
bool SacctRows::gather() {
  if (!has_free_text()) return false;
  const std::size_t first_size = row_.size();
  std::size_t pieces = count_pieces(row_);
  std::vector<std::string> taken;
  for (std::string line; row_.size() <= limits::max_row_bytes && taken.size() < limits::max_sacct_surplus &&
                         lines_.next(line);) {
    taken.push_back(line);
    if (looks_[0] != Look::free_text && fit(line) && !cells_[0].empty()) break;  // this line is a new row
    row_.append("\n").append(line);
    const std::size_t added = count_pieces(line) - 1;
    pieces += added;
    if (added > 0 && pieces >= looks_.size() && fit(row_)) return true;
  }
  for (; !taken.empty(); taken.pop_back()) lines_.put_back(std::move(taken.back()));
  row_.resize(first_size);
  return false;
}

// Appends the continuation lines of a last column of free text. Such a row looks complete without them.
void SacctRows::take_tail() {
  const std::size_t size = row_.size();
  for (std::string line; lines_.next(line);) {
    if (row_.size() > limits::max_row_bytes || starts_row(line, lines_.peek(1).empty())) {
      lines_.put_back(std::move(line));
      break;
    }
    row_.append("\n").append(line);
  }
  if (row_.size() == size) return;
  fit(std::string_view{row_}.substr(0, size));
  cells_.back() = {cells_.back().data(), row_.data() + row_.size()};
}

// Appends following lines that start no row. Separators in free text can make a row look complete too soon.
void SacctRows::take_stray_lines() {
  if (!has_free_text() || looks_[0] == Look::free_text) return;
  const auto next_is_stray = [&] {
    std::vector<std::string> ahead = lines_.peek(1);
    if (!ahead.empty() && ahead[0].empty()) ahead = lines_.peek(blank_lines_in_a_name + 1);
    const auto line = std::ranges::find_if_not(ahead, &std::string::empty);
    return line != ahead.end() && !starts_row(*line, false) && !SacctHeader::in(*line);
  };
  while (next_is_stray()) {
    if (gather()) continue;
    fit(row_);
    return;
  }
}

void SacctRows::split(std::string_view text) {
  cells_.clear();
  for (std::size_t at = 0; at <= text.size();) {
    const std::size_t end = std::min(text.find(header_.separator, at), text.size());
    cells_.push_back(text.substr(at, end - at));
    at = end + 1;
  }
}

bool SacctRows::fit(std::string_view text) {
  split(text);
  if (cells_.size() < looks_.size() || cells_.size() > looks_.size() + limits::max_sacct_surplus)
    return false;
  if (cells_.size() > looks_.size()) return share_out_surplus();
  for (std::size_t column = 0; column < cells_.size(); ++column) {
    if (!suits(column, cells_[column])) return false;
  }
  return true;
}

// Merges the surplus pieces into free-text columns, the earliest that works. can[c][s] says whether the
// columns from c on can take the pieces from c + s on.
bool SacctRows::share_out_surplus() {
  const std::size_t columns = looks_.size();
  const std::size_t surplus = cells_.size() - columns;
  std::vector<std::vector<bool>> can(columns + 1, std::vector<bool>(surplus + 2));
  can[columns][surplus] = true;
  for (std::size_t c = columns; c-- > 0;) {
    for (std::size_t s = surplus + 1; s-- > 0;) {
      can[c][s] =
          (can[c + 1][s] && suits(c, cells_[c + s])) || (looks_[c] == Look::free_text && can[c][s + 1]);
    }
  }
  if (!can[0][0]) return false;

  for (std::size_t c = 0, s = 0; c < columns; ++c) {
    const char* const start = cells_[c + s].data();
    while (looks_[c] == Look::free_text && can[c][s + 1]) ++s;
    cells_[c] = {start, cells_[c + s].data() + cells_[c + s].size()};
  }
  cells_.resize(columns);
  return true;
}

}  // namespace fairfeed::workload
