#include "store/logs.h"

#include <charconv>

#include "core/limits.h"
#include "store/operations.h"
#include "text/numbers.h"

namespace fairfeed::store {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t jobs_in_a_folder = 10'000;

}  // namespace

std::string notice_of_dropped(std::int64_t bytes) {
  return "\n[fairfeed: " + text::format_count(bytes, "byte") +
         " left out here, as the log is over its limit; --output FILE has no limit]\n";
}

std::int64_t Logs::start_of_last(LogId log, std::int64_t lines) const {
  constexpr std::int64_t step = 65'536;
  const os::LogExtent kept = extent(log);
  const std::int64_t first = kept.dropped() > 0 ? kept.tail_from : 0;
  if (lines == 0) return kept.size;
  for (std::int64_t end = kept.size - 1; end > first; end -= step) {  // the last byte starts no line
    const std::int64_t from = std::max(end - step, first);
    std::string bytes;
    while (from + std::ssize(bytes) < end) {
      const os::LogPart part =
          read(log, from + std::ssize(bytes), static_cast<std::size_t>(end - from) - bytes.size());
      if (part.bytes.empty() || part.offset != from + std::ssize(bytes)) return end;  // it was just dropped
      bytes += part.bytes;
    }
    for (std::size_t at = bytes.size(); at-- > 0;) {
      if (bytes[at] == '\n' && --lines == 0) return from + static_cast<std::int64_t>(at) + 1;
    }
  }
  return first;
}

std::string Logs::read_abridged(LogId log, std::int64_t offset, std::size_t most) const {
  const os::LogExtent kept = extent(log);
  const std::string notice = kept.dropped() > 0 ? notice_of_dropped(kept.dropped()) : "";
  std::string text;
  for (std::string more; text.size() < most; text += more, offset += std::ssize(more)) {
    const std::int64_t past_head = offset - kept.head;
    if (past_head >= 0 && past_head < std::ssize(notice)) {
      more = notice.substr(static_cast<std::size_t>(past_head));
    } else {
      const std::int64_t skipped = past_head < 0 ? 0 : kept.dropped() - std::ssize(notice);
      more = read(log, offset + skipped, most - text.size()).bytes;
    }
    if (more.empty()) break;
  }
  return text;
}

fs::path FileLogs::path_of(LogId log) const {
  const auto id = static_cast<std::int64_t>(log.job);
  return folder_ / std::to_string(id / jobs_in_a_folder) /
         (std::to_string(id) + "." + std::to_string(log.attempt));
}

// A server may be deleting logs meanwhile, so a folder that has vanished is no error.
void FileLogs::for_each(const std::function<void(LogId)>& visit, JobId after) const {
  const auto entries_of = [](const fs::path& folder) {
    std::error_code error;
    fs::directory_iterator entries{folder, error};
    if (error && error != std::errc::no_such_file_or_directory && error != std::errc::not_a_directory)
      throw std::system_error(error, "cannot read " + folder.string());
    return entries;
  };
  for (const fs::directory_entry& folder : entries_of(folder_)) {
    const std::string number = folder.path().filename();
    std::int64_t index = 0;
    std::from_chars(number.data(), number.data() + number.size(), index);
    if (index < static_cast<std::int64_t>(after) / jobs_in_a_folder) continue;
    for (const fs::directory_entry& file : entries_of(folder)) {
      const std::string name = file.path().filename();
      std::int64_t job = 0;
      int attempt = 0;
      std::from_chars(name.data(), name.data() + name.size(), job);
      std::from_chars(name.data() + name.find('.') + 1, name.data() + name.size(), attempt);
      if (JobId{job} > after && path_of({JobId{job}, attempt}) == file.path()) visit({JobId{job}, attempt});
    }
  }
}

os::LogExtent FileLogs::extent(LogId log) const { return os::LogFile{path_of(log)}.extent(); }

os::LogPart FileLogs::read(LogId log, std::int64_t offset, std::size_t most) const {
  return os::LogFile{path_of(log)}.read(offset, most);
}

void FileLogs::append(LogId log, std::int64_t offset, std::string_view bytes, std::int64_t limit) {
  os::LogFile{path_of(log)}.append(offset, bytes, limit);
}

void FileLogs::remove(JobId job, int attempts) {
  std::error_code not_empty;
  bool any = false;
  for (int attempt = 1; attempt <= attempts; ++attempt)
    any = os::LogFile{path_of({job, attempt})}.remove() || any;
  if (any) fs::remove(path_of({job, 0}).parent_path(), not_empty);
}

os::LogExtent TableLogs::extent(LogId log) const {
  os::LogExtent kept;
  transaction_
      .read(R"sql(
    SELECT (SELECT max(up_to) FROM log WHERE job = $1 AND attempt = $2),
           (SELECT up_to - length(bytes) FROM log WHERE job = $1 AND attempt = $3 ORDER BY up_to LIMIT 1),
           (SELECT max(up_to) FROM log WHERE job = $1 AND attempt = $3))sql")
      .with(log.job, log.attempt, -log.attempt)
      .first([&](const Statement& row) {
        kept.head = kept.tail_from = kept.size = row.is_null(0) ? 0 : row.integer(0);
        if (!row.is_null(1)) kept = {kept.head, row.integer(1), row.integer(2)};
      });
  return kept;
}

// Reads the rows that end within `most` bytes of the start, or else part of the one row that ends later.
os::LogPart TableLogs::read(LogId log, std::int64_t offset, std::size_t most) const {
  const os::LogExtent kept = extent(log);
  const bool is_in_head = offset < kept.head;
  os::LogPart part{is_in_head ? offset : std::max(offset, kept.tail_from)};
  if (part.offset >= kept.size) return part;
  const auto take = [&](const Statement& row) {
    const std::string_view bytes = row.text(1);
    const auto wanted = static_cast<std::size_t>(row.integer(0) - part.offset);
    part.bytes += bytes.substr(bytes.size() - std::min(bytes.size(), wanted), most);
  };
  Statement& query = transaction_.read(R"sql(
    SELECT up_to, bytes FROM log WHERE job = $1 AND attempt = $2 AND up_to > $3 AND up_to <= $4 ORDER BY up_to LIMIT $5)sql");
  const int attempt = is_in_head ? log.attempt : -log.attempt;
  query.with(log.job, attempt, part.offset, part.offset + static_cast<std::int64_t>(most), 10'000).each(take);
  if (part.bytes.empty()) query.with(log.job, attempt, part.offset, INT64_MAX, 1).each(take);
  return part;
}

void TableLogs::append(LogId log, std::int64_t offset, std::string_view bytes, std::int64_t limit) {
  const os::LogExtent kept = extent(log);
  const auto insert = [&](int attempt, std::string_view part) {
    offset += std::ssize(part);
    transaction_.write("INSERT INTO log VALUES ($1, $2, $3, $4)").post(log.job, attempt, offset, Blob{part});
    bytes.remove_prefix(part.size());
  };
  if (offset == kept.head && offset < limit / 2)
    insert(log.attempt, bytes.substr(0, static_cast<std::size_t>(limit / 2 - offset)));
  if (bytes.empty()) return;

  const std::int64_t most = limit / 2 + 1;
  const std::int64_t surplus = std::max<std::int64_t>(std::ssize(bytes) - most, 0);
  offset += surplus;
  bytes.remove_prefix(static_cast<std::size_t>(surplus));
  const std::int64_t dropped_to = offset > kept.size ? offset : offset + std::ssize(bytes) - most;
  transaction_.write("DELETE FROM log WHERE job = $1 AND attempt = $2 AND up_to <= $3")
      .post(log.job, -log.attempt, dropped_to);
  insert(-log.attempt, bytes);
}

void TableLogs::remove(JobId job, int /*attempts*/) { transaction_.write(op::delete_logs).post(job); }

}  // namespace fairfeed::store
