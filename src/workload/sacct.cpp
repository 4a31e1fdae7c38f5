// Finds the output of Slurm's `sacct -P`, as it wrote it or as a spreadsheet or a data frame saved it again.
#include <algorithm>

#include <fmt/core.h>

#include "text/utf8.h"
#include "workload/records.h"
#include "workload/sacct_rows.h"

namespace fairfeed::workload {
namespace {

// Such a file follows the rules of CSV, and sacct's own output does not.
class ResavedRows final : public AccountingRows {
 public:
  ResavedRows(Lines& lines, const SacctHeader& header, Problems& problems)
      : lines_(lines), problems_(problems), names_(header.names) {
    while (names_.back().empty()) names_.pop_back();
    table_ = read_table(lines, {.required = names_}, problems);
  }

  [[nodiscard]] const std::vector<std::string>& names() const override { return names_; }
  [[nodiscard]] Location where() const override { return record_.where; }
  [[nodiscard]] const std::vector<std::string_view>& cells() const override { return cells_; }

  bool next() override {
    if (!table_->next(record_)) return false;
    if (record_.missing > 0 && lines_.stops_short())
      problems_.stop(record_.where, "the file ends in the middle of this row; it may be truncated");
    cells_.clear();
    for (const Field& field : record_.fields) cells_.emplace_back(field.value);
    return true;
  }

 private:
  Lines& lines_;
  Problems& problems_;
  std::vector<std::string> names_;
  std::unique_ptr<Records> table_;
  Record record_;
  std::vector<std::string_view> cells_;
};

// Other tables have columns like sacct's too, so one in CSV must have all that the reader needs.
bool is_surely_sacct(const SacctHeader& header, const TraceFile& file) {
  const auto has_any = [&](std::initializer_list<std::string_view> names) {
    return std::ranges::find_first_of(header.names, names) != header.names.end();
  };
  return has_any({"jobid", "jobidraw", "alloctres", "alloccpus", "ncpus", "elapsedraw"}) &&
         has_any({"submit", "eligible"}) && has_any({"user", "uid", "account"}) &&
         (has_any({"elapsed", "elapsedraw"}) || (has_any({"start"}) && has_any({"end"}))) &&
         std::ranges::all_of(file.columns, [](const auto& column) { return column.second.unit.empty(); });
}

}  // namespace

bool looks_like_sacct(const std::vector<std::string>& lines, const TraceFile& file) {
  const auto runtime = file.columns.find("runtime");
  if (runtime != file.columns.end() &&
      (!runtime->second.theirs.starts_with("elapsed") || !runtime->second.unit.empty()))
    return false;
  for (const std::string& line : lines) {
    if (const std::optional<SacctHeader> header = SacctHeader::in(line))
      return !header->is_resaved || is_surely_sacct(*header, file);
    if (text::folded(line).find("runtime") != std::string::npos) return false;
  }
  return false;
}

void read_sacct(Lines& lines, const TraceFile& file, TraceBuilder& builder, Problems& problems) {
  std::optional<SacctHeader> header;
  std::string line;
  while (!header && lines.next(line)) header = SacctHeader::in(line);
  if (!header || header->separator == ' ') {
    problems.stop(lines.where(),
                  fmt::format("this output of sacct is padded, and its values are cut; make it with -P: {}",
                              sacct_command));
  }
  if (header->is_resaved) {
    lines.put_back(std::move(line));
    ResavedRows rows{lines, *header, problems};
    return read_accounting(rows, lines, file, builder, problems);
  }
  SacctRows rows{lines, *header, problems};
  read_accounting(rows, lines, file, builder, problems);
}

}  // namespace fairfeed::workload
