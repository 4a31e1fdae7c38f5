// Parses and formats numbers and durations as people write them. The parsers throw std::invalid_argument with
// a phrase, such as "is not a number", that the caller puts after the quoted text.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

namespace fairfeed::text {

/// The decimal mark that the text is expected to use. Either mark is accepted, but "1,500" is refused where a
/// point is expected, and "1.500" where a comma is, because each could mean two numbers.
enum class DecimalMark : char { point = '.', comma = ',' };

/// Parses a finite number, such as "2", "-2.5", "2,5", "1e3", "1,234.5" or "1 234,5".
double parse_number(std::string_view text, DecimalMark mark = DecimalMark::point);

std::int64_t parse_whole(std::string_view text, std::int64_t least, std::int64_t most,
                         DecimalMark mark = DecimalMark::point);

/// Parses seconds ("1.5"), units ("50ms", "1h 30m") or clock notation ("02:03:04", "1-02:03:04").
std::chrono::duration<double> parse_duration(std::string_view text, DecimalMark mark = DecimalMark::point);

/// Parses a number with an optional K, M, G, T or P for a power of 1,024, such as "512M", "1.5 GiB" or "2gb".
double parse_size(std::string_view text, DecimalMark mark = DecimalMark::point);

/// Parses a number, a size, a duration (to seconds) or a date (to Unix time). "5m" is minutes, "5M" a size.
double parse_quantity(std::string_view text, DecimalMark mark = DecimalMark::point);

/// Formats a count with thousands separators, as in "12,345".
std::string format_count(std::int64_t count);

/// Formats a count and its noun, as in "1 job" or "12,345 jobs".
std::string format_count(std::int64_t count, std::string_view noun);

/// Formats a number of bytes briefly, as in "512", "1.5K" or "64G".
std::string format_size(double bytes);

/// Formats a duration briefly, as in "0.4ms", "35ms", "1.2s", "3m05s", "2h10m" or "3d04h".
std::string format_duration(std::chrono::microseconds duration);

}  // namespace fairfeed::text
