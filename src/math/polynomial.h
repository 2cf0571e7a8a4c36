// Horner evaluation of the polynomials in coefficients.h.
#pragma once

#include <cstddef>

#include "math/pair.h"

namespace samebits::math::detail {

// c[first] + c[first + 1] x + ...
template <template <class> class V, class T, size_t kTerms>
V<T> polynomial(V<T> x, const T (&c)[kTerms], size_t first = 0) {
  V<T> sum = c[kTerms - 1];
  for (size_t i = kTerms - 1; i-- > first;) sum = fma(sum, x, c[i]);
  return sum;
}

// The first terms, whose coefficients have the low words `c_low`, are summed as pairs.
template <template <class> class V, class T, size_t kTerms, size_t kPairTerms>
Pair<V, T> polynomial(Pair<V, T> x, const T (&c)[kTerms], const T (&c_low)[kPairTerms]) {
  Pair<V, T> sum = x * polynomial(x.rounded(), c, kPairTerms);
  for (size_t i = kPairTerms - 1; i > 0; --i) sum = x * (sum + Pair<V, T>{c[i], c_low[i]});
  return sum + Pair<V, T>{c[0], c_low[0]};
}

// x^3 P(x^2): what an odd function of slope one adds to x.
template <template <class> class V, class T, size_t kTerms>
V<T> odd_tail(V<T> x, const T (&c)[kTerms]) {
  const V<T> square = x * x;
  return x * (square * polynomial(square, c));
}

}  // namespace samebits::math::detail
