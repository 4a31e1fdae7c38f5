// Splits the output of `sacct -P` or `-p` into rows. Names may hold separators and newlines, all unquoted.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "workload/accounting.h"

namespace fairfeed::workload {

struct SacctHeader {
  /// Parses `line` as a header. Returns nullopt unless it has at least two column names typical of sacct.
  static std::optional<SacctHeader> in(std::string_view line);

  char separator = '|';            ///< a space means sacct's padded output, which truncates long values
  std::vector<std::string> names;  ///< after text::folded; with -p the last one is empty
  bool is_resaved = false;         ///< it has commas or quotes, as sacct's own has not
};

/// Extra separators in a row are taken as part of its free-text columns, so that all other columns look
/// valid.
class SacctRows final : public AccountingRows {
 public:
  /// `lines` must be positioned just after the header.
  SacctRows(Lines& lines, SacctHeader header, Problems& problems);

  [[nodiscard]] const std::vector<std::string>& names() const override { return header_.names; }
  bool next() override;
  [[nodiscard]] Location where() const override { return where_; }
  [[nodiscard]] const std::vector<std::string_view>& cells() const override { return cells_; }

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
