#include "ops/selection.h"

#include <algorithm>
#include <cstdlib>

#include "core/fail.h"
#include "core/overloaded.h"
#include "ops/checks.h"
#include "primitive/primitives.h"
#include "samebits/ops/operators.h"

namespace samebits::ops {
namespace {

template <class Item>
int count_items(const std::vector<Index>& items) {
  return static_cast<int>(std::count_if(
      items.begin(), items.end(), [](const Index& item) { return std::holds_alternative<Item>(item); }));
}

}  // namespace

bool moves_to_front(const std::vector<Index>& items) {
  const auto picks = [](const Index& item) {
    return std::holds_alternative<Dim>(item) || std::holds_alternative<Array>(item);
  };
  const auto first = std::find_if(items.begin(), items.end(), picks);
  return std::any_of(std::find_if_not(first, items.end(), picks), items.end(), picks);
}

Selection::Selection(const Shape& shape, const std::vector<Index>& items) {
  const int named = count_items<Dim>(items) + count_items<Slice>(items) + count_items<Array>(items);
  const int unnamed = static_cast<int>(shape.size()) - named;
  if (unnamed < 0) fail<IndexError>(named, " indices are too many for the shape ", shape);
  if (count_items<Ellipsis>(items) > 1) fail<IndexError>("an index may have only one ellipsis");

  const Overloaded add{
      [&](const Dim& position) { add_position(shape, position); },
      [&](const Slice& slice) { add_slice(shape, slice); },
      [&](NewAxis) { seen.emplace_back(1); },
      [&](Ellipsis) {
        for (int i = 0; i < unnamed; ++i) add_slice(shape, {});
      },
      [&](const Array& array) { add_array(shape, array); },
  };
  for (const Index& item : items) std::visit(add, item);
  while (lengths.size() < shape.size()) add_slice(shape, {});
  if (!indices.empty() && !moves_to_front(items)) index_axis = seen_axes.front();
  check_rank("index", std::max(seen.size(), result_shape().size()));
  for (Array& each : indices) each = primitive::broadcast(each, index_shape);
}

Shape Selection::result_shape() const {
  Shape shape = without_axes(seen, seen_axes);
  shape.insert(shape.begin() + index_axis, index_shape.begin(), index_shape.end());
  return shape;
}

void Selection::add_position(const Shape& whole, const Dim& position) {
  const Dim& size = whole[lengths.size()];
  const Dim start = position < 0 ? position + size : position;
  if (start < 0 || start >= size) {
    fail<IndexError>("index ", position, " is out of range for axis ", lengths.size(), " of ", whole);
  }
  add_axis(start, 1, 1);
}

void Selection::add_slice(const Shape& whole, const Slice& slice) {
  if (slice.step == 0) fail<ValueError>("a slice's step cannot be 0");
  const Dim& size = whole[lengths.size()];
  const bool descends = slice.step < 0;
  const Dim lowest = descends ? -1 : 0;
  const Dim highest = size + lowest;
  const auto clamp = [&](const Dim& bound) {
    if (bound >= 0) return std::min(bound, highest);
    return bound < -size ? lowest : bound + size;
  };
  const Dim start = slice.start ? clamp(*slice.start) : descends ? highest : lowest;
  const Dim stop = slice.stop ? clamp(*slice.stop) : descends ? lowest : highest;

  const Dim span = std::max(descends ? start - stop : stop - start, Dim(0));
  const std::int64_t stride = std::abs(std::max(slice.step, -INT64_MAX));
  const Dim length = (span - 1) / stride + 1;
  // A step that is never taken may be large enough to overflow an offset.
  const bool takes_no_step = (!length.is_symbolic() || stride > INT32_MAX) && length <= 1;
  add_axis(is_always(length, 0) ? 0 : start, takes_no_step ? 1 : slice.step, length);
  seen.push_back(length);
}

void Selection::add_array(const Shape& whole, const Array& array) {
  try {
    index_shape = primitive::broadcast_shapes(index_shape, array.shape());
  } catch (const ShapeError&) {
    fail<IndexError>("index arrays of the shapes ", index_shape, " and ", array.shape(), " do not broadcast");
  }
  indices.push_back(checked_indices("index", array, whole[lengths.size()]));
  axes.push_back(static_cast<int>(lengths.size()));
  seen_axes.push_back(static_cast<int>(seen.size()));
  add_slice(whole, {});
}

void Selection::add_axis(const Dim& start, std::int64_t step, const Dim& length) {
  starts.push_back(start);
  steps.push_back(step);
  lengths.push_back(length);
}

Array assigned_values(const Array& x, const Operand& value, std::size_t rank) {
  if (!value.is_array()) return primitive::fill(value.scalar(), x.dtype(), {}, primitive::placement(x));
  const Array values = astype(value.array(), x.dtype());
  Shape shape = values.shape();
  while (shape.size() > rank && shape.front() == 1) shape.erase(shape.begin());
  return std::ssize(shape) == values.ndim() ? values : primitive::reshape(values, shape);
}

Shape without_axes(const Shape& shape, const std::vector<int>& axes) {
  Shape rest;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (std::ranges::count(axes, axis) == 0) rest.push_back(shape[axis]);
  }
  return rest;
}

Array flat_positions(std::span<const Array> indices, const Shape& extents) {
  const DType dtype = index_dtype({product(extents)});
  // Taking from a range checks an index and counts it from the start. A kernel makes the range for itself.
  const auto checked = [&](std::size_t i) {
    return take(primitive::iota(extents[i], dtype, {}), indices[i]);
  };
  Array positions = checked(0);
  for (std::size_t i = 1; i < indices.size(); ++i) positions = positions * extents[i] + checked(i);
  return positions;
}

}  // namespace samebits::ops
