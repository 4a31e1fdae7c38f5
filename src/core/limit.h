// A resource limit. It tracks how much of a pool is free, and how much backfill may give to jobs that pass
// the *head*, the job that is first in order.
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

struct Job;
struct Node;

class Limit {
 public:
  /// One resource of the pool.
  struct Stock {
    ResourceId id = 0;
    Amount capacity = 0;
    Amount used = 0;
    Amount spare = 0;           ///< how much a job that passes the head may hold indefinitely
    Amount aside = 0;           ///< the part of `used` that is only promised to waiting jobs
    bool is_threshold = false;  ///< a job's demand must be within the capacity, but takes none of it

    [[nodiscard]] Amount free() const { return std::max<Amount>(capacity - used, 0); }
    [[nodiscard]] Amount taken_by(const Shape& shape) const { return is_threshold ? 0 : shape[id]; }
  };

  Limit(Node& node, const OwnLimit& rule, Shapes& shapes);
  Limit(const SharedLimit& rule, Shapes& shapes, detail::PoolListener& listener);
  /// Makes the limit of one machine, which has no resources until `set_capacity` gives it some.
  Limit(Backfill backfill, const Shapes& shapes) : shapes_(shapes), backfill_(backfill) {}
  Limit(const Limit&) = delete;
  Limit& operator=(const Limit&) = delete;
  ~Limit();

  [[nodiscard]] const std::vector<Stock>& stocks() const { return stocks_; }
  [[nodiscard]] const Backfill& backfill() const { return backfill_; }
  [[nodiscard]] Node* owner() const { return owner_; }  ///< null for a shared pool
  [[nodiscard]] const std::shared_ptr<ResourcePool>& pool() const { return pool_; }

  /// Returns whether this shared pool is checked before `other`. They nest around the root, oldest innermost.
  [[nodiscard]] bool is_inside(const Limit& other) const { return serial_ < other.serial_; }

  [[nodiscard]] bool could_hold(const Shape& shape) const {
    if (is_lent_) return shape.may_borrow;
    return all([&](const Stock& stock) { return shape[stock.id] <= stock.capacity; }) &&
           has_handler_of(shape);
  }
  [[nodiscard]] bool has_room_for(const Shape& shape) const {
    if (is_lent_) return shape.may_borrow;
    return all([&](const Stock& stock) { return shape[stock.id] <= stock.free(); }) && has_handler_of(shape);
  }
  [[nodiscard]] bool has_handler_of(const Shape& shape) const {
    if (!handlers) return true;
    return shape.has_any_handler ? (shape.classes & shapes_.classes_of(*handlers)) != 0
                                 : handlers->has(shape.handler);
  }

  /// While a limit that lends is *lent*, it lets through all the jobs that may borrow, and no others.
  [[nodiscard]] bool lends() const { return lends_; }
  [[nodiscard]] bool is_lent() const { return is_lent_; }
  void set_lent(bool is_lent) { is_lent_ = lends_ && is_lent; }

  /// Counts a waiting job's demand as used, or with a `sign` of -1 no longer.
  void set_aside(const Shape& shape, Amount sign);

  /// Returns whether a job whose demand is set aside fits. Unless `is_due`, it must leave the other promises
  /// theirs.
  [[nodiscard]] bool has_promised_room_for(const Shape& shape, bool is_due) const {
    return all([&](const Stock& stock) {
      return shape[stock.id] == 0 ||
             stock.used - (is_due ? stock.aside - shape[stock.id] : 0) <= stock.capacity;
    });
  }

  /// Returns whether a job that fits may start ahead of the head, according to the last `plan`.
  [[nodiscard]] bool lets_pass(const Shape& shape) const {
    if (is_lent_ || backfill_.mode == Backfill::Mode::off) return is_lent_;
    return shape.estimate <= window_ ||
           all([&](const Stock& stock) { return shape[stock.id] <= stock.spare; });
  }

  /// Works out what may pass the first job of the line `head`. `overdue` says that it has been passed too
  /// often under bounded backfill.
  void plan(const Node& head, bool overdue, Time now);

  // These hold after a `plan` with easy backfill. The first returns when the head should fit, and the second
  // when a running job will next have run over, so that the plan changes.
  [[nodiscard]] Time head_fits_at() const { return head_fits_at_; }
  [[nodiscard]] Time next_overrun() const { return next_overrun_; }

  /// Sets the capacity of one resource, which it adds to the limit if need be.
  void set_capacity(ResourceId id, Amount capacity, bool is_threshold);

  /// Sets the capacity of the named resources, and ignores names that this limit does not have.
  void resize(const Resources& capacity);

  /// Reads a shared pool's current capacity and use into the stocks.
  void read_pool();
  [[nodiscard]] Amount capacity_now(const Stock& stock) const;

  /// Returns whether `read_pool` has seen a new capacity since the last call.
  bool was_resized() { return std::exchange(resized_, false); }

  // To start a job, call `reserve` (the only step that can throw), `ask_pool` if it is shared, then `take`.
  void reserve();
  [[nodiscard]] bool ask_pool(const Shape& shape) const { return pool_->try_take(shape.named); }
  void return_to_pool(const Shape& shape) const { listener_->give_back(*pool_, shape.named); }
  /// `serial` is how many jobs the tree had started before this one.
  void take(const Job& job, Time now, std::uint64_t serial);
  void give_back(const Job& job);

  /// A machine that has this takes only the jobs of these handlers.
  std::shared_ptr<const HandlerSet> handlers;

  // Search caches its results here. A head is identified by its line, and each `_in` is a Search::epoch.
  Node* head = nullptr;
  Node* overdue = nullptr;  ///< a head passed too often; it stays the head until it starts
  std::uint64_t headed_in = 0;
  std::uint64_t planned_in = 0;
  std::uint64_t read_in = 0;
  bool refused_last = false;  ///< whether the shared pool refused the last request

 private:
  struct Ending {
    Time expected;
    const Job* job;
    std::uint64_t serial;
    bool has_run_over = false;
  };

  template <class Test>
  [[nodiscard]] bool all(Test test) const {
    // NOLINTNEXTLINE(readability-use-anyofallof): that unrolls, and there are few
    for (const Stock& stock : stocks_) {
      if (!test(stock)) return false;
    }
    return true;
  }

  void look_ahead(const Node& head, Time now);
  void extend_overruns(Time now);
  void expect(const Ending& ending);

  const Shapes& shapes_;
  Backfill backfill_;
  std::vector<Stock> stocks_;
  Duration window_{-1};          // a job that ends within this time cannot delay the head
  std::vector<Ending> endings_;  // when running jobs should end, latest first; only for easy backfill
  Time head_fits_at_;
  Time next_overrun_ = Time::max();
  Node* owner_ = nullptr;
  std::shared_ptr<ResourcePool> pool_;
  detail::PoolListener* listener_ = nullptr;
  std::uint64_t serial_ = 0;
  bool resized_ = false;
  bool lends_ = false;
  bool is_lent_ = false;
};

}  // namespace fairfeed::core
