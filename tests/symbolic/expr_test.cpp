#include "symbolic/expr.h"

#include <gtest/gtest.h>

#include <array>
#include <random>

#include "core/integers.h"
#include "symbolic/indexing.h"

namespace samebits::symbolic {

void PrintTo(const Expr& expr, std::ostream* stream) { *stream << to_string(expr); }

namespace {

Expr size(int id) { return Expr::size_symbol(id); }

TEST(Expr, IsCanonical) {
  EXPECT_EQ((size(0) + 1) * (size(0) - 1), size(0) * size(0) - 1);
  EXPECT_EQ(size(1) * size(0) - size(0) * size(1), 0);
  EXPECT_EQ(to_string(size(0) * 2 + size(1) / 4 + 3), "2*s0 + (s1 / 4) + 3");
}

TEST(Expr, AReshapeKeepsTheIndexOfAnAxisThatItLeavesAlone) {
  const Expr length = size(1) + Expr::integer_symbol(2);
  const Exprs from{size(0), 1, length, 6};
  const Exprs index{Expr::variable(0, size(0)), 0, Expr::variable(1, length), Expr::variable(2, 6)};
  EXPECT_EQ(reshaped(index, from, Exprs{1, size(0), length, 2, 3}),
            (Exprs{0, index[0], index[2], index[3] / 3, index[3] % 3}));
}

TEST(Expr, SplittingAndFlatteningCancel) {
  const Exprs shape{size(0), 3, size(1) + 1};
  const Expr position = Expr::variable(0, product(shape));
  EXPECT_EQ(flatten(unflatten(position, shape), shape), position);
}

TEST(Expr, FlatteningAndSplittingCancel) {
  const Exprs shape{size(0), size(2) + 1, size(1)};
  const Exprs index{Expr::variable(0, shape[0]), Expr::variable(1, shape[1]), Expr::variable(2, shape[2])};
  EXPECT_EQ(unflatten(flatten(index, shape), shape), index);
}

TEST(Expr, AQuotientIsFreeOfTheLaneOfAnAlignedVector) {
  const Expr vector = Expr::variable(0, size(0));
  const Expr position = vector * 8 + Expr::variable(1, 8);
  EXPECT_EQ(position / 64, vector / 8);
  EXPECT_EQ((position % (size(1) * 8)).stride_in(1), Expr(1));
  EXPECT_EQ((position % 12).stride_in(1), std::nullopt);
}

TEST(Expr, ProvesOnlyWhatHolds) {
  const Expr i = Expr::variable(0, size(0));
  EXPECT_TRUE((size(0) - 1 - i).is_non_negative());
  EXPECT_FALSE((size(0) - 2 - i).is_non_negative());
  EXPECT_FALSE(Expr::integer_symbol(1).is_non_negative());
}

TEST(Expr, OverflowIsAnError) {
  EXPECT_THROW((void)(size(0) * size(0)).evaluate(std::array{std::int64_t{1} << 40}), ValueError);
}

// Random index arithmetic, simplified as it is built, beside the same arithmetic on plain integers.
TEST(Expr, SimplifyingKeepsEveryValue) {
  std::mt19937 random(1);
  const auto below = [&](std::int64_t limit) { return static_cast<std::int64_t>(random() % limit); };
  for (int trial = 0; trial < 3000; ++trial) {
    const std::array sizes{1 + below(9), 1 + below(9)};
    const Exprs extents{size(0), 8, size(1) * 4, size(0) + 2, 3};
    std::vector<std::int64_t> point;
    std::vector<std::pair<Expr, std::int64_t>> pool;
    for (const Expr& extent : extents) {
      point.push_back(below(extent.evaluate(sizes)));
      pool.emplace_back(Expr::variable(static_cast<int>(pool.size()), extent), point.back());
    }
    for (int step = 0; step < 6; ++step) {
      const auto [a, a_value] = pool[below(std::ssize(pool))];
      const auto [b, b_value] = pool[below(std::ssize(pool))];
      const Expr scale = extents[below(5)] * (1 + below(2));
      const std::int64_t n = scale.evaluate(sizes);
      const std::array<std::pair<Expr, std::int64_t>, 4> choices{
          {{a * scale + b, a_value * n + b_value},
           {a / scale, a_value / n},
           {a % scale, a_value % n},
           {scale - 1 - a % scale, n - 1 - a_value % n}}};
      const auto& [expr, value] = pool.emplace_back(choices[below(4)]);
      const Expr placed = expr.substitute([&](const Atom& atom) {
        return Expr(atom.kind == Atom::Kind::Variable ? point[atom.id] : sizes[atom.id]);
      });
      ASSERT_EQ(placed, value) << to_string(expr);
    }
  }
}

}  // namespace
}  // namespace samebits::symbolic
