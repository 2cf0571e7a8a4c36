#include "samebits/ops/views.h"

#include "core/fail.h"
#include "ops/checks.h"
#include "primitive/primitives.h"
#include "trace/trace.h"

namespace samebits {
namespace {

/// Repeats along a new axis at `position`, then merges that into what was `axis`.
Array repeat_along(const Array& x, int axis, int position, const Dim& count) {
  if (ops::is_always(count, 1)) return x;
  const Array spread = expand_dims(x, position);
  return primitive::reshape(primitive::broadcast(spread, ops::with_size(spread.shape(), position, count)),
                            ops::with_size(x.shape(), axis, x.shape(axis) * count));
}

}  // namespace

Array reshape(const Array& x, const Shape& shape) {
  ops::check_rank("reshape", shape.size());
  const auto refuse = [&](std::string_view reason) {
    fail<ShapeError>("cannot reshape ", x.shape(), " to ", shape, ": ", reason);
  };
  std::optional<int> unknown;
  Dim known = 1;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] >= 0) {
      known = known * shape[axis];
    } else if (unknown || shape[axis] != -1) {
      refuse("only one size may be negative, and it must be -1");
    } else {
      unknown = axis;
    }
  }
  if (unknown && known == 0) refuse("beside a size of 0, -1 could be anything");
  const Shape resolved = unknown ? ops::with_size(shape, *unknown, x.size() / known) : shape;
  if (ops::product(resolved) != x.size()) refuse("the numbers of elements differ");
  return primitive::reshape(x, resolved);
}

Array expand_dims(const Array& x, const Axes& axes) {
  const auto& list = axes.list();
  if (!list) fail<ShapeError>("expand_dims needs an axis");
  const std::size_t rank = x.shape().size() + list->size();
  ops::check_rank("expand_dims", rank);
  Shape shape;
  auto size = x.shape().begin();
  for (const bool is_new : ops::axis_mask("expand_dims", axes, static_cast<int>(rank)))
    shape.push_back(is_new ? 1 : *size++);
  return primitive::reshape(x, shape);
}

Array squeeze(const Array& x, const Axes& axes) {
  const std::vector<bool> is_named = ops::axis_mask("squeeze", axes, x.ndim());
  Shape shape;
  for (int axis = 0; axis < x.ndim(); ++axis) {
    if (is_named[axis] && x.shape(axis) == 1) continue;
    if (is_named[axis] && axes.list())
      fail<ShapeError>("squeeze: axis ", axis, " of ", x.shape(), " does not have size 1");
    shape.push_back(x.shape(axis));
  }
  return primitive::reshape(x, shape);
}

Array permute_dims(const Array& x, const std::vector<int>& axes) {
  if (std::ssize(axes) != x.ndim())
    fail<ShapeError>("permute_dims: (", join(axes), ") does not name each axis of ", x.shape());
  return primitive::permute(x, ops::checked_axes("permute_dims", axes, x.ndim()));
}

Array matrix_transpose(const Array& x) {
  if (x.ndim() < 2)
    fail<ShapeError>("matrix_transpose needs at least two axes, but the shape is ", x.shape());
  return moveaxis(x, -1, -2);
}

Array moveaxis(const Array& x, const Axes& source, const Axes& destination) {
  const std::vector<int> from = ops::checked_axes("moveaxis", source, x.ndim());
  const std::vector<int> to = ops::checked_axes("moveaxis", destination, x.ndim());
  if (from.size() != to.size())
    fail<ShapeError>("moveaxis: the sources (", join(from), ") and the destinations (", join(to),
                     ") differ in number");
  constexpr int kOpen = -1;
  std::vector<int> order(x.ndim(), kOpen);
  for (std::size_t i = 0; i < from.size(); ++i) order[to[i]] = from[i];
  const std::vector<bool> is_moved = ops::axis_mask("moveaxis", from, x.ndim());
  int next = 0;
  for (int& axis : order) {
    if (axis != kOpen) continue;
    while (is_moved[next]) ++next;
    axis = next++;
  }
  return primitive::permute(x, order);
}

Array flip(const Array& x, const Axes& axes) {
  Shape starts(x.ndim(), 0);
  std::vector<std::int64_t> steps(x.ndim(), 1);
  for (const int axis : ops::checked_axes("flip", axes, x.ndim())) {
    starts[axis] = x.shape(axis) - 1;
    steps[axis] = -1;
  }
  return primitive::slice(x, starts, steps, x.shape());
}

Array roll(const Array& x, const Dim& shift, std::optional<int> axis) {
  if (axis) return roll(x, std::vector{shift}, std::vector{*axis});
  return primitive::reshape(roll(ops::flatten(x), std::vector{shift}, std::vector{0}), x.shape());
}

Array roll(const Array& x, const std::vector<Dim>& shifts, const std::vector<int>& axes) {
  if (shifts.size() != axes.size())
    fail<ShapeError>("roll: the shifts (", join(shifts), ") and the axes (", join(axes),
                     ") differ in number");
  Array rolled = x;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const int axis = ops::checked_axis("roll", axes[i], x.ndim());
    const Dim& size = x.shape(axis);
    if (size == 0) continue;
    const Dim wrapped = shifts[i] % size;
    // In a trace the same nodes stand for any shift, since they decide how a derivative's terms are added.
    if (ops::is_always(wrapped, 0) && trace::Trace::current() == nullptr) continue;
    rolled = concat({ops::narrow_axis(rolled, axis, size - wrapped, wrapped),
                     ops::narrow_axis(rolled, axis, 0, size - wrapped)},
                    axis);
  }
  return rolled;
}

Array broadcast_to(const Array& x, const Shape& shape) {
  ops::check_shape("broadcast_to", shape);
  return primitive::broadcast(x, shape);
}

Shape broadcast_shapes(const std::vector<Shape>& shapes) {
  Shape common;
  for (const Shape& shape : shapes) {
    ops::check_shape("broadcast_shapes", shape);
    common = primitive::broadcast_shapes(common, shape);
  }
  return common;
}

std::vector<Array> broadcast_arrays(const std::vector<Array>& arrays) {
  Shape common;
  for (const Array& array : arrays) common = primitive::broadcast_shapes(common, array.shape());
  std::vector<Array> results = arrays;
  for (Array& result : results) result = primitive::broadcast(result, common);
  return results;
}

Array tile(const Array& x, const std::vector<Dim>& repetitions) {
  ops::check_rank("tile", repetitions.size());
  Array tiled = x;
  while (tiled.ndim() < std::ssize(repetitions)) tiled = expand_dims(tiled, 0);
  int axis = tiled.ndim() - static_cast<int>(repetitions.size());
  for (const Dim& count : repetitions) {
    if (count < 0) fail<ValueError>("tile: the count ", count, " is negative");
    tiled = repeat_along(tiled, axis, axis, count);
    ++axis;
  }
  return tiled;
}

Array repeat(const Array& x, const Dim& count, std::optional<int> axis) {
  if (count < 0) fail<ValueError>("repeat: the count ", count, " is negative");
  if (!axis) return repeat_along(ops::flatten(x), 0, 1, count);
  const int repeated = ops::checked_axis("repeat", *axis, x.ndim());
  return repeat_along(x, repeated, repeated + 1, count);
}

}  // namespace samebits
