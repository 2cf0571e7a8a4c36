#pragma once

#include <limits>

#include "samebits/ops/elementwise.h"
#include "samebits/ops/operators.h"

/// For ranges whose ends fit in a float type, although the distance between them does not.
namespace samebits::ops {

/// Whether the number becomes infinite in the type that `dtype` is worked out in: float64 or float32.
inline bool overflows(const Scalar& x, DType dtype) {
  // The second is halfway from the largest float32 to the next power of two.
  const double limit = dtype == DType::Float64 ? std::numeric_limits<double>::infinity() : 0x1.ffffffp127;
  return x >= limit || x <= -limit;
}

/// `fma(x, 2 * half_slope, start)`, for a slope that overflows.
inline Array at_half_scale(const Array& x, const Scalar& half_slope, const Scalar& start) {
  return fma(x, half_slope, start / 2) * 2;
}

}  // namespace samebits::ops
