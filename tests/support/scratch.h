// A folder for one test's files.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "os/folder.h"

namespace fairfeed::test {

/// Empty if there is no such file.
std::string contents_of(const std::filesystem::path& file);

std::vector<std::string> lines_of(std::string_view text);

class Scratch {
 public:
  [[nodiscard]] const std::filesystem::path& path() const { return folder_.path(); }
  [[nodiscard]] bool has(const std::string& name) const { return std::filesystem::exists(path() / name); }
  [[nodiscard]] std::string read(const std::string& name) const { return contents_of(path() / name); }
  void write(const std::string& name, std::string_view bytes) const;

 private:
  os::Folder folder_ = os::Folder::temporary();
};

}  // namespace fairfeed::test
