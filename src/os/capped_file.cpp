#include "os/capped_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

namespace fairfeed::os {

std::int64_t size_or_zero(const std::filesystem::path& path) {
  std::error_code absent;
  const std::uintmax_t size = std::filesystem::file_size(path, absent);
  return absent ? 0 : static_cast<std::int64_t>(size);
}

std::string within_limit(std::string_view bytes, std::int64_t size, std::int64_t limit) {
  if (size > limit) return {};
  std::string kept{bytes.substr(0, static_cast<std::size_t>(limit - size))};
  if (kept.size() < bytes.size())
    kept += "\n[fairfeed: the log stops here, at its limit of " + std::to_string(limit) + " bytes]\n";
  return kept;
}

std::string within_room(std::string bytes, const DiskRoom& room) {
  if (room.has_above_its_reserve(bytes.size())) return bytes;
  return room.has_in_half_its_reserve(0) ? "\n[fairfeed: the log stops here, as its disk is nearly full]\n"
                                         : "";
}

CappedFile::CappedFile(std::filesystem::path path, std::int64_t limit)
    : path_(std::move(path)), limit_(limit), size_(size_or_zero(path_)) {}

void CappedFile::append(std::string_view bytes) {
  std::string kept = within_limit(bytes, size_, limit_);
  if (kept.empty() || is_out_of_room_) return;
  if (!file_) std::filesystem::create_directories(path_.parent_path());
  const DiskRoom room{path_.parent_path()};
  is_out_of_room_ = !room.has_above_its_reserve(kept.size());
  kept = within_room(std::move(kept), room);
  if (kept.empty()) return;
  if (!file_) file_ = open_file(path_, O_WRONLY | O_CREAT | O_APPEND);
  write_all(file_.get(), kept);
  size_ += std::ssize(kept);
}

std::string read_part(const std::filesystem::path& path, std::int64_t offset, std::size_t most) {
  const std::int64_t left = size_or_zero(path) - offset;
  if (left <= 0) return {};
  std::string bytes(std::min(most, static_cast<std::size_t>(left)), '\0');
  const ssize_t count = ::pread(open_file(path, O_RDONLY).get(), bytes.data(), bytes.size(), offset);
  if (count < 0) throw_errno("cannot read " + path.string());
  bytes.resize(static_cast<std::size_t>(count));
  return bytes;
}

}  // namespace fairfeed::os
