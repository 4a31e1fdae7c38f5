#include "os/folder.h"

#include <sys/stat.h>

#include <cerrno>
#include <cstdlib>
#include <string>
#include <system_error>

#include "os/descriptor.h"

namespace fairfeed::os {

Folder Folder::temporary() {
  std::error_code unusable;
  std::filesystem::path base = std::filesystem::temp_directory_path(unusable);
  if (unusable) base = "/tmp";
  std::string name = std::filesystem::absolute(base) / "fairfeed-XXXXXX";
  if (::mkdtemp(name.data()) == nullptr) throw_errno("cannot make a folder in " + base.string());
  return {name, false};
}

Folder Folder::at(const std::filesystem::path& path) {
  const std::filesystem::path named = path.has_filename() ? path : path.parent_path();
  std::error_code reported_by_mkdir;
  std::filesystem::create_directories(named.parent_path(), reported_by_mkdir);
  if (::mkdir(path.c_str(), S_IRWXU) == 0) return {path, false};
  if (errno != EEXIST) throw_errno("cannot make the folder " + path.string());
  if (!std::filesystem::is_directory(path)) {
    throw std::system_error(std::make_error_code(std::errc::not_a_directory), "cannot use " + path.string());
  }
  return {path, true};
}

Folder::~Folder() {
  std::error_code ignored;
  if (!kept_) std::filesystem::remove_all(path_, ignored);
}

}  // namespace fairfeed::os
