#include "os/log_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>

namespace fairfeed::os {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t header_bytes = sizeof(std::int64_t);

fs::path newer_of(fs::path log) { return log += ".end"; }
fs::path older_of(fs::path log) { return log += ".before-end"; }

// One of a log's files, which holds the offsets from `from` up to `to`. It is closed if it holds none.
struct Piece {
  Piece(const fs::path& path, std::int64_t header) : skipped(header) {
    const int fd = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
    if (fd < 0 && (errno == ENOENT || errno == ENOTDIR)) return;
    file = {fd, "cannot read a log"};
    struct stat status {};
    if (::fstat(fd, &status) != 0 || status.st_size <= header ||
        (header > 0 && ::pread(fd, &from, sizeof from, 0) != header_bytes)) {
      file.close();
      return;
    }
    to = from + status.st_size - header;
  }

  Descriptor file;
  std::int64_t skipped;
  std::int64_t from = 0;
  std::int64_t to = 0;
};

// Returns the pieces, oldest first. They are opened newest first, so none is missed while the log grows.
std::array<Piece, 3> pieces_of(const fs::path& log) {
  Piece newer{newer_of(log), header_bytes};
  Piece older{older_of(log), header_bytes};
  return {Piece{log, 0}, std::move(older), std::move(newer)};
}

void append_to(const fs::path& path, std::string_view bytes) {
  write_all(open_file(path, O_WRONLY | O_CREAT | O_APPEND).get(), bytes);
}

}  // namespace

LogExtent LogFile::extent() const {
  const auto [head, older, newer] = pieces_of(path_);
  const Piece& first_of_tail = older.file ? older : newer;
  return {head.to, first_of_tail.file ? first_of_tail.from : head.to,
          std::max({head.to, older.to, newer.to})};
}

LogPart LogFile::read(std::int64_t offset, std::size_t most) const {
  for (const Piece& piece : pieces_of(path_)) {
    if (piece.to <= offset) continue;
    LogPart part{std::max(offset, piece.from)};
    part.bytes.resize(std::min(most, static_cast<std::size_t>(piece.to - part.offset)));
    const ssize_t count = ::pread(piece.file.get(), part.bytes.data(), part.bytes.size(),
                                  part.offset - piece.from + piece.skipped);
    if (count < 0) throw_errno("cannot read " + path_.string());
    part.bytes.resize(static_cast<std::size_t>(count));
    return part;
  }
  return {offset};
}

void LogFile::append(std::int64_t offset, std::string_view bytes, std::int64_t limit) {
  if (offset == 0) fs::create_directories(path_.parent_path());
  if (offset < limit / 2 && Piece{path_, 0}.to == offset) {
    const std::string_view start = bytes.substr(0, static_cast<std::size_t>(limit / 2 - offset));
    append_to(path_, start);
    offset += std::ssize(start);
    bytes.remove_prefix(start.size());
  }
  if (!bytes.empty()) append_to_tail(offset, bytes, limit);
}

// A piece is a little over a quarter of the limit, so that a log within the limit loses nothing.
void LogFile::append_to_tail(std::int64_t offset, std::string_view bytes, std::int64_t limit) {
  const std::int64_t most = limit / 4 + 1;
  if (std::ssize(bytes) > 2 * most) {
    offset += std::ssize(bytes) - 2 * most;
    bytes = bytes.substr(bytes.size() - static_cast<std::size_t>(2 * most));
  }
  const Piece newer{newer_of(path_), header_bytes};
  std::int64_t held = newer.to - newer.from;
  if (newer.to != offset) {
    for (const fs::path& stale : {older_of(path_), newer_of(path_)}) fs::remove(stale);
    held = 0;
  }
  while (!bytes.empty()) {
    if (held >= most) {
      fs::rename(newer_of(path_), older_of(path_));
      held = 0;
    }
    std::string written(held == 0 ? sizeof offset : 0, '\0');
    std::memcpy(written.data(), &offset, written.size());
    const std::string_view part = bytes.substr(0, static_cast<std::size_t>(most - held));
    append_to(newer_of(path_), written += part);
    held += std::ssize(part);
    offset += std::ssize(part);
    bytes.remove_prefix(part.size());
  }
}

bool LogFile::remove() const {
  const bool had_head = ::unlink(path_.c_str()) == 0;
  if (::unlink(newer_of(path_).c_str()) != 0) return had_head;
  ::unlink(older_of(path_).c_str());
  return true;
}

std::string within_room(std::string bytes, const DiskRoom& room) {
  if (room.has_above_its_reserve(bytes.size())) return bytes;
  return room.has_in_half_its_reserve(0) ? "\n[fairfeed: the log stops here, as its disk is nearly full]\n"
                                         : "";
}

}  // namespace fairfeed::os
