// The functions that have one right answer, against the C library.
#include <gtest/gtest.h>

#include <cmath>
#include <limits>

#include "math/functions.h"
#include "math/scalar.h"
#include "samples.h"

namespace samebits::math::testing {
namespace {

template <class T>
class ExactFunctions : public ::testing::Test {
 protected:
  template <class Expected>
  static void expect_same(Scalar<T> (*function)(Scalar<T>, Scalar<T>), Expected expected_of) {
    for (const auto& [xs, ys] : {special_operands<T>(2), sampled_operands<T>(2, 100'000, 0)}) {
      for (size_t i = 0; i < xs.size(); ++i) {
        const T actual = function(xs[i], ys[i]).value();
        const T expected = expected_of(xs[i], ys[i]);
        const bool is_same = actual == expected && std::signbit(actual) == std::signbit(expected);
        ASSERT_TRUE(is_same || (std::isnan(actual) && std::isnan(expected)))
            << std::hexfloat << '(' << xs[i] << ", " << ys[i] << ") gave " << actual << ", not " << expected;
      }
    }
  }
};

using FloatTypes = ::testing::Types<float, double>;
TYPED_TEST_SUITE(ExactFunctions, FloatTypes);

TYPED_TEST(ExactFunctions, CopySign) {
  this->expect_same(math::copysign, [](auto x, auto y) { return std::copysign(x, y); });
}

TYPED_TEST(ExactFunctions, NextAfter) {
  this->expect_same(math::nextafter, [](auto x, auto y) { return std::nextafter(x, y); });
}

TYPED_TEST(ExactFunctions, RemainderIsFmodWithTheSignOfTheDivisor) {
  using T = TypeParam;
  this->expect_same(math::remainder, [](T x, T y) {
    const T rest = std::fmod(x, y);
    if (rest == 0) return std::copysign(T(0), y);
    return (rest < 0) == (y < 0) ? rest : rest + y;
  });
}

TYPED_TEST(ExactFunctions, FloorDivideFloorsTheTrueQuotient) {
  using T = TypeParam;
  const auto [xs, ys] = sampled_operands<T>(2, 100'000, 0);
  for (size_t i = 0; i < xs.size(); ++i) {
    const T x = xs[i];
    const T y = ys[i];
    const T actual = math::floor_divide(Scalar(x), Scalar(y)).value();
    if (!std::isfinite(x / y) || !std::isfinite(y)) continue;
    if (std::abs(x / y) < T(0.25) / std::numeric_limits<T>::epsilon()) {
      const T nearest = std::round(x / y);
      const T excess = std::fma(nearest, y, -x);  // its sign is exact
      const bool is_above = excess != 0 && (excess < 0) == (y < 0);
      ASSERT_EQ(actual, is_above ? nearest - 1 : nearest) << std::hexfloat << x << " // " << y;
    } else {
      ASSERT_NEAR(actual / (x / y), 1, 6 * std::numeric_limits<T>::epsilon())
          << std::hexfloat << x << " // " << y;
    }
  }
}

TYPED_TEST(ExactFunctions, FloorDivideHasTheSpecialValuesOfNumPy) {
  using T = TypeParam;
  constexpr T kInfinity = std::numeric_limits<T>::infinity();
  const auto divide = [](T x, T y) { return math::floor_divide(Scalar(x), Scalar(y)).value(); };
  EXPECT_EQ(divide(1, -0.0), -kInfinity);
  EXPECT_EQ(divide(kInfinity, 0), kInfinity);
  EXPECT_EQ(divide(1, kInfinity), 0);
  EXPECT_EQ(divide(-1, kInfinity), -1);
  EXPECT_EQ(divide(1, T(0.1)), 9);
  EXPECT_TRUE(std::signbit(divide(0, -3)));
  EXPECT_FALSE(std::signbit(divide(-1, -3)));
  EXPECT_TRUE(std::isnan(divide(0, 0)));
  EXPECT_TRUE(std::isnan(divide(kInfinity, 2)));
}

}  // namespace
}  // namespace samebits::math::testing
