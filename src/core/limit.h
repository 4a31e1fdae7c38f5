// The limit gate: how much of a pool is free, and how much of that a job may take if it is not the head.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "core/pool_listener.h"
#include "core/rule.h"
#include "core/shape.h"

namespace fairfeed::core {

struct Node;

class Limit {
 public:
  /// One resource of the pool.
  struct Stock {
    ResourceId id = 0;
    Amount capacity = 0;
    Amount used = 0;
    Amount spare = 0;  ///< what a passer may hold for as long as it likes

    [[nodiscard]] Amount free() const { return std::max<Amount>(capacity - used, 0); }
  };

  Limit(Node& node, const OwnLimit& rule, Shapes& shapes);
  Limit(const SharedLimit& rule, Shapes& shapes, detail::PoolListener& listener);
  Limit(const Limit&) = delete;
  Limit& operator=(const Limit&) = delete;
  ~Limit();

  [[nodiscard]] const std::vector<Stock>& stocks() const { return stocks_; }
  [[nodiscard]] const Backfill& backfill() const { return backfill_; }
  [[nodiscard]] Node* owner() const { return owner_; }  ///< null for a shared pool
  [[nodiscard]] ResourcePool* pool() const { return pool_.get(); }

  /// Shared pools act as gates around the root, the oldest innermost.
  [[nodiscard]] bool is_inside(const Limit& other) const { return serial_ < other.serial_; }

  [[nodiscard]] bool could_hold(const Shape& shape) const {
    return all([&](const Stock& stock) { return shape[stock.id] <= stock.capacity; });
  }
  [[nodiscard]] bool has_room_for(const Shape& shape) const {
    return all([&](const Stock& stock) { return shape[stock.id] <= stock.free(); });
  }

  /// For a job that has room and is not the head, as of the last `plan`.
  [[nodiscard]] bool lets_pass(const Shape& shape) const {
    if (backfill_.mode == Backfill::Mode::off) return false;
    return shape.estimate <= window_ ||
           all([&](const Stock& stock) { return shape[stock.id] <= stock.spare; });
  }

  /// Decides what may pass a head of this shape, which is `overdue` if it has been passed too often.
  void plan(const Shape& head, bool overdue, Time now);

  /// Sets the capacity of those resources that it has.
  void resize(const Resources& capacity);

  /// Brings the stocks of a shared pool up to date.
  void read_pool();
  [[nodiscard]] Amount capacity_now(const Stock& stock) const;

  /// Whether `read_pool` has seen a new capacity since this was last asked.
  bool was_resized() { return std::exchange(resized_, false); }

  // A job starts by `reserve`, which alone can throw, then `ask_pool` if the pool is shared, and then `take`.
  void reserve();
  [[nodiscard]] bool ask_pool(const Shape& shape) const { return pool_->try_take(shape.named); }
  void return_to_pool(const Shape& shape) const { listener_->give_back(*pool_, shape.named); }
  void take(const Shape& shape, Time now);
  void give_back(const Shape& shape, Time taken);

  // What Search remembers here. A head is known by its line.
  Node* head = nullptr;
  Node* overdue = nullptr;  ///< stays the head until it starts, whatever the order says meanwhile
  std::uint64_t headed_in = 0;
  std::uint64_t planned_in = 0;
  std::uint64_t read_in = 0;
  bool refused_last = false;  ///< the shared pool, when it was last asked

 private:
  struct Ending {
    Time expected;
    const Shape* shape;
  };

  template <class Test>
  [[nodiscard]] bool all(Test test) const {
    // NOLINTNEXTLINE(readability-use-anyofallof): that unrolls, and there are few
    for (const Stock& stock : stocks_) {
      if (!test(stock)) return false;
    }
    return true;
  }

  void look_ahead(const Shape& head, Time now);

  const Shapes& shapes_;
  Backfill backfill_;
  std::vector<Stock> stocks_;
  Duration window_{-1};          // a passer that ends within this delays no one
  std::vector<Ending> endings_;  // of the running jobs, the latest first; only under easy
  Node* owner_ = nullptr;
  std::shared_ptr<ResourcePool> pool_;
  detail::PoolListener* listener_ = nullptr;
  std::uint64_t serial_ = 0;
  bool resized_ = false;
};

}  // namespace fairfeed::core
