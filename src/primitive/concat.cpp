// Where sizes are symbolic, the place of each part is the sum of the sizes before it. Both ways of joining
// keep those sums short, so that their cost is linear in the number of parts.

#include <algorithm>

#include "array/transfer.h"
#include "core/fail.h"
#include "dispatch/eager.h"
#include "primitive/primitives.h"

namespace samebits::primitive {
namespace {

using detail::Access;
using trace::Trace;

constexpr std::size_t kMaxSummedSizes = 64;
constexpr std::size_t kMaxPartsAtOnce = 32;

/// The stretch of `x` that has this shape, from `start` on along the axis.
Array stretch(const Array& x, int axis, const Dim& start, const Shape& shape) {
  Shape starts(shape.size(), 0);
  starts[axis] = start;
  return slice(x, starts, std::vector<std::int64_t>(shape.size(), 1), shape);
}

Array record(Trace& trace, std::span<const Operand> parts, int axis) {
  std::vector<Array> inputs;
  Shape shape = parts[0].array().shape();
  Dim total = 0;
  for (const Operand& operand : parts) {
    Array part = operand.array();
    shape[axis] = part.shape(axis);
    if (part.shape() != shape) {
      fail<ShapeError>("cannot concat shapes ", inputs[0].shape(), " and ", part.shape(), " along axis ",
                       axis);
    }
    if (shape[axis].is_symbolic() && trace::expr_of(total).monomials().size() >= kMaxSummedSizes) {
      const Dim& previous = inputs.back().shape(axis);
      shape[axis] = shape[axis] == previous ? previous : Dim(shape[axis].value());
      part = stretch(part, axis, 0, shape);
    }
    total = total + shape[axis];
    inputs.push_back(std::move(part));
  }
  shape[axis] = total;
  return trace.add(graph::Concat{axis}, inputs[0].dtype(), shape, inputs);
}

Shape joined_shape(std::span<const Array> parts, int axis) {
  Shape shape = parts[0].shape();
  for (const Array& part : parts.subspan(1)) shape[axis] = shape[axis] + part.shape(axis);
  return shape;
}

Array allocate_joined(std::span<const Array> parts, int axis) {
  detail::DeviceState* device = nullptr;
  for (const Array& part : parts) {
    const detail::ArrayData& data = array::concrete(part, "concat");
    if (data.is_placed) registry::require_device(device, data.device);
  }
  return array::allocate(
      array::Geometry::make(parts[0].dtype(), array::extents_of(joined_shape(parts, axis))),
      device != nullptr ? device : Access::state(Device()), device != nullptr);
}

/// Into `outputs`, if one is given.
Array join_now(std::span<const Array> parts, int axis, std::span<const Array> outputs = {}) {
  const std::vector<Operand> operands(parts.begin(), parts.end());
  const auto body = [&](std::span<const Operand> traced) {
    return Function::Results{{record(*Trace::current(), traced, axis)}};
  };
  return dispatch::run_eagerly(cat("concat ", axis), operands, body, outputs).front();
}

}  // namespace

Array concat(std::span<const Array> parts, int axis) {
  if (Trace* trace = Trace::current()) {
    return record(*trace, std::vector<Operand>(parts.begin(), parts.end()), axis);
  }
  if (parts.size() <= kMaxPartsAtOnce) return join_now(parts, axis);

  Array joined = allocate_joined(parts, axis);
  for (Dim start = 0; !parts.empty();) {
    const auto batch = parts.first(std::min(parts.size(), kMaxPartsAtOnce));
    const Array destination = stretch(joined, axis, start, joined_shape(batch, axis));
    join_now(batch, axis, {&destination, 1});
    start = start + destination.shape(axis);
    parts = parts.subspan(batch.size());
  }
  return joined;
}

}  // namespace samebits::primitive
