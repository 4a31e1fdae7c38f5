// A shape is all that the limit gates ask about a job. Jobs of one shape fit or fail together.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/amount.h"
#include "core/hashed_set.h"
#include "core/units.h"

namespace fairfeed::core {

class Limit;

using ResourceId = std::size_t;

/// The estimate of a job that has none: it can be counted on to end by no time at all.
inline constexpr Duration endless = Duration::max();

struct Shape {
  std::vector<Amount> demand;  ///< by ResourceId, with no zeros at the end
  std::vector<Limit*> pools;   ///< the shared pools on its path, the oldest first
  Duration estimate{};         ///< zero unless a limit on its path backfills by estimates

  [[nodiscard]] Amount operator[](ResourceId id) const { return id < demand.size() ? demand[id] : 0; }

  /// Its demand and its estimate are no greater.
  [[nodiscard]] bool is_within(const Shape& other) const {
    if (this == &other) return true;
    if (estimate > other.estimate || demand.size() > other.demand.size()) return false;
    for (ResourceId id = 0; id < demand.size(); ++id) {
      if (demand[id] > other.demand[id]) return false;
    }
    return true;
  }

  /// Any gate that lets `other` through lets this through.
  [[nodiscard]] bool stands_for(const Shape& other) const { return is_within(other) && pools == other.pools; }

  // Set in the shapes that Shapes keeps.
  Resources named;
  mutable std::uint64_t refused_in = 0;  ///< the pick in which a shared pool last refused it
  std::size_t users = 0;
  std::uint32_t hash = 0;
  Shape* chain = nullptr;
};

/// The shape of a job with no limit on its path.
const Shape& no_demand();

/// One copy of each shape in use, so that equal ones have equal addresses; and the names of the resources.
class Shapes {
 public:
  Shapes() = default;
  Shapes(const Shapes&) = delete;
  Shapes& operator=(const Shapes&) = delete;
  ~Shapes();

  ResourceId id_of(std::string_view name);

  /// Nothing unless some pool has it.
  [[nodiscard]] std::optional<ResourceId> find(std::string_view name) const;
  [[nodiscard]] const std::string& name_of(ResourceId id) const { return names_[id]; }

  /// What a job needs of its taker is apart from any pool's resource of the same name.
  ResourceId id_of_need(std::string_view name);
  [[nodiscard]] const std::map<std::string, ResourceId, std::less<>>& needs() const { return needs_; }

  /// Those that are not zero.
  [[nodiscard]] Resources named(const std::vector<Amount>& amounts) const;

  /// The kept copy of `like`, with one more user.
  Shape& use(const Shape& like);
  void release(Shape& shape);

 private:
  std::vector<std::string> names_;
  std::map<std::string, ResourceId, std::less<>> ids_;
  std::map<std::string, ResourceId, std::less<>> needs_;
  HashedSet<Shape> shapes_;
  std::vector<std::unique_ptr<Shape>> spares_;
};

}  // namespace fairfeed::core
