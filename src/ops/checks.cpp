#include "ops/checks.h"

#include <algorithm>
#include <numeric>

#include "core/dtypes.h"
#include "core/fail.h"
#include "primitive/primitives.h"
#include "samebits/ops/elementwise.h"

namespace samebits::ops {

int checked_axis(std::string_view caller, int axis, int rank) {
  if (axis < -rank || axis >= rank)
    fail<AxisError>(caller, ": axis ", axis, " is out of range for rank ", rank);
  return axis < 0 ? axis + rank : axis;
}

std::vector<int> checked_axes(std::string_view caller, const Axes& axes, int rank) {
  std::vector<int> checked;
  const auto& list = axes.list();
  if (!list) {
    checked.resize(rank);
    std::iota(checked.begin(), checked.end(), 0);
    return checked;
  }
  for (const int given : *list) {
    const int axis = checked_axis(caller, given, rank);
    if (std::find(checked.begin(), checked.end(), axis) != checked.end()) {
      fail<ShapeError>(caller, ": axis ", axis, " is repeated in (", join(*list), ")");
    }
    checked.push_back(axis);
  }
  return checked;
}

std::vector<bool> axis_mask(std::string_view caller, const Axes& axes, int rank) {
  std::vector<bool> mask(rank);
  for (const int axis : checked_axes(caller, axes, rank)) mask[axis] = true;
  return mask;
}

void check_rank(std::string_view caller, std::size_t rank) {
  if (rank > kMaxRank) fail<ShapeError>(caller, ": rank ", rank, " is above the limit of ", kMaxRank);
}

void check_shape(std::string_view caller, const Shape& shape) {
  check_rank(caller, shape.size());
  for (const Dim& size : shape) {
    if (size < 0) fail<ShapeError>(caller, ": the shape ", shape, " has a negative size");
  }
}

Dim product(const Shape& shape) {
  Dim count = 1;
  for (const Dim& size : shape) count = count * size;
  return count;
}

Shape with_size(Shape shape, int axis, const Dim& size) {
  shape[axis] = size;
  return shape;
}

Shape along(int axis, const Dim& size, int rank) { return with_size(Shape(rank, 1), axis, size); }

DType index_dtype(std::initializer_list<Dim> values) {
  const auto fits = [](const Dim& value) { return value >= INT32_MIN && value <= INT32_MAX; };
  return std::all_of(values.begin(), values.end(), fits) ? DType::Int32 : DType::Int64;
}

Array checked_indices(std::string_view caller, const Array& indices, const Dim& extent) {
  const DType dtype = indices.dtype();
  if (!is_integer(dtype)) fail<TypeError>(caller, ": indices must be integers, not ", dtype);
  if (dtype == DType::UInt32 || dtype == DType::UInt64) return astype(indices, index_dtype({extent}), true);
  return dtype == DType::Int64 ? indices : astype(indices, DType::Int32);
}

void check_experts(std::string_view caller, const Array& x, const Array& experts) {
  if (x.ndim() == 1 || experts.ndim() == 0 || experts.ndim() == x.ndim() - 1) return;
  fail<ShapeError>(caller, ": experts of shape ", experts.shape(),
                   " must have an axis for each of x's but the last, and x has shape ", x.shape(),
                   "; for several experts to a row, give x an axis of size 1 before its last");
}

Array flatten(const Array& x) { return x.ndim() == 1 ? x : primitive::reshape(x, {x.size()}); }

Array narrow_axis(const Array& x, int axis, const Dim& start, const Dim& length) {
  return primitive::slice(x, with_size(Shape(x.ndim(), 0), axis, start),
                          std::vector<std::int64_t>(x.ndim(), 1), with_size(x.shape(), axis, length));
}

}  // namespace samebits::ops
