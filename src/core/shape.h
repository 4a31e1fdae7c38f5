// A shape is everything that resource limits need to know of a job. Jobs of one shape all fit, or none does.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/amount.h"
#include "core/handlers.h"
#include "core/hashed_set.h"
#include "core/units.h"

namespace fairfeed::core {

class Limit;

using ResourceId = std::size_t;

/// The estimate given to a job that has none, so that backfill never counts on it to end in time.
inline constexpr Duration endless = Duration::max();

struct Shape {
  std::vector<Amount> demand;  ///< by ResourceId, with no zeros at the end
  std::vector<Limit*> pools;   ///< the shared pools on its path, the oldest first
  Duration estimate{};         ///< zero unless a limit on its path backfills by estimates
  bool may_borrow = false;     ///< it may go past the limits on its path that lend
  std::string handler;         ///< empty if the job names none

  /// The sum of a random number for each HandlerSet in use that has the handler. So shapes that agree in this
  /// are alike to every machine, and a search can skip thousands of handlers at once.
  std::uint64_t takers = 0;
  /// One bit, which the shapes of the same `takers` have in common. Past 32 such classes, several share a
  /// bit.
  std::uint32_t classes = 0;
  bool has_any_handler = false;  ///< It is no job's shape, but stands for the jobs of several `classes`.

  [[nodiscard]] Amount operator[](ResourceId id) const { return id < demand.size() ? demand[id] : 0; }

  bool operator==(const Shape& other) const {
    return estimate == other.estimate && demand == other.demand && pools == other.pools &&
           may_borrow == other.may_borrow && handler == other.handler;
  }

  /// Returns whether neither its estimate nor its demand for any resource exceeds that of `other`, it
  /// may borrow if `other` may, and the same machines have its handler.
  [[nodiscard]] bool is_within(const Shape& other) const {
    if (this == &other) return true;
    if (estimate > other.estimate || demand.size() > other.demand.size()) return false;
    if ((other.may_borrow && !may_borrow) || (takers != other.takers && !has_any_handler)) return false;
    for (ResourceId id = 0; id < demand.size(); ++id) {
      if (demand[id] > other.demand[id]) return false;
    }
    return true;
  }

  /// Returns true if every limit that lets `other` through must let this shape through too.
  [[nodiscard]] bool stands_for(const Shape& other) const { return is_within(other) && pools == other.pools; }

  // The members below are set only in the copies that Shapes owns.
  Resources named;
  mutable std::uint64_t refused_in = 0;  ///< the pick in which a shared pool last refused it
  std::size_t users = 0;
  std::uint32_t hash = 0;
  Shape* chain = nullptr;
};

/// Returns the shape of a job with no limit on its path.
const Shape& no_demand();

/// Interns the shapes in use, so that equal shapes have the same address. It also numbers the resources.
class Shapes {
 public:
  Shapes() = default;
  Shapes(const Shapes&) = delete;
  Shapes& operator=(const Shapes&) = delete;
  ~Shapes();

  ResourceId id_of(std::string_view name);

  /// Returns the id of a resource, or nullopt if no pool has it.
  [[nodiscard]] std::optional<ResourceId> find(std::string_view name) const;
  [[nodiscard]] const std::string& name_of(ResourceId id) const { return names_[id]; }

  /// Returns the id of a resource that jobs need of their worker. It differs from a pool's of the same name.
  ResourceId id_of_need(std::string_view name);
  [[nodiscard]] const std::map<std::string, ResourceId, std::less<>>& needs() const { return needs_; }

  /// Converts amounts by id to amounts by name, and leaves out the zeros.
  [[nodiscard]] Resources named(const std::vector<Amount>& amounts) const;

  /// Returns the interned copy of `like`, and counts one more user of it. Pair each call with `release`.
  Shape& use(const Shape& like);
  void release(Shape& shape);

  /// Counts one more machine that has this set, or with a `sign` of -1 one fewer.
  void count_machine_with(const HandlerSet& handlers, int sign);
  /// Returns a positive number that no other set in use has.
  [[nodiscard]] std::int64_t serial_of(const HandlerSet& handlers) const {
    return handler_sets_.at(&handlers).serial;
  }
  /// Returns the bits of Shape::classes that the set may have a handler of.
  [[nodiscard]] std::uint32_t classes_of(const HandlerSet& handlers) const {
    return handler_sets_.at(&handlers).classes;
  }
  /// Returns whether any shape's `takers` may have changed since the last call.
  bool were_takers_changed() { return std::exchange(takers_changed_, false); }

 private:
  struct Takers {
    std::int64_t serial = 0;
    std::uint64_t number = 0;
    std::uint32_t classes = 0;
    int machines = 0;
  };

  void classify(Shape& shape);

  std::vector<std::string> names_;
  std::map<std::string, ResourceId, std::less<>> ids_;
  std::map<std::string, ResourceId, std::less<>> needs_;
  HashedSet<Shape> shapes_;
  std::vector<std::unique_ptr<Shape>> spares_;
  std::map<const HandlerSet*, Takers> handler_sets_;
  std::map<std::uint64_t, std::uint32_t> class_of_takers_;
  std::int64_t sets_seen_ = 0;
  bool takers_changed_ = false;
};

}  // namespace fairfeed::core
