#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <limits>
#include <numbers>
#include <string>

#include "oracle.h"
#include "samples.h"

namespace samebits::math::testing {
namespace {

template <class T>
void expect_within_bound(const Function& function, const Operands<T>& operands) {
  for (size_t i = 0; i < operands.x.size(); ++i) {
    const T x = operands.x[i];
    const T y = operands.y[i];
    const T result = function(x, y);
    ASSERT_LT(ulp_error(function, x, y, result), function.bound)
        << std::hexfloat << function.name << '(' << x << ", " << y << ") gave " << result;
  }
}

// Eight steps to either side of each point, and of its negation.
template <class T>
Operands<T> around(const std::vector<T>& points) {
  Operands<T> operands;
  for (const T point : points) {
    for (int step = -8; step <= 8; ++step) {
      const T x = std::bit_cast<T>(std::bit_cast<detail::Bits<T>>(point) + step);
      operands.add({x, 0});
      operands.add({-x, 0});
    }
  }
  return operands;
}

// Where results overflow, turn subnormal or saturate, and where an algorithm changes its method.
template <class T>
std::vector<T> edges() {
  using Limits = std::numeric_limits<T>;
  std::vector<T> points{0.5, 0.75, 1, 1.125, 4, 6, std::numbers::sqrt2, std::numbers::sqrt2 / 2};
  for (const int binades : {Limits::max_exponent, Limits::max_exponent + 1, Limits::min_exponent - 1,
                            Limits::min_exponent - Limits::digits - 1, Limits::digits, Limits::digits + 1}) {
    points.push_back(T(binades * std::numbers::ln2));
  }
  for (const int exponent :
       {Limits::digits - 8, (Limits::digits + 1) / 2, Limits::digits, Limits::max_exponent / 2}) {
    points.insert(points.end(), {std::ldexp(T(1), exponent), std::ldexp(T(1), -exponent)});
  }
  for (const double w : {5.0, 6.25}) points.push_back(T(std::sqrt(-std::expm1(-w))));
  return points;
}

class Accuracy : public ::testing::TestWithParam<Function> {};

TEST_P(Accuracy, SpecialValues) {
  expect_within_bound(GetParam(), special_operands<float>(GetParam().arity));
  expect_within_bound(GetParam(), special_operands<double>(GetParam().arity));
}

TEST_P(Accuracy, Samples) {
  expect_within_bound(GetParam(), sampled_operands<float>(GetParam().arity, 10'000, 0));
  expect_within_bound(GetParam(), sampled_operands<double>(GetParam().arity, 10'000, 0));
}

TEST_P(Accuracy, Edges) {
  expect_within_bound(GetParam(), around(edges<float>()));
  expect_within_bound(GetParam(), around(edges<double>()));
}

INSTANTIATE_TEST_SUITE_P(Each, Accuracy,
                         ::testing::ValuesIn(approximate_functions().begin(), approximate_functions().end()),
                         [](const auto& info) { return std::string(info.param.name); });

TEST(Oracle, MeasuresInUlpAndRejectsWrongSpecialValues) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  const Function& rsqrt = function_named("rsqrt");
  EXPECT_EQ(ulp_error(rsqrt, 4.0F, 0.0F, 0.5F + 0x3p-24F), 3);
  EXPECT_EQ(ulp_error(rsqrt, 4.0, 0.0, 0.5 - 0x1p-54), 0.5);
  EXPECT_EQ(ulp_error(function_named("pow"), 2.0F, -149.0F, 0.0F), 1);
  EXPECT_EQ(ulp_error(rsqrt, -1.0F, 0.0F, 0.0F), kInfinity);
  EXPECT_EQ(ulp_error(rsqrt, -0.0F, 0.0F, kInfinity), kInfinity);
  EXPECT_EQ(ulp_error(rsqrt, kInfinity, 0.0F, 0x1p-149F), kInfinity);
  EXPECT_EQ(ulp_error(function_named("sin"), -0.0F, 0.0F, 0.0F), kInfinity);
  // A result that cancels is measured like any other.
  EXPECT_GT(ulp_error(function_named("logaddexp"), -0x1.44e756p-1F, -0x1.82beccp-1F, 0.0F), 0x1p23);
}

TEST(Trigonometric, AnglesClosestToAMultipleOfHalfPi) {
  for (const char* name : {"sin", "cos", "tan"}) {
    expect_within_bound(function_named(name), around<float>({0x1.F37C8Ap95F, 0x1.F9CBE2p7F, 0x1.47D0FEp34F}));
    expect_within_bound(function_named(name),
                        around<double>({0x1.6AC5B262CA1FFp849, 0x1.6C6CBC45DC8DEp5, 1e22}));
  }
}

template <class T>
class Functions : public ::testing::Test {
 protected:
  using Limits = std::numeric_limits<T>;
  static constexpr T kInfinity = Limits::infinity();
  static constexpr int kLeastExponent = Limits::min_exponent - Limits::digits;

  static T call(std::string_view name, T x, T y = 0) { return function_named(name)(x, y); }
};

using FloatTypes = ::testing::Types<float, double>;
TYPED_TEST_SUITE(Functions, FloatTypes);

TYPED_TEST(Functions, ReduceAnglesOfEveryExponent) {
  using T = TypeParam;
  Operands<T> operands;
  for (int exponent = 0; exponent < TestFixture::Limits::max_exponent - 1; ++exponent) {
    operands.add({std::ldexp(std::numbers::pi_v<T>, exponent), 0});
  }
  for (const char* name : {"sin", "cos", "tan"}) expect_within_bound(function_named(name), operands);
}

TYPED_TEST(Functions, LogAddExpHoldsItsBoundWhereItCancels) {
  using T = TypeParam;
  const Function& logaddexp = function_named("logaddexp");
  const Operands<T> hard = hard_cancelling_operands<T>();
  expect_within_bound(logaddexp, hard);
  expect_within_bound(logaddexp, Operands<T>{hard.y, hard.x});
  expect_within_bound(logaddexp, cancelling_operands<T>(20'000, 0));
}

// Here the result is a few subnormal steps at most, and often a zero that must have the right sign.
TYPED_TEST(Functions, LogAddExpCancelsASubnormal) {
  using T = TypeParam;
  Operands<T> operands;
  for (const int steps : {1, 2, 3, 4, 5, 255, 256, 257}) {
    for (int sixteenths = -15; sixteenths <= 32; ++sixteenths) {
      const double y = std::log(steps + sixteenths / 16.0) + TestFixture::kLeastExponent * std::numbers::ln2;
      operands.add({T(-steps) * TestFixture::Limits::denorm_min(), T(y)});
    }
  }
  expect_within_bound(function_named("logaddexp"), operands);
}

// The array API standard fixes these, so being within the bound is not enough.
TYPED_TEST(Functions, HitTheValuesThatTheStandardFixes) {
  using T = TypeParam;
  constexpr T kInfinity = TestFixture::kInfinity;
  constexpr T kNaN = TestFixture::Limits::quiet_NaN();
  for (const T sign : {T(1), T(-1)}) {
    for (const char* name : {"exp", "cos", "cosh"}) EXPECT_EQ(this->call(name, sign * 0), 1) << name;
    for (const char* name : {"tanh", "erf"}) EXPECT_EQ(this->call(name, sign * kInfinity), sign) << name;
    EXPECT_EQ(this->call("pow", -1, sign * kInfinity), 1);
    EXPECT_EQ(this->call("pow", kNaN, sign * 0), 1);
    EXPECT_EQ(this->call("atan", sign * kInfinity), sign * std::numbers::pi_v<T> / 2);
    EXPECT_EQ(this->call("atan2", sign * 0, -0.0), sign * std::numbers::pi_v<T>);
    EXPECT_EQ(this->call("asin", sign), sign * std::numbers::pi_v<T> / 2);
    EXPECT_EQ(this->call("hypot", sign * T(0.1), 0), T(0.1));
  }
  EXPECT_EQ(this->call("pow", 1, kNaN), 1);
  EXPECT_EQ(this->call("expm1", -kInfinity), -1);
  EXPECT_EQ(this->call("sigmoid", kInfinity), 1);
  EXPECT_EQ(this->call("sigmoid", 0), 0.5);
  EXPECT_EQ(this->call("logaddexp", T(0.1), -kInfinity), T(0.1));
}

TYPED_TEST(Functions, StayInTheirRangeAsTheySaturate) {
  for (TypeParam x = 2; x < 64; x += TypeParam(0x1p-10)) {
    for (const char* name : {"tanh", "erf", "sigmoid"}) ASSERT_LE(this->call(name, x), 1) << name << ' ' << x;
    ASSERT_GE(this->call("expm1", -x), -1) << x;
  }
}

TYPED_TEST(Functions, AreExactAtPowersOfTwo) {
  using T = TypeParam;
  for (int n = TestFixture::kLeastExponent; n < TestFixture::Limits::max_exponent; ++n) {
    const T power = std::ldexp(T(1), n);
    ASSERT_EQ(this->call("pow", 2, T(n)), power) << n;
    ASSERT_EQ(this->call("pow", 0.25, T(-0.5) * T(n)), power) << n;
    ASSERT_EQ(this->call("log2", power), n);
  }
}

TYPED_TEST(Functions, AreExactAtRepresentablePowers) {
  using T = TypeParam;
  constexpr T kExactIntegers = 2 / TestFixture::Limits::epsilon();
  for (int base = 3; base < 4096; ++base) {
    int n = 1;
    for (T power = T(base); power < kExactIntegers; power *= T(base), ++n) {
      ASSERT_EQ(this->call("pow", T(-base), T(n)), n % 2 == 0 ? power : -power) << base << '^' << n;
      if (std::has_single_bit(unsigned(n))) {
        ASSERT_EQ(this->call("pow", power, 1 / T(n)), base) << n;
      }
      if (base == 10) {
        ASSERT_EQ(this->call("log10", power), n);
      }
    }
  }
  for (const T x : sampled_operands<T>(1, 10'000, 0).x) {
    if (!std::isnan(x)) {
      ASSERT_EQ(this->call("pow", x, 1), x);
    }
  }
}

}  // namespace
}  // namespace samebits::math::testing
