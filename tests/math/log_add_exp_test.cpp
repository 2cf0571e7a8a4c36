// No search can reach the doubles at which logaddexp cancels most, so this checks the precision that they
// need.

#include "math/log_add_exp.h"

#include <gtest/gtest.h>

#include <cmath>

#include "math/scalar.h"
#include "real.h"
#include "samples.h"

namespace samebits::math::testing {
namespace {

// In units of the last place of the Fraction.
template <class T>
double error_of_excess(T larger, T smaller) {
  constexpr int kBits = 320;
  const detail::ExcessOverOne<Scalar, T> excess(larger, smaller);
  Real exact(larger, kBits);
  Real term(smaller, kBits);
  mpfr_expm1(exact, exact, kNearest);
  mpfr_exp(term, term, kNearest);
  mpfr_add(exact, exact, term, kNearest);
  mpfr_mul_2ui(exact, exact, excess.n.value(), kNearest);
  mpfr_fac_ui(term, detail::Coefficients<T>::kFactorialTerms, kNearest);
  mpfr_mul(exact, exact, term, kNearest);

  const auto& words = excess.scaled.words;
  mpfr_set_si(term, static_cast<detail::SignedBits<T>>(words[0].value()), kNearest);
  for (const auto word : {words[1], words[2]}) {
    mpfr_mul_2ui(term, term, detail::Layout<T>::kWidth, kNearest);
    mpfr_add_ui(term, term, word.value(), kNearest);
  }
  mpfr_sub(exact, exact, term, kNearest);
  return std::abs(mpfr_get_d(exact, kNearest));
}

template <class T>
void expect_precise_excess() {
  for (const T larger : cancelling_operands<T>(5'000, 0).x) {
    ASSERT_LT(error_of_excess(larger, T(log_complement(larger))), 16) << std::hexfloat << larger;
  }
}

TEST(LogAddExp, FindsTheExcessOverOneToItsLastFewBits) {
  expect_precise_excess<float>();
  expect_precise_excess<double>();
}

}  // namespace
}  // namespace samebits::math::testing
