#include "report/csv.h"

#include <algorithm>

#include <fmt/format.h>

namespace fairfeed::report {
namespace {

bool is_formula(std::string_view text) {
  if (text.empty() || std::string_view{"=+-@\t\r"}.find(text[0]) == std::string_view::npos) return false;
  return text[0] != '-' || text.find_first_not_of("0123456789", 1) != std::string_view::npos;
}

void append_seconds(std::string& csv, core::Duration time, char end) {
  csv += fmt::format_int{time.count() / core::million}.c_str();
  if (const std::int64_t fraction = time.count() % core::million; fraction != 0) {
    csv.append(".").append(fmt::format_int{core::million + fraction}.c_str() + 1);
    while (csv.back() == '0') csv.pop_back();
  }
  csv += end;
}

}  // namespace

// A spreadsheet may split at a semicolon or a tab instead, so those are quoted too.
void append_text(std::string& csv, std::string_view text) {
  const bool quoted = std::ranges::any_of(
      text, [](char c) { return c == ',' || c == '"' || c == '\n' || c == '\r' || c == ';' || c == '\t'; });
  if (quoted) csv += '"';
  if (is_formula(text)) csv += '\'';
  for (const char c : text) csv.append(c == '"' ? 2 : 1, c);
  csv += quoted ? "\"," : ",";
}

void append_row(std::string& csv, const JobRow& row) {
  for (const std::string_view text : {row.policy, row.id, row.user}) append_text(csv, text);
  append_seconds(csv, row.arrival, ',');
  append_seconds(csv, row.start, ',');
  append_seconds(csv, row.finish, row.machine == 0 ? '\n' : ',');
  if (row.machine != 0) csv.append(std::to_string(row.machine)).push_back('\n');
}

}  // namespace fairfeed::report
