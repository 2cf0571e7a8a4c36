// The true values of the elementary functions, from MPFR, and the error of a result against them.
#pragma once

#include <mpfr.h>

#include <span>
#include <string_view>
#include <type_traits>

namespace samebits::math::testing {

// Unary functions ignore their second operand.
struct Function {
  std::string_view name;
  int arity;
  double bound;  // in ULP
  float (*in_float)(float, float);
  double (*in_double)(double, double);
  int (*exact)(mpfr_ptr result, mpfr_srcptr x, mpfr_srcptr y);

  template <class T>
  T operator()(T x, T y = 0) const {
    if constexpr (std::is_same_v<T, float>) {
      return in_float(x, y);
    } else {
      return in_double(x, y);
    }
  }
};

// Every function of src/math that approximates.
std::span<const Function> approximate_functions();
const Function& function_named(std::string_view name);

// To about 50 bits, from the C library's erf.
double erfinv_by_bisection(double x);

// How far `result` is from the true function(x, y), in units of the spacing of T at the true value (see
// docs/accuracy.md). A wrong sign, or a wrong or missing NaN, zero or pole, is infinitely far.
template <class T>
double ulp_error(const Function& function, T x, T y, T result);

}  // namespace samebits::math::testing
