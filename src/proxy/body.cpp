#include "proxy/body.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "core/limits.h"

namespace fairfeed::proxy {

Body::~Body() {
  space_.in_memory -= memory_.size();
  space_.in_all -= size_;
  if (size_ > 0 && (space_.by_user[user_] -= size_) == 0) space_.by_user.erase(user_);
}

void Body::append(std::string_view bytes) {
  if (!file_ && (size_ + bytes.size() > limits::proxy_body_in_memory ||
                 space_.in_memory + bytes.size() > limits::proxy_bodies_in_memory)) {
    std::string name = std::filesystem::temp_directory_path() / "fairfeed-body-XXXXXX";
    os::Descriptor file{::mkostemp(name.data(), O_CLOEXEC), "cannot make a temporary file"};
    ::unlink(name.c_str());
    os::write_all(file.get(), memory_);
    file_ = std::move(file);
    space_.in_memory -= memory_.size();
    std::string{}.swap(memory_);
  }
  if (file_) {
    os::write_all(file_.get(), bytes);
  } else {
    memory_ += bytes;
    space_.in_memory += bytes.size();
  }
  size_ += bytes.size();
  space_.in_all += bytes.size();
  space_.by_user[user_] += bytes.size();
}

std::ptrdiff_t Body::read(std::size_t offset, std::span<char> buffer) const {
  return ::pread(file_.get(), buffer.data(), buffer.size(), static_cast<off_t>(offset));
}

}  // namespace fairfeed::proxy
