#include "ops/reduction.h"

#include <algorithm>
#include <numeric>

#include "core/dtypes.h"
#include "core/fail.h"
#include "ops/checks.h"
#include "primitive/primitives.h"

namespace samebits::ops {

DType accumulator_for(DType dtype) {
  if (bit_width(dtype) >= 32) return dtype;
  return is_float(dtype) ? DType::Float32 : DType::Int32;
}

Reduction::Reduction(std::string_view caller, const Shape& shape, const Axes& axes)
    : caller_(caller), order_(shape.size()), kept_shape_(shape) {
  const std::vector<bool> is_reduced = axis_mask(caller, axes, static_cast<int>(shape.size()));
  std::iota(order_.begin(), order_.end(), 0);
  std::stable_partition(order_.begin(), order_.end(), [&](int axis) { return !is_reduced[axis]; });
  for (const int axis : order_) {
    if (is_reduced[axis]) {
      count_ = count_ * shape[axis];
      kept_shape_[axis] = 1;
    } else {
      dropped_shape_.push_back(shape[axis]);
    }
  }
}

Array Reduction::reduce(Op op, const Array& x, bool keepdims) const {
  if (dropped_shape_.size() == order_.size()) return x;
  if (count_ == 0) {
    if (op != Op::Add && op != Op::Multiply) {
      fail<ValueError>(caller_, " has no answer for an empty axis, and the shape is ", x.shape());
    }
    return primitive::fill(op == Op::Add ? 0 : 1, x.dtype(), result_shape(keepdims), primitive::placement(x));
  }
  Array rows = std::is_sorted(order_.begin(), order_.end()) ? x : primitive::permute(x, order_);
  if (order_.size() > dropped_shape_.size() + 1) {
    Shape merged = dropped_shape_;
    merged.push_back(count_);
    rows = primitive::reshape(rows, merged);
  }
  const Array reduced = primitive::reduce(op, rows);
  return keepdims ? primitive::reshape(reduced, kept_shape_) : reduced;
}

}  // namespace samebits::ops
