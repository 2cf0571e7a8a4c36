// An MPFR number that frees itself.
#pragma once

#include <mpfr.h>

namespace samebits::math::testing {

inline constexpr mpfr_rnd_t kNearest = MPFR_RNDN;

class Real {
 public:
  explicit Real(double value = 0, mpfr_prec_t precision = 128) {
    mpfr_init2(value_, precision);
    mpfr_set_d(value_, value, kNearest);
  }
  Real(const Real&) = delete;
  Real& operator=(const Real&) = delete;
  ~Real() { mpfr_clear(value_); }

  operator mpfr_ptr() { return value_; }  // NOLINT(google-explicit-constructor): stands in for mpfr_t
  mpfr_ptr operator->() { return value_; }

 private:
  mpfr_t value_;
};

}  // namespace samebits::math::testing
