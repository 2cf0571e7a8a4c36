#include "math/narrow.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <optional>
#include <random>
#include <utility>
#include <vector>

#include "math/scalar.h"

#include "support/flushing.h"

namespace samebits::math {
namespace {

struct Case {
  const char* name;
  NarrowFormat format;
  int exponent_bias;
  uint32_t finite_codes;  // how many are not negative
};

// The nearest double and what it leaves over. Such pairs compare as the numbers do, 64-bit integers included.
using Magnitude = std::pair<double, double>;

template <class S>
Magnitude magnitude_of(S x) {
  if constexpr (std::is_floating_point_v<S>) {
    return {std::abs(x), 0};
  } else {
    const uint64_t whole = std::cmp_less(x, 0) ? -uint64_t(x) : uint64_t(x);
    const auto nearest = double(whole);
    return {nearest, double(__int128(whole) - __int128(nearest))};
  }
}

class Narrow : public ::testing::TestWithParam<Case> {
 protected:
  // values_[code], and one step more: the value that would follow the largest if the exponent allowed.
  Narrow() {
    const int mantissa_bits = int(format_.mantissa_bits);
    for (uint32_t code = 0; code <= GetParam().finite_codes; ++code) {
      const int exponent = int(code >> mantissa_bits);
      const double digits = code % (1U << mantissa_bits) + (exponent == 0 ? 0 : 1U << mantissa_bits);
      values_.push_back(std::ldexp(digits, std::max(exponent, 1) - GetParam().exponent_bias - mantissa_bits));
    }
  }

  // Rounds by searching the table.
  template <class S>
  uint32_t nearest_code(S x) const {
    const Magnitude a = magnitude_of(x);
    uint32_t code = std::ranges::upper_bound(values_, a, {}, magnitude_of<double>) - values_.begin() - 1;
    if (code < GetParam().finite_codes) {
      const Magnitude tie = magnitude_of((values_[code] + values_[code + 1]) / 2);
      if (a > tie || (a == tie && code % 2 == 1)) ++code;
    }
    return code | (std::signbit(double(x)) ? format_.sign_bit() : 0);
  }

  template <class S>
  uint32_t round(S x) const {
    std::optional<test::Flushing> flushing;
    if (flushes_) flushing.emplace();
    if constexpr (std::is_same_v<S, float>) {
      return narrow(Scalar(x), format_).value();
    } else {
      return narrow(round_to_odd(Scalar(x)), format_).value();
    }
  }

  float value_of(uint32_t code) const {
    std::optional<test::Flushing> flushing;
    if (flushes_) flushing.emplace();
    return widen(Scalar(code), format_).value();
  }

  // Every value, every tie, and their neighbours in S: rounding is monotonic, so these decide all the rest.
  template <class S>
  void expect_right_at_every_boundary() const {
    using Limits = std::numeric_limits<S>;
    std::vector<S> inputs{Limits::min(), Limits::max(), Limits::lowest(), Limits::infinity()};
    for (size_t code = 0; code + 1 < values_.size(); ++code) {
      for (const double point : {values_[code], (values_[code] + values_[code + 1]) / 2}) {
        if (point >= double(Limits::max())) continue;
        const S x = S(point);
        if constexpr (Limits::is_integer) {
          inputs.insert(inputs.end(), {S(x - 1), x, S(x + 1), S(-x - 1), S(-x), S(-x + 1)});
        } else {
          for (const S near : {std::nextafter(x, S(0)), x, std::nextafter(x, Limits::max())}) {
            inputs.insert(inputs.end(), {near, -near});
          }
        }
      }
    }
    for (const S x : inputs) ASSERT_EQ(round(x), nearest_code(x)) << std::hexfloat << x;
  }

  void expect_every_code_widens() const {
    for (uint32_t code = 0; code < format_.sign_bit(); ++code) {
      const float value = value_of(code);
      if (code < GetParam().finite_codes) {
        ASSERT_EQ(std::bit_cast<uint32_t>(value), std::bit_cast<uint32_t>(float(values_[code]))) << code;
      } else {
        ASSERT_TRUE(code == GetParam().finite_codes && format_.has_infinity ? std::isinf(value)
                                                                            : std::isnan(value));
      }
      ASSERT_EQ(std::bit_cast<uint32_t>(value_of(code | format_.sign_bit())),
                std::bit_cast<uint32_t>(-value));
    }
  }

  const NarrowFormat format_ = GetParam().format;
  std::vector<double> values_;
  bool flushes_ = false;  // in the code under test alone
};

TEST_P(Narrow, WidensEveryCode) {
  expect_every_code_widens();
  EXPECT_EQ(format_.largest, values_[GetParam().finite_codes - 1]);
}

TEST_P(Narrow, RoundsOnceFromEverySource) {
  expect_right_at_every_boundary<float>();
  expect_right_at_every_boundary<double>();
  expect_right_at_every_boundary<int32_t>();
  expect_right_at_every_boundary<uint32_t>();
  expect_right_at_every_boundary<int64_t>();
  expect_right_at_every_boundary<uint64_t>();
}

TEST_P(Narrow, RoundsArbitraryBits) {
  std::mt19937 engine(0);
  for (int i = 0; i < 200'000; ++i) {
    const auto x = std::bit_cast<float>(uint32_t(engine()));
    if (std::isnan(x)) continue;
    ASSERT_EQ(round(x), nearest_code(x)) << std::hexfloat << x;
  }
}

TEST_P(Narrow, KeepsNaN) {
  for (const uint32_t bits : {0x7F800001U, 0x7FC00000U, 0x7FFFFFFFU, 0xFF800001U, 0xFFFFFFFFU}) {
    EXPECT_TRUE(std::isnan(value_of(round(std::bit_cast<float>(bits))))) << std::hex << bits;
  }
  EXPECT_TRUE(std::isnan(value_of(round(std::numeric_limits<double>::quiet_NaN()))));
}

TEST_P(Narrow, IsExactWhenSubnormalsAreFlushed) {
  flushes_ = true;
  expect_every_code_widens();
  expect_right_at_every_boundary<float>();
}

INSTANTIATE_TEST_SUITE_P(Each, Narrow,
                         ::testing::Values(Case{"float16", kFloat16, 15, 0x7C00},
                                           Case{"bfloat16", kBFloat16, 127, 0x7F80},
                                           Case{"e4m3fn", kFloat8E4M3FN, 7, 0x7F},
                                           Case{"e5m2", kFloat8E5M2, 15, 0x7C}),
                         [](const auto& info) { return info.param.name; });

}  // namespace
}  // namespace samebits::math
