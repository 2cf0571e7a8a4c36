// Finds the largest error of a function: over every float, or over seeded samples.
#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "math/oracle.h"

namespace samebits::math::testing {

struct WorstCase {
  double error = 0;  // in ULP, by MPFR
  double x = 0;
  double y = 0;
};

inline WorstCase worse(const WorstCase& a, const WorstCase& b) { return b.error > a.error ? b : a; }

// Computes the function under test. Many threads call it at once.
template <class T>
using Evaluator = std::function<void(std::span<const T> x, std::span<const T> y, std::span<T> results)>;

// For a unary function. A stride above 1 visits only every stride-th run of 2^16 consecutive floats.
WorstCase sweep_floats(const Function& function, const Evaluator<float>& evaluate, int stride, int threads);

// The special values, then about `count` samples. Which ones does not depend on `threads`.
template <class T>
WorstCase sweep_samples(const Function& function, const Evaluator<T>& evaluate, int64_t count, int threads);

// For logaddexp: the hard pairs, then about `count` samples on and beside the curve where it cancels.
template <class T>
WorstCase sweep_cancelling(const Function& function, const Evaluator<T>& evaluate, int64_t count,
                           int threads);

// For logaddexp: every pair of floats whose lesser is within 2^-32 of that curve. The stride is as above.
WorstCase sweep_closest_floats(const Function& function, const Evaluator<float>& evaluate, int stride,
                               int threads);

}  // namespace samebits::math::testing
