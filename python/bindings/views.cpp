#include "samebits/ops/views.h"

#include "convert.h"
#include "module.h"
#include "samebits/ops/indexing.h"
#include "signature.h"

namespace samebits::python {
namespace {

using namespace nb::literals;

Array reshape_or_copy(const Array& x, const Shape& shape, std::optional<bool> copy) {
  const Array result = reshape(x, shape);
  // Only a copy can put scattered elements in row-major order.
  if (copy == false && !result.is_traced() && !x.is_contiguous() && result.is_contiguous())
    throw ValueError("copy=False, but this array's layout has no view of the shape " + to_string(shape));
  return copy == true ? result.copy() : result;
}

// One shift serves every axis, as in NumPy.
Array roll_axes(const Array& x, Shape shifts, const Axes& axes) {
  if (!axes.list()) {
    if (shifts.size() != 1) throw ValueError("roll without an axis takes one shift");
    return roll(x, shifts[0]);
  }
  if (shifts.size() == 1) shifts = Shape(axes.list()->size(), shifts[0]);
  return roll(x, shifts, *axes.list());
}

ArrayTuple split_either_way(Argument<Array> x, Argument<Shape> cuts, Argument<int> axis) {
  return is_sequence(cuts.object) ? adapt(split_at)(x, cuts, axis) : adapt(split)(x, {cuts.object}, axis);
}

}  // namespace

void bind_views(nb::module_& module) {
  const auto x = positional("x"_a);
  const auto any_axis = "axis"_a = nb::none();
  const auto first_axis = "axis"_a = 0;
  const nb::kw_only keywords;

  define(module, "reshape", adapt(reshape_or_copy), x, "shape"_a, keywords, "copy"_a = nb::none());
  array_class().def(
      "reshape",
      [](nb::handle self, const nb::args& shape) {
        return adapt(reshape)({self}, {shape.size() == 1 ? shape[0].ptr() : shape.ptr()});
      },
      "shape"_a);
  define(module, "expand_dims", adapt(expand_dims), x, first_axis);
  define(module, "squeeze", adapt(squeeze), x, any_axis);
  array_class().def("squeeze", adapt(squeeze), any_axis);
  define(module, "permute_dims", adapt(permute_dims), x, "axes"_a);
  define(module, "matrix_transpose", adapt(matrix_transpose), x);
  define(module, "moveaxis", adapt(moveaxis), positional("x"_a, "source"_a, "destination"_a));
  define(module, "flip", adapt(flip), x, keywords, any_axis);
  define(module, "roll", adapt(roll_axes), x, "shift"_a, keywords, any_axis);

  define(module, "broadcast_to", adapt(broadcast_to), x, "shape"_a);
  module.def(
      "broadcast_shapes", [](const nb::args& shapes) { return adapt(broadcast_shapes)({shapes}); },
      "shapes"_a);
  module.def(
      "broadcast_arrays", [](const nb::args& arrays) { return adapt(broadcast_arrays)({arrays}); },
      "arrays"_a);
  define(module, "tile", adapt(tile), positional("x"_a, "repetitions"_a));
  define(module, "repeat", adapt(repeat), positional("x"_a, "repeats"_a), keywords, any_axis);

  define(module, "concat", adapt(concat), positional("arrays"_a), keywords, "axis"_a.none() = 0);
  define(module, "stack", adapt(stack), positional("arrays"_a), keywords, first_axis);
  define(module, "unstack", adapt(unstack), x, keywords, first_axis);
  define(module, "split", split_either_way, positional("x"_a, "indices_or_sections"_a), keywords, first_axis,
         "Cut into this many equal parts, or before each of these positions.");
  define(module, "pad", adapt(pad), x, "pad_width"_a, keywords, "constant_values"_a = 0);

  const auto picking = positional("x"_a, "indices"_a);
  define(module, "take", adapt(take), picking, keywords, any_axis);
  define(module, "take_along_axis", adapt(take_along_axis), picking, keywords, "axis"_a = -1);
  define(module, "slice_update", adapt(slice_update), positional("x"_a, "index"_a.none(), "value"_a),
         "`x` with `value` in place of `x[index]`. In place in a compiled function to which `x` is donated.");
}

}  // namespace samebits::python
