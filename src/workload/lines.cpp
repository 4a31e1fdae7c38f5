#include "workload/lines.h"

#include <algorithm>
#include <array>
#include <cassert>
#include <utility>

#include <fmt/core.h>

#include "core/limits.h"
#include "text/numbers.h"
#include "text/utf8.h"
#include "workload/gunzip.h"

namespace fairfeed::workload {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t chunk_bytes = std::size_t{64} * 1024;
constexpr std::size_t sniffed_bytes = 16;
constexpr std::size_t head_bytes = 2'048;
constexpr std::string_view mixed_encodings =
    "this line is not in the encoding of the lines above; save the whole file as UTF-8";

struct Signature {
  std::string_view bytes;
  std::string_view cause;
};
constexpr std::array<Signature, 7> foreign{{
    {"PK\x03\x04", "this is a binary file, a workbook or a zip archive; save the sheet as CSV"},
    {"\xD0\xCF\x11\xE0", "this is a binary file, an Excel workbook; save the sheet as CSV"},
    {"\x28\xB5\x2F\xFD", "this is a binary file, compressed by zstd; unpack it, or use gzip"},
    {"\xFD\x37zXZ", "this is a binary file, compressed by xz; unpack it, or use gzip"},
    {"PAR1\x15", "this is a binary file, in Parquet; export it as CSV"},
    {"\xFF\xFE\0\0"sv, "this file is UTF-32; save it as UTF-8"},
    {"\0\0\xFE\xFF"sv, "this file is UTF-32; save it as UTF-8"},
}};

// True if `start` looks like UTF-16 of Latin text whose high bytes are at `parity`.
bool has_zeros_at(std::string_view start, std::size_t parity) {
  std::size_t zeros = 0;
  for (std::size_t i = 0; i < start.size(); ++i) {
    if (start[i] != '\0') continue;
    if (i % 2 != parity) return false;
    ++zeros;
  }
  return zeros * 3 > start.size();
}

std::size_t find_line_end(std::string_view text) {
  const auto* end = std::ranges::find_if(text, [](char c) { return c == '\n' || c == '\r'; });
  return static_cast<std::size_t>(end - text.begin());
}

}  // namespace

Lines::Lines(std::string file, ReadBytes read, Problems& problems)
    : file_(std::move(file)), read_(std::move(read)), problems_(problems) {
  sniff();
}

bool Lines::next(std::string& line) {
  if (!put_back_.empty()) {
    line = std::move(put_back_.back());
    put_back_.pop_back();
    ++number_;
    return true;
  }
  if (!split_off(line)) return false;
  ++number_;
  if (line.find('\0') != std::string::npos) {
    problems_.stop(where(), "this is a binary file (it holds a NUL byte); give a text file");
  }
  if (line.size() <= limits::max_row_bytes && !text::is_ascii(line)) to_utf8(line);
  if (line.size() > limits::max_row_bytes) {
    problems_.stop(
        where(), fmt::format("the line is longer than the limit of {} bytes; put a long command in a script",
                             text::format_count(limits::max_row_bytes)));
  }
  return true;
}

void Lines::put_back(std::string line) {
  put_back_.push_back(std::move(line));
  --number_;
}

std::vector<std::string> Lines::peek(std::size_t count) {
  std::vector<std::string> ahead;
  for (std::string line; ahead.size() < count && next(line);) ahead.push_back(line);
  for (std::size_t i = ahead.size(); i-- > 0;) put_back(ahead[i]);
  return ahead;
}

std::string Lines::rest(std::size_t most) {
  std::string whole;
  for (std::string line; next(line);) {
    if (whole.append(line).append("\n").size() <= most) continue;
    problems_.stop(where(), fmt::format("the file is over the limit of {} bytes for TOML",
                                        text::format_count(static_cast<std::int64_t>(most))));
  }
  return whole;
}

std::string_view Lines::head() {
  assert(number_ == 0 && at_ == 0);
  std::string start = std::exchange(text_, {});
  // Any other text stops at its first piece, so that an error further on is reported with its own line.
  const auto may_be_json = [&] {
    return text::trimmed(start).empty() || text::trimmed(start).starts_with('{');
  };
  while (start.size() < head_bytes && may_be_json() && fill()) start += text_;
  text_ = std::move(start);
  has_cr_ = text_.find('\r') != std::string::npos;
  return std::string_view{text_}.substr(0, head_bytes);
}

bool Lines::next_piece(std::string& piece) {
  assert(number_ == 0 && at_ == 0);
  if (text_.empty() && !fill()) return false;
  piece = std::exchange(text_, {});
  return true;
}

void Lines::sniff() {
  while (raw_.size() < sniffed_bytes && read_more()) continue;
  if (raw_.starts_with(gzip_signature)) {
    read_ = gunzip(std::exchange(raw_, {}), ended_ ? [](std::span<char>) { return std::size_t{0}; } : read_);
    ended_ = false;
    while (raw_.size() < sniffed_bytes && read_more()) continue;
  }
  const std::string_view start = std::string_view{raw_}.substr(0, sniffed_bytes);
  for (const Signature& signature : foreign) {
    if (start.starts_with(signature.bytes)) problems_.stop({file_, 1}, signature.cause);
  }
  if (start.starts_with("\xFF\xFE") || has_zeros_at(start, 1)) utf16_.emplace("UTF-16LE");
  if (start.starts_with("\xFE\xFF") || has_zeros_at(start, 0)) utf16_.emplace("UTF-16BE");
}

bool Lines::read_more() {
  if (ended_) return false;
  const std::size_t before = raw_.size();
  raw_.resize(before + chunk_bytes);
  try {
    raw_.resize(before + read_(std::span{raw_}.subspan(before)));
  } catch (const DamagedGzip& error) {
    problems_.stop({file_, number_ + 1}, error.what());
  }
  ended_ = raw_.size() == before;
  return !ended_;
}

bool Lines::fill() {
  text_.clear();
  at_ = 0;
  do {
    if (!utf16_) {
      text_.swap(raw_);
    } else if (!utf16_->decode(raw_, text_) && text_.empty()) {
      problems_.stop({file_, number_ + 1}, mixed_encodings);
    }
  } while (text_.empty() && read_more());
  if (text_.empty() && !raw_.empty()) {
    problems_.stop({file_, number_ + 1}, "the file ends in the middle of a UTF-16 character; save it again");
  }
  has_cr_ = text_.find('\r') != std::string::npos;
  return !text_.empty();
}

// Gives up on a line once it is past the limit, so that an endless one is refused at once.
bool Lines::split_off(std::string& line) {
  line.clear();
  while (line.size() <= limits::max_row_bytes && (at_ < text_.size() || fill())) {
    if (std::exchange(after_cr_, false) && text_[at_] == '\n') ++at_;
    const std::string_view rest = std::string_view{text_}.substr(at_);
    const std::string_view part = rest.substr(0, has_cr_ ? find_line_end(rest) : rest.find('\n'));
    line += part;
    at_ += part.size();
    if (part.size() < rest.size()) {
      after_cr_ = text_[at_++] == '\r';
      return true;
    }
  }
  unended_ = unended_ || !line.empty();
  return !line.empty();
}

void Lines::to_utf8(std::string& line) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (line.starts_with(byte_order_mark)) {
    line.erase(0, byte_order_mark.size());
    has_utf8_ = !windows_1252_;
  }
  if (!windows_1252_) {
    if (text::is_utf8(line)) {
      has_utf8_ = true;
      return;
    }
    if (has_utf8_) problems_.stop(where(), mixed_encodings);
    windows_1252_.emplace("WINDOWS-1252");
  }
  if (std::string bytes = std::exchange(line, {}); !windows_1252_->decode(bytes, line))
    problems_.stop(where(), "this is a binary file, or in an unknown encoding; save it as UTF-8");
}

}  // namespace fairfeed::workload
