#include "samebits/ops/indexing.h"

#include <algorithm>
#include <cstdlib>

#include "core/dtypes.h"
#include "core/fail.h"
#include "core/overloaded.h"
#include "ops/checks.h"
#include "primitive/primitives.h"
#include "samebits/ops/elementwise.h"
#include "samebits/ops/views.h"

namespace samebits {
namespace {

template <class Item>
int count_items(const std::vector<Index>& items) {
  return static_cast<int>(std::count_if(
      items.begin(), items.end(), [](const Index& item) { return std::holds_alternative<Item>(item); }));
}

/// What a list of index items picks: a window of the array, and the shape in which that is seen.
struct Selection {
  Selection(const Shape& shape, const std::vector<Index>& items) : whole(shape) {
    const int named = count_items<Dim>(items) + count_items<Slice>(items) + count_items<Array>(items);
    const int unnamed = static_cast<int>(shape.size()) - named;
    if (unnamed < 0) fail<IndexError>(named, " indices are too many for the shape ", shape);
    if (count_items<Ellipsis>(items) > 1) fail<IndexError>("an index may have only one ellipsis");
    if (count_items<Array>(items) > 1)
      fail<IndexError>("an index may have only one array; use take_along_axis for more");

    const Overloaded add{
        [&](const Dim& position) { add_position(position); },
        [&](const Slice& slice) { add_slice(slice); },
        [&](NewAxis) { seen.emplace_back(1); },
        [&](Ellipsis) {
          for (int i = 0; i < unnamed; ++i) add_slice({});
        },
        [&](const Array& array) {
          indices = &array;
          indexed_axis = static_cast<int>(seen.size());
          add_slice({});
        },
    };
    for (const Index& item : items) std::visit(add, item);
    while (lengths.size() < shape.size()) add_slice({});
    ops::check_rank("index", seen.size());
  }

  void add_position(const Dim& position) {
    const Dim& size = whole[lengths.size()];
    const Dim start = position < 0 ? position + size : position;
    if (start < 0 || start >= size) {
      fail<IndexError>("index ", position, " is out of range for axis ", lengths.size(), " of ", whole);
    }
    add_axis(start, 1, 1);
  }

  void add_slice(const Slice& slice) {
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
    add_axis(ops::is_always(length, 0) ? 0 : start, takes_no_step ? 1 : slice.step, length);
    seen.push_back(length);
  }

  void add_axis(const Dim& start, std::int64_t step, const Dim& length) {
    starts.push_back(start);
    steps.push_back(step);
    lengths.push_back(length);
  }

  Shape whole;
  Shape starts;
  std::vector<std::int64_t> steps;
  Shape lengths;
  Shape seen;
  const Array* indices = nullptr;
  int indexed_axis = 0;  // of `seen`
};

/// NumPy puts an index array's axes first if anything stands between it and a plain integer index.
bool moves_to_front(const std::vector<Index>& items) {
  const auto picks = [](const Index& item) {
    return std::holds_alternative<Dim>(item) || std::holds_alternative<Array>(item);
  };
  const auto first = std::find_if(items.begin(), items.end(), picks);
  return std::any_of(std::find_if_not(first, items.end(), picks), items.end(), picks);
}

/// `indices` broadcasts to `shape`, and so does `x` off the axis.
Array gather(const Array& x, const Array& indices, int axis, const Shape& shape) {
  if (x.shape(axis) == 0 && ops::product(shape) != 0)
    fail<IndexError>("every index is out of range for an axis of size 0");
  return primitive::gather(primitive::broadcast(x, ops::with_size(shape, axis, x.shape(axis))),
                           primitive::broadcast(indices, shape), axis);
}

}  // namespace

Array slice(const Array& x, const std::vector<Index>& items) {
  const Selection selection(x.shape(), items);
  Array window = primitive::reshape(primitive::slice(x, selection.starts, selection.steps, selection.lengths),
                                    selection.seen);
  if (selection.indices == nullptr) return window;
  if (moves_to_front(items)) return take(moveaxis(window, selection.indexed_axis, 0), *selection.indices, 0);
  return take(window, *selection.indices, selection.indexed_axis);
}

Array slice_update(const Array& x, const std::vector<Index>& items, const Operand& value) {
  const Selection selection(x.shape(), items);
  if (selection.indices != nullptr)
    fail<IndexError>("slice_update takes integers and slices, not an index array");
  const Array patch =
      value.is_array()
          ? primitive::reshape(primitive::broadcast(astype(value.array(), x.dtype()), selection.seen),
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
