// The rows of `sacct -P` or `-p`. It quotes nothing, though a job's name may hold a separator or a newline.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "workload/lines.h"

namespace fairfeed::workload {

struct SacctHeader {
  /// Nothing unless it has several of sacct's own names.
  static std::optional<SacctHeader> in(std::string_view line);

  char separator = '|';            ///< a space in sacct's output for people, which cuts long values
  std::vector<std::string> names;  ///< text::folded; under -p the last is empty
};

/// Surplus separators go to the columns of free text, in a way that leaves every other column looking right.
class SacctRows {
 public:
  /// `lines` is just past the header.
  SacctRows(Lines& lines, SacctHeader header, Problems& problems);

  /// False at the end. Malformed rows go to the Problems and are passed over.
  bool next();

  [[nodiscard]] Location where() const { return where_; }

  /// One for each column, until the next call.
  [[nodiscard]] const std::vector<std::string_view>& cells() const { return cells_; }

 private:
  enum class Look : std::uint8_t { anything, free_text, id, figure, state, tres, nothing };
  static Look look_of(std::string_view name);

  [[nodiscard]] bool has_free_text() const;
  [[nodiscard]] bool suits(std::size_t column, std::string_view cell) const;
  [[nodiscard]] bool starts_row(std::string_view line, bool is_last) const;
  [[nodiscard]] std::size_t count_pieces(std::string_view text) const;
  [[nodiscard]] std::string why_malformed(std::string_view line);
  bool gather();
  void take_tail();
  void take_stray_lines();
  void split(std::string_view text);
  bool fit(std::string_view text);
  bool share_out_surplus();

  Lines& lines_;
  SacctHeader header_;
  Problems& problems_;
  std::vector<Look> looks_;
  Location where_;
  std::string row_;
  std::vector<std::string_view> cells_;
};

}  // namespace fairfeed::workload
