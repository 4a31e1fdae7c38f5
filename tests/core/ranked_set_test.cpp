#include "core/ranked_set.h"

#include <algorithm>
#include <optional>
#include <random>
#include <set>

#include <gtest/gtest.h>

#include "core/ready_set.h"

namespace fairfeed::core {
namespace {

struct Counted : Ranked {
  int subtree = 0;
  bool in_set = false;
  std::uint32_t heap_id = not_in_a_heap;
};

struct SubtreeSize {
  static int of(const Ranked* link) {
    return link == nullptr ? 0 : static_cast<const Counted*>(link)->subtree;
  }
  static bool update(Counted& item) {
    const int size = 1 + of(item.left) + of(item.right);
    return std::exchange(item.subtree, size) != size;
  }
};

using CountedSet = RankedSet<Counted, SubtreeSize>;

int height(const Ranked* link) {  // NOLINT(misc-no-recursion)
  return link == nullptr ? 0 : 1 + std::max(height(link->left), height(link->right));
}

// To a new rank, or out of the set.
template <class Set>
void move(Counted& item, std::optional<Rank> rank, Set& set, std::multiset<Rank>& model) {
  const bool was_in = std::exchange(item.in_set, rank.has_value());
  if (was_in) model.erase(model.find(item.rank));
  if (!rank) return set.erase(item);
  model.insert(*rank);
  was_in ? set.rerank(item, *rank) : set.insert(item, *rank);
}

template <class Set>
void compare_with_std_set() {
  for (unsigned seed = 0; seed < 200; ++seed) {
    std::mt19937 random{seed};
    std::vector<Counted> items(1 + random() % 60);
    Set set;
    std::multiset<Rank> model;
    for (std::uint64_t step = 0; step < 400; ++step) {
      if (step == std::uint64_t{3} * seed) set.summarise();
      Counted& item = random() % 3 == 0 && !set.empty() ? *set.first() : items[random() % items.size()];
      const Rank rank{step < seed / 2 ? 0 : static_cast<std::int64_t>(random() % 9) - 4,
                      step < seed / 2 ? 0 : random() % 3 * (UINT64_MAX / 2), step / 3};
      move(item, !item.in_set || random() % 2 == 0 ? std::optional{rank} : std::nullopt, set, model);
      ASSERT_TRUE(model.empty() ? set.empty() : set.first()->rank == *model.begin()) << "seed " << seed;
      ASSERT_TRUE(!set.is_summarised() || SubtreeSize::of(set.root()) == std::ssize(model))
          << "seed " << seed;
    }
  }
}

TEST(RankedSet, ItAgreesWithStdSetAndKeepsItsSummary) { compare_with_std_set<CountedSet>(); }
TEST(ReadySet, ItAgreesWithStdSetAndKeepsItsSummary) {
  compare_with_std_set<ReadySet<Counted, SubtreeSize>>();
}

TEST(RankedSet, ALongChainIsBalancedByItsFirstItemOutOfOrder) {
  std::vector<Counted> items(100'000);
  CountedSet set;
  for (std::size_t i = 1; i < items.size(); ++i) set.insert(items[i], {.tie = 2 * i});
  set.insert(items[0], {.tie = 77});
  EXPECT_LT(height(set.root()), 70);
}

}  // namespace
}  // namespace fairfeed::core
