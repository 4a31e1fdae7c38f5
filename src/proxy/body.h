// A request's body. It is read in full before the request is queued, so a slow upload holds no slot.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>

#include "os/descriptor.h"

namespace fairfeed::proxy {

/// How many bytes all the bodies take.
struct BodySpace {
  std::size_t in_memory = 0;
  std::size_t in_all = 0;
  std::unordered_map<std::string, std::size_t> by_user;
};

/// A small body is kept in memory while there is room, and any other in a temporary file that has no name.
class Body {
 public:
  /// `space` must outlive it.
  Body(BodySpace& space, std::string user) : space_(space), user_(std::move(user)) {}
  Body(const Body&) = delete;
  Body& operator=(const Body&) = delete;
  ~Body();

  /// Throws std::system_error if the file cannot be made or written.
  void append(std::string_view bytes);

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] bool is_in_memory() const { return !file_; }
  [[nodiscard]] const std::string& memory() const { return memory_; }

  /// Reads from a body that is not in memory. Returns the number of bytes, or -1 on an error.
  [[nodiscard]] std::ptrdiff_t read(std::size_t offset, std::span<char> buffer) const;

 private:
  BodySpace& space_;
  std::string user_;
  std::string memory_;
  os::Descriptor file_;
  std::size_t size_ = 0;
};

}  // namespace fairfeed::proxy
