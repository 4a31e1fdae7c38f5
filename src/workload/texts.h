// Stores millions of short strings in little more memory than their bytes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace fairfeed::workload {

class Texts {
 public:
  void push_back(std::string_view text) { ends_.push_back(bytes_.append(text).size()); }

  [[nodiscard]] std::size_t size() const { return ends_.size() - 1; }
  [[nodiscard]] std::string_view operator[](std::size_t index) const {
    return {bytes_.data() + ends_[index], ends_[index + 1] - ends_[index]};
  }

 private:
  std::string bytes_;
  std::vector<std::size_t> ends_{0};
};

/// Gives each distinct string a number, from 0, in order of first appearance.
class TextIndex {
 public:
  /// Returns the string's number, and whether the string is new.
  std::pair<std::uint32_t, bool> insert(std::string_view text);

  Texts take() { return std::move(texts_); }

 private:
  struct Slot {
    std::uint32_t hash = 0;
    std::uint32_t number = 0;  // the string's number plus 1; zero in an empty slot
  };

  void grow();

  Texts texts_;
  std::vector<Slot> slots_ = std::vector<Slot>(16);
};

}  // namespace fairfeed::workload
