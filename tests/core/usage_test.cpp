#include "core/usage.h"

#include <cmath>
#include <random>
#include <stdexcept>
#include <vector>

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

TEST(Usage, TheQuickConversionsAgreeWithTheStandardOnes) {
  std::mt19937_64 random{1};
  std::vector<double> values{
      0, 0.5, 2.5, std::nextafter(0.5, 0), 0x1p52 - 0.5, 0x1p63, std::nextafter(0x1p63, 0)};
  for (int count = 0; count < 10'000; ++count)
    values.push_back(std::ldexp(static_cast<double>(random()), count % 130 - 70));
  for (const double size : values) {
    for (const double value : {size, -size}) {
      ASSERT_EQ(nearest(value), std::llround(size < 0x1p63 ? value : std::copysign(0x1p63 - 1024, value)));
      ASSERT_TRUE(truncated(value) == static_cast<Int128>(value)) << value;
      ASSERT_EQ(to_double(truncated(value) + 1), static_cast<double>(truncated(value) + 1));
    }
  }
  const Int128 most = Usage::largest().ticks();
  for (const Int128 ticks : {most - 1, most, most + 1, -most + 1, -most, -most - 1})
    EXPECT_TRUE(Usage{ticks}.ticks() == std::clamp(ticks, -most, most));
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
