#include "symbolic/guards.h"

#include <gtest/gtest.h>

#include <bit>

namespace samebits::symbolic {
namespace {

using Values = std::vector<std::int64_t>;

TEST(Guards, HoldForCallsThatGiveTheSameAnswers) {
  Assumptions assumptions(Values{4, 4, 9});
  EXPECT_TRUE(assumptions.equal(Expr::size_symbol(0), Expr::size_symbol(1)));
  EXPECT_FALSE(assumptions.less(Expr::size_symbol(2), 5));
  EXPECT_TRUE(assumptions.guards().hold(Values{7, 7, 5}));
  EXPECT_FALSE(assumptions.guards().hold(Values{7, 8, 5}));
  EXPECT_FALSE(assumptions.guards().hold(Values{7, 7, 4}));
}

TEST(Guards, EqualSizesAreUnified) {
  Assumptions assumptions(Values{8, 4, 4});
  assumptions.equal(Expr::size_symbol(2), Expr::size_symbol(1));
  assumptions.equal(Expr::size_symbol(1), Expr::size_symbol(0) / 2);
  EXPECT_TRUE(assumptions.unify(Expr::size_symbol(2)) == Expr::size_symbol(0) / 2);
}

TEST(Guards, ALongChainOfEqualSizesIsUnifiedInAnyOrder) {
  constexpr int kCount = 1024;
  for (const int step : {1, kCount - 1, 389}) {
    Assumptions assumptions(Values(kCount, 3));
    for (int i = 0; i < kCount; ++i) {
      const int id = i * step % kCount;
      assumptions.equal(Expr::size_symbol(id), Expr::size_symbol((id + 1) % kCount));
    }
    const Expr common = assumptions.unify(Expr::size_symbol(0));
    for (int id = 0; id < kCount; ++id) ASSERT_TRUE(assumptions.unify(Expr::size_symbol(id)) == common);
    EXPECT_TRUE(assumptions.guards().hold(Values(kCount, 5)));
  }
}

TEST(Guards, CompareSidesWhoseDifferenceLeaves64Bits) {
  Assumptions assumptions(Values{9, INT64_MAX});
  EXPECT_TRUE(assumptions.less(Expr::size_symbol(0) - 2, INT64_MAX));
  EXPECT_FALSE(assumptions.less(Expr::integer_symbol(1), INT64_MIN));
  EXPECT_FALSE(assumptions.equal(Expr::integer_symbol(1), -1 - Expr::size_symbol(0)));
  EXPECT_TRUE(assumptions.guards().hold(Values{INT64_MAX, 0}));
  EXPECT_FALSE(assumptions.guards().hold(Values{INT64_MAX, INT64_MIN}));
}

TEST(Guards, AValueOfARealIsGuardedByItsBits) {
  const auto bits = [](double value) { return Values{std::bit_cast<std::int64_t>(value)}; };
  Assumptions assumptions(bits(0.0));
  EXPECT_EQ(assumptions.real_value(Number::real_symbol(0)), 0.0);
  EXPECT_TRUE(assumptions.guards().hold(bits(0.0)));
  EXPECT_FALSE(assumptions.guards().hold(bits(-0.0)));
}

}  // namespace
}  // namespace samebits::symbolic
