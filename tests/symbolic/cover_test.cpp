#include "symbolic/cover.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <functional>
#include <random>

namespace samebits::symbolic {
namespace {

using Point = std::vector<std::int64_t>;
using Questions = std::function<void(Assumptions&)>;

Expr symbol(int id) { return Expr::integer_symbol(id); }

/// The regions found for variables that are the first symbols. One more symbol is always 3.
std::vector<Guards> regions_of(std::vector<Cover::Variable> variables, const Questions& ask) {
  for (int i = 0; i < std::ssize(variables); ++i) variables[i].symbols = {i};
  std::vector<Guards> found;
  Cover::run(variables, [&](std::span<const std::int64_t> point) {
    Point bindings(point.begin(), point.end());
    bindings.push_back(3);
    Assumptions assumptions(bindings);
    ask(assumptions);
    return Cover::Region{{found.emplace_back(assumptions.guards())}, bindings};
  });
  return found;
}

TEST(Cover, EveryPointIsInExactlyOneRegionOfRandomQuestions) {
  for (unsigned seed = 0; seed < 60; ++seed) {
    const auto ask = [&](Assumptions& assumptions) {
      std::minstd_rand random(seed + 1);
      const auto number = [&](int below) { return static_cast<std::int64_t>(random() % below); };
      for (int question = 0; question < 4; ++question) {
        const Expr a = symbol(static_cast<int>(number(3)));
        const Expr b = symbol(static_cast<int>(number(3)));
        const Exprs forms{a,           a + b,       a * b,           a - 2 * b,  a % 4,
                          (a * b) % 6, (a + b) / 5, a % (b * b + 1), (a / 3) % 2};
        const Expr& form = forms[number(static_cast<int>(forms.size()))];
        // Later questions depend on the answers, as a schedule's do.
        if (number(3) == 0 ? assumptions.equal(form, number(3)) : assumptions.less(form, number(40)))
          random.discard(1);
      }
    };
    const std::vector<Guards> regions = regions_of({{-9, 60}, {0, 23}}, ask);
    for (std::int64_t a = -9; a <= 60; ++a) {
      for (std::int64_t b = 0; b <= 23; ++b) {
        const Point point{a, b, 3};
        ASSERT_EQ(std::ranges::count_if(regions, [&](const Guards& guards) { return guards.hold(point); }), 1)
            << "seed " << seed << " at " << a << ", " << b;
      }
    }
  }
}

TEST(Cover, HugeRangesAreNotEnumerated) {
  const auto ask = [](Assumptions& assumptions) {
    assumptions.divides(8, symbol(0) * symbol(1));
    assumptions.less(symbol(0), std::int64_t{1} << 31);
    assumptions.less(symbol(1) % 1024, 128);
  };
  EXPECT_EQ(regions_of({{0, std::int64_t{1} << 40}, {1, 1'000'000'000}}, ask).size(), 8);
  EXPECT_EQ(regions_of({{INT64_MIN, INT64_MAX}}, [](Assumptions& a) { a.equal(symbol(0), 12345); }).size(),
            2);
}

TEST(Cover, AQuestionAboutARealIsAskedOfEachValue) {
  const Number half = Number::combine(Number::Operator::Multiply, symbol(0), Number::real(0.5));
  EXPECT_EQ(
      regions_of({{0, 9}, {0, 1000}}, [&](Assumptions& a) { a.less_reals(half, Number::real(2)); }).size(),
      10);
  EXPECT_EQ(regions_of({}, [](Assumptions& a) { a.value(symbol(0)); }).size(), 1);
}

}  // namespace
}  // namespace samebits::symbolic
