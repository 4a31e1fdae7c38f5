// Times, sizes and lists, as Slurm's users write them and as Slurm prints them. The parsers throw a Failure.
#pragma once

#include <optional>
#include <span>

#include "slurm/call.h"

namespace fairfeed::slurm {

/// Returns the parts that are not empty. A separator between square brackets does not count.
Words split(std::string_view list, char separator);
bool is_named(std::string_view written, std::string_view name);  ///< It ignores case.

/// Returns nothing unless the text is all digits, and fits.
std::optional<std::int64_t> whole_in(std::string_view text);

/// Parses M, M:S, H:M:S, D-H, D-H:M or D-H:M:S, and rounds up. Zero means no limit.
std::int64_t minutes_in(std::string_view flag, const std::string& value);
/// Parses a number of megabytes, or one with K, M, G or T.
std::int64_t megabytes_in(std::string_view flag, const std::string& value);

/// Parses a date, a time of day, or now+N with a unit, to seconds since 1970. A time of day is today's, or
/// with `is_next` tomorrow's if today's has passed.
double time_in(std::string_view flag, const std::string& value, bool is_next);
double seconds_now();

/// Formats a time by this machine's clock. A null is shown as `unknown`.
std::string date_of(const Json& seconds, std::string_view unknown);
/// Formats a duration as 01:02:03 or 1-01:02:03, or if `is_short` with no leading zeros, as in 2:03.
std::string clock_of(double seconds, bool is_short = false);
/// Formats bytes as whole megabytes, or as gigabytes or terabytes if those are whole.
std::string memory_of(double bytes);
/// Formats ascending numbers, as in 0-3,7.
std::string ranges_of(std::span<const std::int64_t> numbers);

inline constexpr double megabyte = 1024 * 1024;

}  // namespace fairfeed::slurm
