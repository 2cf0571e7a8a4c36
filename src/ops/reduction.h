#pragma once

#include <string_view>
#include <vector>

#include "core/op.h"
#include "samebits/array.h"
#include "samebits/ops/axes.h"

namespace samebits::ops {

/// The 32- or 64-bit dtype in which `dtype` is reduced.
DType accumulator_for(DType dtype);

/// Some axes of a shape, checked once and then reduced any number of times.
class Reduction {
 public:
  Reduction(std::string_view caller, const Shape& shape, const Axes& axes);

  /// The number of elements behind each result.
  [[nodiscard]] const Dim& count() const { return count_; }
  [[nodiscard]] const Shape& result_shape(bool keepdims) const {
    return keepdims ? kept_shape_ : dropped_shape_;
  }

  /// `x` has the shape and an accumulator's dtype. A sum or product may be empty, but no other reduction.
  [[nodiscard]] Array reduce(Op op, const Array& x, bool keepdims) const;

 private:
  std::string_view caller_;
  std::vector<int> order_;  // the reduced axes last
  Dim count_ = 1;
  Shape kept_shape_;
  Shape dropped_shape_;
};

}  // namespace samebits::ops
