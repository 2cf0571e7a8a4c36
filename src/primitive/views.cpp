// The primitives that move no data: outside a trace, they only change an array's strides and offset.

#include <algorithm>
#include <array>

#include "array/transfer.h"
#include "core/fail.h"
#include "dispatch/eager.h"
#include "primitive/primitives.h"

namespace samebits::primitive {
namespace {

using array::Extents;
using array::Geometry;
using detail::Access;
using trace::Trace;

const Geometry& geometry_of(const Array& x) {
  if (x.is_traced()) Trace::owner_of(Access::data(x).trace);  // throws: there is no trace
  return *Access::data(x).geometry;
}

Array view(const Array& x, const Shape& shape, Extents strides, std::int64_t shift = 0) {
  detail::ArrayData data = Access::data(x);
  data.geometry = Geometry::make(x.dtype(), array::extents_of(shape), std::move(strides));
  data.offset = data.geometry->count > 0 ? data.offset + shift : 0;
  return Access::array(std::move(data));
}

/// Strides that give the elements in the same order under another shape, if there are any.
std::optional<Extents> reshaped_strides(const Geometry& old, const Extents& extents) {
  if (old.is_contiguous) return Extents{};
  Extents strides(extents.size());
  std::size_t next_old = old.extents.size();
  std::int64_t run = 1;  // what is left of the evenly spaced elements taken from the old axes so far
  std::int64_t stride = 0;
  for (std::size_t axis = extents.size(); axis-- > 0;) {
    while (run % extents[axis] != 0) {
      --next_old;
      if (old.extents[next_old] == 1) continue;
      if (run == 1) stride = old.strides[next_old];
      if (old.strides[next_old] != stride * run) return std::nullopt;
      run *= old.extents[next_old];
    }
    strides[axis] = stride;
    stride *= extents[axis];
    run /= extents[axis];
  }
  return strides;
}

}  // namespace

Array reshape(const Array& x, const Shape& shape) {
  if (Trace* trace = Trace::current()) return trace->add(graph::Reshape{}, x.dtype(), shape, {&x, 1});
  if (auto strides = reshaped_strides(geometry_of(x), array::extents_of(shape))) {
    return view(x, shape, std::move(*strides));
  }
  const Array flat = dispatch::dispatch("flatten", std::array<Operand, 1>{x}, [](Trace&, auto traced) {
    return reshape(traced[0].array(), {traced[0].array().size()});
  });
  return view(flat, shape, {});
}

Array permute(const Array& x, const std::vector<int>& axes) {
  Shape shape;
  for (const int axis : axes) shape.push_back(x.shape(axis));
  if (Trace* trace = Trace::current()) return trace->add(graph::Permute{axes}, x.dtype(), shape, {&x, 1});
  const Geometry& geometry = geometry_of(x);
  Extents strides;
  for (const int axis : axes) strides.push_back(geometry.strides[axis]);
  return view(x, shape, std::move(strides));
}

Array broadcast(const Array& x, const Shape& shape) {
  const std::vector<bool> repeats = repeated_axes(x.shape(), shape);
  if (std::ranges::count(repeats, true) == 0) return x;
  Shape padded = x.shape();
  padded.insert(padded.begin(), shape.size() - padded.size(), 1);
  const Array input = padded.size() == x.shape().size() ? x : reshape(x, padded);
  if (Trace* trace = Trace::current())
    return trace->add(graph::Broadcast{repeats}, x.dtype(), shape, {&input, 1});
  Extents strides = geometry_of(input).strides;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (repeats[axis]) strides[axis] = 0;
  }
  return view(input, shape, std::move(strides));
}

Array slice(const Array& x, const Shape& starts, const std::vector<std::int64_t>& steps, const Shape& shape) {
  // A step is never taken along an axis of one element, however large it is.
  std::vector<std::int64_t> taken = steps;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (!shape[axis].is_symbolic() && shape[axis] <= 1) taken[axis] = 1;
  }
  if (Trace* trace = Trace::current()) {
    return trace->add(graph::Slice{{trace::exprs_of(starts), taken}}, x.dtype(), shape, {&x, 1});
  }
  Extents strides = geometry_of(x).strides;
  std::int64_t shift = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    shift += starts[axis].value() * strides[axis];
    strides[axis] *= taken[axis];
  }
  return view(x, shape, std::move(strides), shift);
}

}  // namespace samebits::primitive
