// erf and its inverse.
#pragma once

#include "math/coefficients.h"
#include "math/float_bits.h"
#include "math/logarithm.h"
#include "math/pair.h"
#include "math/polynomial.h"

namespace samebits::math {

// The fourth root of erfc is smooth enough for a short polynomial, which spares the usual exp.
template <template <class> class V, class T>
V<T> erf(V<T> x) {
  using C = detail::Coefficients<T>;
  const V<T> a = minimum(abs(x), C::kErfSaturation);
  const V<T> small = fma(detail::polynomial(a * a, C::kErfSmall), a, a);
  const V<T> fourth_root = detail::polynomial(a - C::kErfSmallLimit, C::kErfLarge);
  const V<T> root = fourth_root * fourth_root;
  return detail::times_sign_of(select(a < C::kErfSmallLimit, small, fma(-root, root, T(1))), x);
}

// As Giles observed, erfinv(x) / x is almost linear in w = -log(1 - x^2), and for large w in sqrt(w).
template <template <class> class V, class T>
V<T> erfinv(V<T> x) {
  using C = detail::Coefficients<T>;
  using Pair = detail::Pair<V, T>;
  const V<T> a = abs(x);
  const Pair w =
      -detail::normalized(detail::log_of_pair(detail::normalized(detail::exact_product(-a, a) + T(1))));
  const auto times_a = [&](Pair ratio) { return fma(a, ratio.high, a * ratio.low); };
  const auto tail = [&] {
    const Pair u = detail::square_root(w) + -C::kErfinvTailOrigin;
    return times_a(detail::polynomial(u, C::kErfinvTail, C::kErfinvTailLow));
  };
  const V<T> central =
      times_a(detail::polynomial(w + -C::kErfinvCentralOrigin, C::kErfinvCentral, C::kErfinvCentralLow));
  const V<T> inside = rarely(w.high > C::kErfinvCentralLimit, tail, central);
  const V<T> result =
      select((a > T(1)) | is_nan(x), detail::kNaN<T>, select(a == T(1), detail::kInfinity<T>, inside));
  return detail::times_sign_of(result, x);
}

}  // namespace samebits::math
