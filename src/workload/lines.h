// Bytes to lines of UTF-8, whatever the encoding and line ends, in one pass and bounded memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "text/decoder.h"
#include "workload/problems.h"

namespace fairfeed::workload {

/// Fills the start of the buffer and returns the count; zero at the end.
using ReadBytes = std::function<std::size_t(std::span<char>)>;

/// gzip is unpacked. UTF-16 is known by its mark or its zero bytes. Otherwise the first line that is not
/// ASCII decides: UTF-8 if it is valid as that, else Windows-1252. Binary data and overlong lines stop the
/// reading.
class Lines {
 public:
  Lines(std::string file, ReadBytes read, Problems& problems);

  /// The next line, without its end. False at the end of the file.
  bool next(std::string& line);

  /// Makes the line last returned the next one again, and then likewise the one before.
  void put_back(std::string line);

  /// Up to `count` of the lines to come.
  std::vector<std::string> peek(std::size_t count);

  /// All the lines to come, each with an LF. Stops the reading past `most` bytes.
  std::string rest(std::size_t most);

  /// Returns the start of the text, which is 2 KB if it is JSON. Call it before reading any line.
  std::string_view head();

  /// Gives the next piece of the text, for a format whose lines may be of any length. Do not mix it with
  /// `next`.
  bool next_piece(std::string& piece);

  /// The line last returned is the last, and has no line end.
  [[nodiscard]] bool stops_short() const { return unended_ && put_back_.empty(); }

  /// Of the line last returned.
  [[nodiscard]] Location where() const { return {file_, number_}; }

 private:
  void sniff();
  bool read_more();
  bool fill();
  bool split_off(std::string& line);
  void to_utf8(std::string& line);

  std::string file_;
  ReadBytes read_;
  Problems& problems_;
  std::optional<text::Decoder> utf16_;
  std::optional<text::Decoder> windows_1252_;
  bool has_utf8_ = false;  // a line so far was UTF-8 and not ASCII
  std::string raw_;        // read, and not yet in text_
  std::string text_;       // in an encoding where CR and LF are single bytes
  std::size_t at_ = 0;
  bool has_cr_ = false;  // somewhere in text_
  bool ended_ = false;
  bool unended_ = false;
  bool after_cr_ = false;
  std::int64_t number_ = 0;
  std::vector<std::string> put_back_;  // the next one last
};

}  // namespace fairfeed::workload
