// The counters of each path. They are kept apart from the tree, which forgets a key as soon as it is idle.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <unordered_map>

#include "core/tree.h"
#include "fairfeed/status.h"

namespace fairfeed::library {

class Tallies {
 public:
  /// Makes the counters for the line's path. When there are too many, it first forgets those of the idle keys
  /// that were used longest ago.
  void open(const core::Node& line, const core::Tree& tree);

  /// Calls `change` for the counters of each node on the line's path, as far as they have been opened.
  template <class Change>
  void count(const core::Node& line, const Change& change) noexcept {
    for (Tally* tally = deepest_for(line); tally != nullptr; tally = tally->parent) change(tally->counters);
  }

  void count_start(const core::Node& line, core::Duration wait, double cost) noexcept;

  [[nodiscard]] Counters at(const Path& path, const core::Tree& tree) const;

 private:
  struct Tally {
    Counters counters;
    Tally* parent = nullptr;
    std::uint64_t last_opened = 0;
    std::unordered_map<std::string, std::unique_ptr<Tally>> below;
  };

  Tally* find(const core::Node& node) noexcept;
  Tally* deepest_for(const core::Node& line) noexcept;
  Tally& make(const core::Node& node);
  std::size_t sweep(Tally& tally, Path& path, const core::Tree& tree);

  Tally root_;
  std::size_t size_ = 0;
  std::size_t size_after_sweep_ = 0;
  std::uint64_t keys_made_ = 0;
};

}  // namespace fairfeed::library
