#include "store/logs.h"

#include <fcntl.h>

#include <charconv>

#include "os/capped_file.h"
#include "store/operations.h"

namespace fairfeed::store {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t jobs_in_a_folder = 10'000;

}  // namespace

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

std::int64_t FileLogs::size(LogId log) const { return os::size_or_zero(path_of(log)); }

void FileLogs::append(LogId log, std::int64_t /*at*/, std::string_view bytes) {
  fs::create_directories(path_of(log).parent_path());
  os::write_all(os::open_file(path_of(log), O_WRONLY | O_CREAT | O_APPEND).get(), bytes);
}

std::string FileLogs::read(LogId log, std::int64_t offset, std::size_t most) const {
  return os::read_part(path_of(log), offset, most);
}

void FileLogs::remove(JobId job, int attempts) {
  std::error_code absent_or_not_empty;
  bool any = false;
  for (int attempt = 1; attempt <= attempts; ++attempt)
    any = fs::remove(path_of({job, attempt}), absent_or_not_empty) || any;
  if (any) fs::remove(path_of({job, 0}).parent_path(), absent_or_not_empty);
}

std::int64_t TableLogs::size(LogId log) const {
  return transaction_.read("SELECT max(up_to) FROM log WHERE job = $1 AND attempt = $2")
      .with(log.job, log.attempt)
      .number()
      .value_or(0);
}

void TableLogs::append(LogId log, std::int64_t at, std::string_view bytes) {
  transaction_.write("INSERT INTO log VALUES ($1, $2, $3, $4)")
      .post(log.job, log.attempt, at + std::ssize(bytes), Blob{bytes});
}

// Reads the rows that end within `most` bytes of `offset`, or else part of the one row that ends later.
std::string TableLogs::read(LogId log, std::int64_t offset, std::size_t most) const {
  std::string bytes;
  const auto take = [&](const Statement& row) {
    const std::string_view part = row.text(1);
    bytes += part.substr(
        part.size() - std::min(part.size(), static_cast<std::size_t>(row.integer(0) - offset)), most);
  };
  Statement& query = transaction_.read(
      "SELECT up_to, bytes FROM log WHERE job = $1 AND attempt = $2 AND up_to > $3 AND up_to <= $4 ORDER BY "
      "up_to LIMIT $5");
  query.with(log.job, log.attempt, offset, offset + static_cast<std::int64_t>(most), 10'000).each(take);
  if (bytes.empty()) query.with(log.job, log.attempt, offset, INT64_MAX, 1).each(take);
  return bytes;
}

void TableLogs::remove(JobId job, int /*attempts*/) { transaction_.write(op::delete_logs).post(job); }

}  // namespace fairfeed::store
