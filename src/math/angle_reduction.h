// Writes a non-negative angle as quadrant * pi/2 + r, with |r| <= pi/4 and accurate to its own last bit.
#pragma once

#include <array>
#include <cstddef>
#include <iterator>

#include "math/coefficients.h"
#include "math/fixed_point.h"
#include "math/float_bits.h"
#include "math/pair.h"

namespace samebits::math::detail {

template <template <class> class V, class T>
struct ReducedAngle {
  V<Bits<T>> quadrant;  // only the low two bits count
  Pair<V, T> r;
};

// From here on, x * kTwoOverPi is too coarse to find the nearest quadrant.
template <class T>
inline constexpr T kHugeAngle = two_to_the<T>(Layout<T>::kPrecision - 8);

// Cody and Waite's method, with pi/2 in three words.
template <template <class> class V, class T>
ReducedAngle<V, T> reduce_moderate_angle(V<T> x) {
  constexpr const auto& kHalfPi = Coefficients<T>::kHalfPi;
  const V<T> shifted = fma(x, Coefficients<T>::kTwoOverPi, kIntegerShifter<T>);
  const V<T> minus_n = kIntegerShifter<T> - shifted;
  const V<T> head = fma(minus_n, kHalfPi[0], x);  // exact
  const Pair<V, T> rest = Pair<V, T>::constant(&kHalfPi[1]) * minus_n;
  return {bits_of(shifted), normalized(rest + head)};
}

// Three words of the digits of 2/pi, from bit `start` on. Selects stand in for a table, which kernels lack.
template <class T, template <class> class V>
std::array<V<Bits<T>>, 3> two_over_pi_window(V<Bits<T>> start) {
  using Word = Bits<T>;
  constexpr const auto& kDigits = Coefficients<T>::kTwoOverPiDigits;
  constexpr Word kWidth = Layout<T>::kWidth;
  const auto word = [&](size_t offset) {
    V<Word> found = kDigits[offset];
    for (size_t i = 1; i + 3 < std::size(kDigits); ++i) {
      found = select(start >= Word(i * kWidth), kDigits[i + offset], found);
    }
    return found;
  };
  const std::array<V<Word>, 4> words{word(0), word(1), word(2), word(3)};
  const V<Word> shift = start & (kWidth - 1);
  const auto shifted = [&](size_t i) {
    const V<Word> carried = (words[i + 1] >> Word{1}) >> ((kWidth - 1) - shift);
    return (words[i] << shift) | carried;
  };
  return {shifted(0), shifted(1), shifted(2)};
}

// Payne and Hanek's method: multiplies the mantissa by just those digits of 2/pi that affect the product
// modulo 4. For a finite x of at least kHugeAngle.
template <template <class> class V, class T>
ReducedAngle<V, T> reduce_huge_angle(V<T> x) {
  using L = Layout<T>;
  using Word = Bits<T>;
  const V<Word> mantissa = (bits_of(x) & (L::kImplicitOne - 1)) | L::kImplicitOne;
  const V<Word> exponent = (bits_of(x) >> L::kMantissaBits) - (L::kBias + L::kMantissaBits);
  const auto window = two_over_pi_window<T>(exponent + (L::kWidth - 2));

  // The product, in fixed point with two integer bits.
  const V<Word> bottom = mantissa * window[2];
  const V<Word> from_bottom = mul_high(mantissa, window[2]);
  const V<Word> middle = mantissa * window[1] + from_bottom;
  const V<Word> from_middle = mul_high(mantissa, window[1]);
  const V<Word> top = mantissa * window[0] + select(middle < from_bottom, from_middle + Word{1}, from_middle);

  constexpr Word kFractionBits = L::kWidth - 2;
  const V<Word> quadrant = (top + (Word{1} << (kFractionBits - 1))) >> kFractionBits;
  const V<Word> signed_top = top - (quadrant << kFractionBits);
  const Pair<V, T> fraction = Fraction<V, T>{{signed_top, middle, bottom}}.signed_value(2);
  return {quadrant, normalized(fraction * Pair<V, T>::constant(Coefficients<T>::kHalfPi))};
}

// Applies `function` to the reduction of |x|.
template <template <class> class V, class T, class Function>
V<T> evaluate_periodic(V<T> x, Function function) {
  const V<T> a = abs(x);
  const V<T> result =
      rarely((a >= kHugeAngle<T>)&(a < kInfinity<T>), [&] { return function(reduce_huge_angle(a)); },
             function(reduce_moderate_angle(a)));
  return select(a == kInfinity<T>, kNaN<T>, result);
}

}  // namespace samebits::math::detail
