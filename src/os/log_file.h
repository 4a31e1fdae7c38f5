// A job's log on disk. Past its limit it keeps its start and its end, and drops the middle.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "os/descriptor.h"
#include "os/disk.h"

namespace fairfeed::os {

/// What is kept of a log. Offsets count all that the job printed, including what has been dropped.
struct LogExtent {
  [[nodiscard]] std::int64_t dropped() const { return tail_from - head; }

  std::int64_t head = 0;       ///< The bytes before this offset are kept.
  std::int64_t tail_from = 0;  ///< So are those from this offset on.
  std::int64_t size = 0;
};

struct LogPart {
  std::int64_t offset = 0;
  std::string bytes;
};

/// The first half of the limit is in the file at the log's path. Later bytes go to a second file, which takes
/// the place of a third whenever it has a quarter of the limit. Those two start with their offsets, and no
/// file is ever rewritten, so a reader needs no lock. The calls throw std::system_error.
class LogFile {
 public:
  explicit LogFile(std::filesystem::path path) : path_(std::move(path)) {}

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] LogExtent extent() const;

  /// Returns up to `most` of the first bytes that are kept from `offset` on. They are empty only at the end.
  [[nodiscard]] LogPart read(std::int64_t offset, std::size_t most) const;

  /// Appends the bytes. If `offset` is past the log's size, those in between count as dropped.
  void append(std::int64_t offset, std::string_view bytes, std::int64_t limit);

  /// Removes the files, and returns whether there were any.
  bool remove() const;  // NOLINT(modernize-use-nodiscard): most callers have no use for the result

 private:
  void append_to_tail(std::int64_t offset, std::string_view bytes, std::int64_t limit);

  std::filesystem::path path_;
};

/// Returns `bytes` if the disk has room. Otherwise it returns a one-line notice, or nothing if very full.
std::string within_room(std::string bytes, const DiskRoom& room);

}  // namespace fairfeed::os
