// A cheap stand-in for MPFR, good to a thousandth of a float ULP, for finding the worst of billions of
// inputs.
#pragma once

#include <span>
#include <string_view>
#include <vector>

namespace samebits::math::testing {

// Built on the C library's double functions, so it shares nothing with src/math. Not thread-safe.
class Estimator {
 public:
  explicit Estimator(std::string_view function);

  // The inputs are consecutive floats of one binade. A value that overflows float is given as infinity.
  void estimate(std::span<const float> inputs, std::span<double> values);

 private:
  [[nodiscard]] double at(double x) const;
  [[nodiscard]] bool interpolate(std::span<const float> inputs, std::span<double> values) const;
  void rotate(std::span<const float> inputs, std::span<double> values);

  std::string_view name_;
  double (*function_)(double);

  // The sines and cosines of the multiples of step_.
  double step_ = 0;
  std::vector<double> sines_;
  std::vector<double> cosines_;
};

}  // namespace samebits::math::testing
