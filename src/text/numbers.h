// Numbers and durations as people write and read them. The parsers throw std::invalid_argument with a phrase
// that follows the quoted text: "is not a number".
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

namespace fairfeed::text {

/// The mark that the text's source would use. Either is read, but "1,500" is refused where the mark is a
/// point, and "1.500" where it is a comma, because each could mean two numbers.
enum class DecimalMark : char { point = '.', comma = ',' };

/// A finite number: "2", "-2.5", "2,5", "1e3", "1,234.5", "1 234,5".
double parse_number(std::string_view text, DecimalMark mark = DecimalMark::point);

std::int64_t parse_whole(std::string_view text, std::int64_t least, std::int64_t most,
                         DecimalMark mark = DecimalMark::point);

/// Seconds ("1.5"), units ("50ms", "1h 30m") or a clock ("02:03:04", "1-02:03:04").
std::chrono::duration<double> parse_duration(std::string_view text, DecimalMark mark = DecimalMark::point);

/// A number, or one with K, M, G, T or P for a power of 1,024: "512M", "1.5 GiB", "2gb".
double parse_size(std::string_view text, DecimalMark mark = DecimalMark::point);

/// A number, a size, or the seconds in a duration or of a date since 1970. "5m" is minutes, and "5M" a size.
double parse_quantity(std::string_view text, DecimalMark mark = DecimalMark::point);

/// "12,345"
std::string format_count(std::int64_t count);

/// "1 job", "12,345 jobs"
std::string format_count(std::int64_t count, std::string_view noun);

/// Two or three figures: "0.4ms", "35ms", "1.2s", "3m05s", "2h10m", "3d04h".
std::string format_duration(std::chrono::microseconds duration);

}  // namespace fairfeed::text
