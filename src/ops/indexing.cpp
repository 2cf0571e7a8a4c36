#include "samebits/ops/indexing.h"

#include <algorithm>
#include <numeric>

#include "core/dtypes.h"
#include "core/fail.h"
#include "dispatch/eager.h"
#include "ops/checks.h"
#include "ops/masks.h"
#include "ops/selection.h"
#include "primitive/primitives.h"
#include "samebits/ops/elementwise.h"
#include "samebits/ops/views.h"

namespace samebits {
namespace {

/// `indices` broadcasts to `shape`, and so does `x` off the axis.
Array gather(const Array& x, const Array& indices, int axis, const Shape& shape) {
  if (x.shape(axis) == 0 && ops::product(shape) != 0)
    fail<IndexError>("every index is out of range for an axis of size 0");
  return primitive::gather(primitive::broadcast(x, ops::with_size(shape, axis, x.shape(axis))),
                           primitive::broadcast(indices, shape), axis);
}

/// `x` with its axes `[first, first + indices.size())` indexed together.
Array take_together(const Array& x, const std::vector<Array>& indices, int first) {
  if (indices.size() == 1) return take(x, indices[0], first);
  const auto body = [first](std::span<const Operand> operands) {
    std::vector<Array> arrays;
    for (const Operand& operand : operands.subspan(1)) arrays.push_back(operand.array());
    Shape merged = operands[0].array().shape();
    const auto begin = merged.begin() + first;
    const Shape extents(begin, begin + std::ssize(arrays));
    merged.insert(merged.erase(begin, begin + std::ssize(arrays)), ops::product(extents));
    const Array source = primitive::reshape(operands[0].array(), merged);
    return Function::Results{{take(source, ops::flat_positions(arrays, extents), first)}};
  };
  std::vector<Operand> operands{x};
  operands.insert(operands.end(), indices.begin(), indices.end());
  return dispatch::fused(cat("take together ", first), operands, body)[0];
}

}  // namespace

Array slice(const Array& x, const std::vector<Index>& items) {
  if (ops::has_mask(items)) {
    const ops::Unmasked unmasked(x, items);
    return slice(unmasked.array, unmasked.items);
  }
  const ops::Selection selection(x.shape(), items);
  Array window = primitive::reshape(primitive::slice(x, selection.starts, selection.steps, selection.lengths),
                                    selection.seen);
  if (selection.indices.empty()) return window;
  std::vector<int> together(selection.indices.size());
  std::iota(together.begin(), together.end(), selection.index_axis);
  return take_together(moveaxis(window, selection.seen_axes, together), selection.indices,
                       selection.index_axis);
}

Array slice_update(const Array& x, const std::vector<Index>& items, const Operand& value) {
  if (std::ranges::any_of(items, [](const Index& item) { return std::holds_alternative<Array>(item); }))
    fail<IndexError>("slice_update takes no index array; use scatter, which is x.at[index].set in Python");
  const ops::Selection selection(x.shape(), items);
  const Array patch =
      value.is_array()
          ? primitive::reshape(
                primitive::broadcast(ops::assigned_values(x, value, selection.seen.size()), selection.seen),
                selection.lengths)
          : primitive::fill(value.scalar(), x.dtype(), selection.lengths, primitive::placement(x));
  return primitive::update(x, patch, selection.starts, selection.steps);
}

Array take(const Array& x, const Array& indices, std::optional<int> axis) {
  const Array source = axis ? x : ops::flatten(x);
  const int taken = ops::checked_axis("take", axis.value_or(0), source.ndim());
  Shape shape = source.shape();
  shape.insert(shape.erase(shape.begin() + taken), indices.shape().begin(), indices.shape().end());
  ops::check_rank("take", shape.size());

  const Array line = primitive::reshape(ops::checked_indices("take", indices, source.shape(taken)),
                                        ops::along(taken, indices.size(), source.ndim()));
  return primitive::reshape(
      gather(source, line, taken, ops::with_size(source.shape(), taken, indices.size())), shape);
}

Array take_along_axis(const Array& x, const Array& indices, int axis) {
  const int taken = ops::checked_axis("take_along_axis", axis, x.ndim());
  const auto refuse = [&] {
    fail<ShapeError>("take_along_axis: indices of shape ", indices.shape(), " do not fit the shape ",
                     x.shape(), " along axis ", taken);
  };
  if (indices.ndim() != x.ndim()) refuse();
  Shape shape;
  try {
    shape = primitive::broadcast_shapes(ops::with_size(x.shape(), taken, 1), indices.shape());
  } catch (const ShapeError&) {
    refuse();
  }
  return gather(x, ops::checked_indices("take_along_axis", indices, x.shape(taken)), taken, shape);
}

}  // namespace samebits
