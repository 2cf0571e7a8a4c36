// The exact paths, on a thread that flushes.
#include "math/unflushed.h"

#include <gtest/gtest.h>

#include <array>
#include <random>
#include <vector>

#include "math/exponential.h"
#include "math/scalar.h"
#include "support/flushing.h"

namespace samebits::math {
namespace {

template <class T>
class Unflushed : public ::testing::Test {
 protected:
  using Bits = detail::Bits<T>;
  using Layout = detail::Layout<T>;
  using Operands = std::array<T, 3>;

  /// Most have few digits, so that there are ties. Their products, quotients and sums crowd round the least
  /// normal number.
  static std::vector<Operands> samples() {
    constexpr int kLeast = 1 - Layout::kMaxExponent;
    std::mt19937_64 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
    const auto within = [&](int reach) { return static_cast<int>(random() % (2 * reach + 1)) - reach; };
    const auto number = [&](int exponent) {
      constexpr std::array kSpecial{T(0), -T(0), detail::kInfinity<T>, detail::kNaN<T>,
                                    detail::kSmallestNormal<T>};
      if (random() % 32 == 0) return kSpecial[random() % kSpecial.size()];
      const Bits fraction = (random() << random() % Layout::kPrecision) + within(1);
      const T mantissa = std::bit_cast<T>(std::bit_cast<Bits>(T(1)) | fraction % Layout::kImplicitOne);
      return std::ldexp(random() % 2 == 0 ? mantissa : -mantissa, exponent);
    };
    std::vector<Operands> all(300'000);
    for (auto& [a, b, c] : all) {
      const int low = kLeast + within(Layout::kPrecision + 2);
      const int first =
          random() % 2 == 0 ? kLeast + within(Layout::kPrecision) : within(Layout::kMaxExponent);
      a = number(first);
      b = number(std::array{low - first, first - low, first + within(3),
                            within(Layout::kMaxExponent)}[random() % 4]);
      c = random() % 4 == 0 ? -a * b
                            : number(random() % 4 == 0 ? within(Layout::kMaxExponent) : low + within(3));
    }
    return all;
  }

  /// `actual` runs on a thread that flushes.
  template <class Expected, class Actual>
  static void expect_same(const Expected& expected, const Actual& actual) {
    const std::vector<Operands> operands = samples();
    std::vector<Scalar<T>> results;
    {
      const test::Flushing flushing;
      for (const auto& [a, b, c] : operands) results.push_back(actual(Scalar(a), Scalar(b), Scalar(c)));
    }
    for (std::size_t i = 0; i < operands.size(); ++i) {
      const auto [a, b, c] = operands[i];
      const T wanted = expected(a, b, c);
      const T got = results[i].value();
      ASSERT_TRUE(std::isnan(wanted) ? std::isnan(got)
                                     : std::bit_cast<Bits>(got) == std::bit_cast<Bits>(wanted))
          << std::hexfloat << a << ", " << b << ", " << c << " gave " << got << ", not " << wanted;
    }
  }
};

using Floats = ::testing::Types<float, double>;
TYPED_TEST_SUITE(Unflushed, Floats);

TYPED_TEST(Unflushed, Adds) {
  this->expect_same([](auto a, auto b, auto) { return a + b; },
                    [](auto a, auto b, auto) { return unflushed::add(a, b); });
}

TYPED_TEST(Unflushed, Multiplies) {
  this->expect_same([](auto a, auto b, auto) { return a * b; },
                    [](auto a, auto b, auto) { return unflushed::multiply(a, b); });
}

TYPED_TEST(Unflushed, MultipliesAndAdds) {
  this->expect_same([](auto a, auto b, auto c) { return std::fma(a, b, c); },
                    [](auto a, auto b, auto c) { return unflushed::multiply_add(a, b, c); });
}

TYPED_TEST(Unflushed, DividesAndTakesRoots) {
  for (const bool is_exact : {true, false}) {
    this->expect_same([](auto a, auto b, auto) { return a / b; },
                      [&](auto a, auto b, auto) { return unflushed::divide(a, b, is_exact); });
    this->expect_same([](auto a, auto, auto) { return std::sqrt(a); },
                      [&](auto a, auto, auto) { return unflushed::square_root(a, is_exact); });
  }
}

TYPED_TEST(Unflushed, AGuessThatIsNotInDoubtIsRight) {
  const auto can_guess = [](auto a) {
    const auto least = detail::two_to_the<TypeParam>(unflushed::kLeastToGuess<TypeParam>);
    return detail::bits_of(abs(a)).value() - 1 >= std::bit_cast<detail::Bits<TypeParam>>(least) - 1;
  };
  int guessed = 0;
  const auto or_else = [&](auto a, auto guess, auto exact) {
    if (!can_guess(a) || guess.is_in_doubt.value()) return exact;
    ++guessed;
    return guess.value;
  };
  this->expect_same([](auto a, auto b, auto) { return a / b; },
                    [&](auto a, auto b, auto) {
                      return or_else(a, unflushed::guess_quotient(a, b), unflushed::divide(a, b, true));
                    });
  EXPECT_GT(std::exchange(guessed, 0), 5000);
  this->expect_same([](auto a, auto, auto) { return std::sqrt(a); },
                    [&](auto a, auto, auto) {
                      return or_else(a, unflushed::guess_root(a), unflushed::square_root(a, true));
                    });
  EXPECT_GT(guessed, 10'000);
}

TYPED_TEST(Unflushed, ExpUnderflowsGradually) {
  constexpr TypeParam kEdge = sizeof(TypeParam) == 4 ? -87.33654 : -708.3964185322641;
  this->expect_same([](auto a, auto, auto) { return math::exp(Scalar(a)).value(); },
                    [](auto a, auto, auto) { return unflushed_exp(a); });
  for (const TypeParam step : {TypeParam(0x1p-11), -kEdge * std::numeric_limits<TypeParam>::epsilon() / 2}) {
    for (int i = -100'000; i < 1000; ++i) {
      const volatile TypeParam x = kEdge + i * step;
      const volatile auto wanted = detail::bits_of(math::exp(Scalar<TypeParam>(x))).value();
      const test::Flushing flushing;
      ASSERT_EQ(detail::bits_of(unflushed_exp(Scalar<TypeParam>(x))).value(), wanted) << i;
    }
  }
}

}  // namespace
}  // namespace samebits::math
