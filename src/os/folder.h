// A folder that is removed again unless it turns out to be worth keeping.
#pragma once

#include <filesystem>
#include <utility>

namespace fairfeed::os {

class Folder {
 public:
  /// A new, private folder under $TMPDIR or /tmp.
  static Folder temporary();

  /// The folder at `path`, made private if it has to be made. One that was there already is always kept.
  static Folder at(const std::filesystem::path& path);

  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] bool is_kept() const { return kept_; }
  void keep() { kept_ = true; }

 private:
  Folder(std::filesystem::path path, bool kept) : path_(std::move(path)), kept_(kept) {}

  std::filesystem::path path_;
  bool kept_;
};

}  // namespace fairfeed::os
