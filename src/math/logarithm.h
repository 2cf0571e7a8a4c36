// Logarithms. All write x = 2^n (1 + f), with 1 + f between sqrt(1/2) and sqrt(2).
#pragma once

#include "math/coefficients.h"
#include "math/float_bits.h"
#include "math/pair.h"
#include "math/polynomial.h"

namespace samebits::math {
namespace detail {

template <template <class> class V, class T>
struct LogReduction {
  V<T> n;
  V<T> f;
};

// For a positive normal x.
template <template <class> class V, class T>
LogReduction<V, T> reduce_for_log(V<T> x) {
  using Int = SignedBits<T>;
  constexpr Int kShift = Layout<T>::kMantissaBits;
  const V<Int> bits = bitcast<Int>(x);
  const V<Int> n = (bits - std::bit_cast<Int>(Coefficients<T>::kSqrtHalf)) >> kShift;
  // Through int32, since few vector units convert from int64.
  return {convert<T>(convert<int32_t>(n)), bitcast<T>(bits - (n << kShift)) - T(1)};
}

template <template <class> class V, class T>
LogReduction<V, T> reduce_maybe_subnormal_for_log(V<T> x) {
  constexpr int kScale = Layout<T>::kPrecision;
  const V<bool> is_subnormal = x < kSmallestNormal<T>;
  const auto [n, f] = reduce_for_log(select(is_subnormal, x * two_to_the<T>(kScale), x));
  return {select(is_subnormal, n - T(kScale), n), f};
}

// `result` if x is positive and finite, and otherwise what any logarithm of x is.
template <template <class> class V, class T>
V<T> with_log_special_cases(V<T> x, V<T> result) {
  const V<T> if_not_negative = select(x == T(0), -kInfinity<T>, select(x == kInfinity<T>, x, result));
  return select((x < T(0)) | is_nan(x), kNaN<T>, if_not_negative);
}

// Extends `logarithm`, a function of a LogReduction, to every x.
template <template <class> class V, class T, class Logarithm>
V<T> evaluate_log(V<T> x, Logarithm logarithm) {
  constexpr Bits<T> kFirstNormal = Layout<T>::kImplicitOne;
  const V<bool> is_unusual = bits_of(x) - kFirstNormal >= Layout<T>::kExponentMask - kFirstNormal;
  return rarely(
      is_unusual, [&] { return with_log_special_cases(x, logarithm(reduce_maybe_subnormal_for_log(x))); },
      logarithm(reduce_for_log(x)));
}

// The t for which 1 + f = (2 + t) / (2 - t). The logarithm is odd in t, so its series is half as long.
template <template <class> class V, class T>
Pair<V, T> log_ratio_argument(V<T> f) {
  const V<T> half = f * T(0.5);
  const V<T> t = f / (half + T(1));
  const V<T> rest = fma(-t, half, f - t);
  return {t, rest * fma(t, T(-0.5), T(1))};
}

// log(1 + f), to about 4 bits beyond working precision.
template <template <class> class V, class T>
Pair<V, T> log_of_mantissa(V<T> f) {
  const Pair<V, T> t = log_ratio_argument(f);
  return {t.high, odd_tail(t.high, Coefficients<T>::kLogRatio) + t.low};
}

// log(1 + f), to about 11 bits beyond working precision.
template <template <class> class V, class T>
Pair<V, T> precise_log_of_mantissa(V<T> f) {
  const Pair<V, T> t = log_ratio_argument(f);
  const Pair<V, T> square = t * t;
  const auto series =
      polynomial(square, Coefficients<T>::kPreciseLogRatio, Coefficients<T>::kPreciseLogRatioLow);
  return ordered_sum(t, t * square * series);
}

// n ln(2) + logarithm
template <template <class> class V, class T>
Pair<V, T> add_binades(V<T> n, Pair<V, T> logarithm) {
  return ordered_sum(Pair<V, T>::constant(Coefficients<T>::kLn2) * n, logarithm);
}

// log(x), for an x that is positive, normal and finite.
template <template <class> class V, class T>
Pair<V, T> log_of_pair(Pair<V, T> x) {
  const auto [n, f] = reduce_for_log(x.high);
  // Moving the low word into f first keeps the result accurate when x is within a few ULP of 1.
  const Pair<V, T> full_f = ordered_sum(f, x.low * ((f + T(1)) / x.high));
  const Pair<V, T> logarithm = log_of_mantissa(full_f.high);
  const V<T> slope = fma(full_f.high, full_f.high - T(1), T(1));  // near enough to 1 / (1 + f)
  return add_binades(n, Pair<V, T>{logarithm.high, fma(full_f.low, slope, logarithm.low)});
}

}  // namespace detail

template <template <class> class V, class T>
V<T> log(V<T> x) {
  using C = detail::Coefficients<T>;
  return detail::evaluate_log(x, [](const detail::LogReduction<V, T>& reduction) {
    const auto& [n, f] = reduction;
    if constexpr (std::is_same_v<T, float>) {
      // In float a direct polynomial is short enough to beat the division.
      return fma(n, C::kLn2[0], fma(f * f, detail::polynomial(f, C::kLog1p), f));
    } else {
      return detail::add_binades(n, detail::log_of_mantissa(f)).rounded();
    }
  });
}

template <template <class> class V, class T>
V<T> log2(V<T> x) {
  using Pair = detail::Pair<V, T>;
  return detail::evaluate_log(x, [](const detail::LogReduction<V, T>& reduction) {
    const Pair fraction =
        detail::log_of_mantissa(reduction.f) * Pair::constant(detail::Coefficients<T>::kLog2E);
    return (fraction + reduction.n).rounded();
  });
}

template <template <class> class V, class T>
V<T> log10(V<T> x) {
  using Pair = detail::Pair<V, T>;
  return detail::evaluate_log(x, [](const detail::LogReduction<V, T>& reduction) {
    const Pair natural = detail::add_binades(reduction.n, detail::log_of_mantissa(reduction.f));
    return (natural * Pair::constant(detail::Coefficients<T>::kLog10E)).rounded();
  });
}

template <template <class> class V, class T>
V<T> log1p(V<T> x) {
  const auto sum = detail::exact_sum(x, V<T>(T(1)));
  return detail::with_log_special_cases(sum.high, math::copysign(detail::log_of_pair(sum).rounded(), x));
}

}  // namespace samebits::math
