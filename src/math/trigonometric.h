// sin, cos and tan.
#pragma once

#include "math/angle_reduction.h"
#include "math/coefficients.h"
#include "math/float_bits.h"
#include "math/pair.h"
#include "math/polynomial.h"

namespace samebits::math {
namespace detail {

template <template <class> class V, class T>
Pair<V, T> sin_of_reduced(Pair<V, T> r) {
  const V<T> slope = fma(r.high * r.high, T(-0.5), T(1));
  return {r.high, fma(r.low, slope, odd_tail(r.high, Coefficients<T>::kSin))};
}

template <template <class> class V, class T>
Pair<V, T> cos_of_reduced(Pair<V, T> r) {
  const V<T> square = r.high * r.high;
  const V<T> minus_half = r.high * T(-0.5);
  const V<T> head = fma(minus_half, r.high, T(1));
  const V<T> head_error = fma(minus_half, r.high, T(1) - head);
  const V<T> series = polynomial(square, Coefficients<T>::kCos);
  return {head, fma(square * square, series, fma(-r.high, r.low, head_error))};
}

template <template <class> class V, class Word>
V<bool> is_odd(V<Word> quadrant) {
  return (quadrant & Word{1}) != Word{0};
}

template <template <class> class V, class T>
V<T> sin_in_quadrant(V<Bits<T>> quadrant, Pair<V, T> r) {
  const Pair<V, T> sine = sin_of_reduced(r);
  const V<T> value = choose(is_odd(quadrant), cos_of_reduced(r), sine).rounded();
  return times_sign_of(value, bitcast<T>(quadrant << (Layout<T>::kWidth - 2)));
}

}  // namespace detail

template <template <class> class V, class T>
V<T> sin(V<T> x) {
  const V<T> of_magnitude = detail::evaluate_periodic(x, [](const detail::ReducedAngle<V, T>& angle) {
    return detail::sin_in_quadrant(angle.quadrant, angle.r);
  });
  return detail::times_sign_of(of_magnitude, x);
}

template <template <class> class V, class T>
V<T> cos(V<T> x) {
  return detail::evaluate_periodic(x, [](const detail::ReducedAngle<V, T>& angle) {
    return detail::sin_in_quadrant(angle.quadrant + detail::Bits<T>{1}, angle.r);
  });
}

template <template <class> class V, class T>
V<T> tan(V<T> x) {
  const V<T> of_magnitude = detail::evaluate_periodic(x, [](const detail::ReducedAngle<V, T>& angle) {
    const auto sine = detail::normalized(detail::sin_of_reduced(angle.r));
    const auto cosine = detail::normalized(detail::cos_of_reduced(angle.r));
    const V<bool> is_cotangent = detail::is_odd(angle.quadrant);
    const auto numerator = detail::choose(is_cotangent, -cosine, sine);
    return (numerator / detail::choose(is_cotangent, sine, cosine)).rounded();
  });
  return detail::times_sign_of(of_magnitude, x);
}

}  // namespace samebits::math
