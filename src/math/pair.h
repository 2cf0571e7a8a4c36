// Numbers held as the unevaluated sum of two floats, for the steps that need more than working precision.
#pragma once

#include <type_traits>

namespace samebits::math::detail {

template <template <class> class V, class T>
struct Pair {
  V<T> high;
  V<T> low;  // small beside `high`, but only `normalized` brings it under half an ULP

  static Pair constant(const T* words) { return {words[0], words[1]}; }

  V<T> rounded() const { return high + low; }
  Pair operator-() const { return {-high, -low}; }
};

// a + b exactly, if a is zero or its exponent is at least that of b.
template <template <class> class V, class T>
Pair<V, T> ordered_sum(V<T> a, V<T> b) {
  const V<T> sum = a + b;
  return {sum, b - (sum - a)};
}

template <template <class> class V, class T>
Pair<V, T> exact_sum(V<T> a, V<T> b) {
  const V<T> sum = a + b;
  const V<T> b_share = sum - a;
  const V<T> a_error = a - (sum - b_share);
  return {sum, a_error + (b - b_share)};
}

template <template <class> class V, class T>
Pair<V, T> exact_product(V<T> a, V<T> b) {
  const V<T> product = a * b;
  return {product, fma(a, b, -product)};
}

template <template <class> class V, class T>
Pair<V, T> normalized(Pair<V, T> a) {
  return ordered_sum(a.high, a.low);
}

template <template <class> class V, class T>
Pair<V, T> choose(V<bool> condition, Pair<V, T> a, Pair<V, T> b) {
  return {select(condition, a.high, b.high), select(condition, a.low, b.low)};
}

template <template <class> class V, class T>
Pair<V, T> operator+(Pair<V, T> a, std::type_identity_t<V<T>> b) {
  const Pair<V, T> sum = exact_sum(a.high, b);
  return {sum.high, sum.low + a.low};
}

template <template <class> class V, class T>
Pair<V, T> operator+(Pair<V, T> a, Pair<V, T> b) {
  return Pair<V, T>{a.high, a.low + b.low} + b.high;
}

// a + b in fewer steps, under the condition of ordered_sum.
template <template <class> class V, class T>
Pair<V, T> ordered_sum(Pair<V, T> a, Pair<V, T> b) {
  const Pair<V, T> sum = ordered_sum(a.high, b.high);
  return {sum.high, sum.low + (a.low + b.low)};
}

template <template <class> class V, class T>
Pair<V, T> operator*(Pair<V, T> a, std::type_identity_t<V<T>> b) {
  const Pair<V, T> product = exact_product(a.high, b);
  return {product.high, fma(a.low, b, product.low)};
}

template <template <class> class V, class T>
Pair<V, T> operator*(Pair<V, T> a, Pair<V, T> b) {
  const Pair<V, T> product = a * b.high;
  return {product.high, fma(a.high, b.low, product.low)};
}

template <template <class> class V, class T>
Pair<V, T> operator/(Pair<V, T> a, Pair<V, T> b) {
  const V<T> inverse = T(1) / b.high;
  const V<T> quotient = a.high * inverse;
  const V<T> rest = fma(-quotient, b.high, a.high) + a.low;
  return {quotient, fma(-quotient, b.low, rest) * inverse};
}

// For a > 0.
template <template <class> class V, class T>
Pair<V, T> square_root(Pair<V, T> a) {
  const V<T> root = sqrt(a.high);
  const V<T> rest = fma(-root, root, a.high) + a.low;
  return {root, rest / (root + root)};
}

}  // namespace samebits::math::detail
