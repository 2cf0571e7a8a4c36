#include "oracle.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <stdexcept>
#include <string>

#include "math/functions.h"
#include "math/scalar.h"
#include "real.h"

namespace samebits::math::testing {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

int exact_rsqrt(mpfr_ptr result, mpfr_srcptr x, mpfr_rnd_t mode) {
  mpfr_sqrt(result, x, mode);  // mpfr_rec_sqrt would lose the sign of -0
  return mpfr_ui_div(result, 1, result, mode);
}

int exact_sigmoid(mpfr_ptr result, mpfr_srcptr x, mpfr_rnd_t mode) {
  mpfr_neg(result, x, mode);
  mpfr_exp(result, result, mode);
  mpfr_add_ui(result, result, 1, mode);
  return mpfr_ui_div(result, 1, result, mode);
}

// MPFR has no erfinv. One Newton step on its erf doubles the 50 bits of the first guess.
int exact_erfinv(mpfr_ptr result, mpfr_srcptr x, mpfr_rnd_t mode) {
  const double guess = erfinv_by_bisection(mpfr_get_d(x, mode));
  if (guess == 0 || !std::isfinite(guess)) return mpfr_set_d(result, guess, mode);
  mpfr_erf(result, Real(guess), mode);
  mpfr_sub(result, x, result, mode);
  mpfr_div_d(result, result, M_2_SQRTPI * std::exp(-guess * guess), mode);
  return mpfr_add_d(result, result, guess, mode);
}

int exact_logaddexp(mpfr_ptr result, mpfr_srcptr x, mpfr_srcptr y, mpfr_rnd_t mode) {
  const mpfr_srcptr larger = mpfr_greater_p(x, y) != 0 ? x : y;
  if (mpfr_inf_p(x) && mpfr_equal_p(x, y) != 0) return mpfr_set(result, x, mode);
  Real correction(0, 320);  // the last sum may cancel over a hundred bits
  mpfr_sub(correction, larger == x ? y : x, larger, mode);
  mpfr_exp(correction, correction, mode);
  mpfr_log1p(correction, correction, mode);
  return mpfr_add(result, correction, larger, mode);
}

#define UNARY(name, bound, exact)                                                              \
  Function {                                                                                   \
    #name, 1, bound, [](float x, float) { return math::name(Scalar(x)).value(); },             \
        [](double x, double) { return math::name(Scalar(x)).value(); },                        \
        [](mpfr_ptr result, mpfr_srcptr x, mpfr_srcptr) { return exact(result, x, kNearest); } \
  }
#define BINARY(name, bound, exact)                                                                  \
  Function {                                                                                        \
    #name, 2, bound, [](float x, float y) { return math::name(Scalar(x), Scalar(y)).value(); },     \
        [](double x, double y) { return math::name(Scalar(x), Scalar(y)).value(); },                \
        [](mpfr_ptr result, mpfr_srcptr x, mpfr_srcptr y) { return exact(result, x, y, kNearest); } \
  }

constexpr Function kFunctions[] = {
    UNARY(exp, 1, mpfr_exp),          UNARY(expm1, 2, mpfr_expm1),
    UNARY(log, 1, mpfr_log),          UNARY(log1p, 2, mpfr_log1p),
    UNARY(log2, 2, mpfr_log2),        UNARY(log10, 2, mpfr_log10),
    UNARY(sin, 2, mpfr_sin),          UNARY(cos, 2, mpfr_cos),
    UNARY(tan, 2, mpfr_tan),          UNARY(asin, 2, mpfr_asin),
    UNARY(acos, 2, mpfr_acos),        UNARY(atan, 2, mpfr_atan),
    UNARY(sinh, 2, mpfr_sinh),        UNARY(cosh, 2, mpfr_cosh),
    UNARY(tanh, 2, mpfr_tanh),        UNARY(asinh, 2, mpfr_asinh),
    UNARY(acosh, 2, mpfr_acosh),      UNARY(atanh, 2, mpfr_atanh),
    UNARY(erf, 2, mpfr_erf),          UNARY(erfinv, 2, exact_erfinv),
    UNARY(sigmoid, 2, exact_sigmoid), UNARY(rsqrt, 2, exact_rsqrt),
    BINARY(pow, 2, mpfr_pow),         BINARY(atan2, 2, mpfr_atan2),
    BINARY(hypot, 2, mpfr_hypot),     BINARY(logaddexp, 2, exact_logaddexp),
};

#undef UNARY
#undef BINARY

// The exponent of the spacing of T at `value`.
template <class T>
mpfr_exp_t ulp_exponent(mpfr_srcptr value) {
  using Limits = std::numeric_limits<T>;
  const mpfr_exp_t exponent = mpfr_zero_p(value) ? Limits::min_exponent : mpfr_get_exp(value);
  return std::clamp<mpfr_exp_t>(exponent, Limits::min_exponent, Limits::max_exponent) - Limits::digits;
}

}  // namespace

std::span<const Function> approximate_functions() { return kFunctions; }

const Function& function_named(std::string_view name) {
  for (const Function& function : kFunctions) {
    if (function.name == name) return function;
  }
  throw std::invalid_argument("there is no function named " + std::string(name));
}

double erfinv_by_bisection(double x) {
  const double a = std::abs(x);
  if (a == 0 || !(a < 1)) return std::atanh(x);  // which has the same zeros, poles and domain
  double low = 0.8 * a;
  double high = 6 * a;
  for (int i = 0; i < 56; ++i) {
    const double middle = (low + high) / 2;
    const bool is_below = a < 0.5 ? std::erf(middle) < a : std::erfc(middle) > 1 - a;
    (is_below ? low : high) = middle;
  }
  return std::copysign(low, x);
}

template <class T>
double ulp_error(const Function& function, T x, T y, T result) {
  Real exact;
  function.exact(exact, Real(x), Real(y));
  const double nearest = mpfr_get_d(exact, kNearest);
  if (std::isnan(nearest) || std::isnan(result))
    return std::isnan(nearest) == std::isnan(result) ? 0 : kInfinity;
  if (std::isinf(result) && result == static_cast<T>(nearest)) return 0;

  const bool is_special = !mpfr_regular_p(exact);
  if (std::signbit(result) != std::signbit(nearest) || (is_special && result != nearest)) return kInfinity;
  const mpfr_exp_t unit = ulp_exponent<T>(exact);
  mpfr_sub_d(exact, exact, result, kNearest);
  mpfr_mul_2si(exact, exact, -unit, kNearest);
  return std::abs(mpfr_get_d(exact, kNearest));
}

template double ulp_error(const Function&, float, float, float);
template double ulp_error(const Function&, double, double, double);

}  // namespace samebits::math::testing
