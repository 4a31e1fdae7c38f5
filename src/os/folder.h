// A folder that is deleted when its owner is destroyed, unless `keep` was called.
#pragma once

#include <filesystem>
#include <utility>

namespace fairfeed::os {

class Folder {
 public:
  /// Creates a private folder under $TMPDIR or /tmp.
  static Folder temporary();

  /// Creates a private folder at `path` if there is none. A folder that already existed is always kept.
  static Folder at(const std::filesystem::path& path);

  Folder(Folder&& other) noexcept : path_(std::move(other.path_)), kept_(std::exchange(other.kept_, true)) {}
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
