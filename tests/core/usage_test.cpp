#include "core/usage.h"

#include <cmath>
#include <stdexcept>

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "core/limits.h"

namespace fairfeed::core {
namespace {

Usage after(int jobs, Cost cost, Share share) {
  Usage usage;
  std::int64_t carry = 0;
  for (int i = 0; i < jobs; ++i) usage.add(cost, share, carry);
  return usage;
}

TEST(Usage, TenTenthsEqualFourQuarters) { EXPECT_EQ(after(10, {}, Share{10}), after(4, {}, Share{4})); }

RC_GTEST_PROP(Usage, ARefundUndoesAChargeExactly, ()) {
  const Share share{*rc::gen::inRange(1, 1'000'000) / 1000.0};
  const Cost cost = Cost::from_millionths(*rc::gen::positive<int>());
  Usage usage;
  std::int64_t carry = 0;
  usage.add({}, share, carry);
  const auto before = std::pair{usage, carry};
  usage.add(cost, share, carry);
  usage.add(-cost, share, carry);
  RC_ASSERT(usage == before.first && carry == before.second);
}

TEST(Usage, TheLargestStepsStopRatherThanOverflow) {
  const Cost cost{limits::max_cost};
  const Share share{limits::min_share};
  EXPECT_LT(after(100'000, cost, share), after(600'000, cost, share));
  EXPECT_EQ(after(200'000, cost, share), after(600'000, cost, share));
}

TEST(Usage, ImpossibleSharesAndCostsAreRefused) {
  for (const double value : {0.0, -1.0, 1e-7, 1e10, std::nan(""), HUGE_VAL}) {
    EXPECT_THROW(Share{value}, std::invalid_argument) << value;
  }
  for (const double value : {-1.0, 1e13, std::nan("")})
    EXPECT_THROW(Cost{value}, std::invalid_argument) << value;
}

}  // namespace
}  // namespace fairfeed::core
