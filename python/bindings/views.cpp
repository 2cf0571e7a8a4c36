#include "samebits/ops/views.h"

#include "convert.h"
#include "module.h"
#include "samebits/ops/indexing.h"

namespace samebits::python {
namespace {

using namespace nb::literals;

Array reshape_or_copy(const Array& x, const Shape& shape, bool copy) {
  return copy ? reshape(x, shape).copy() : reshape(x, shape);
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
  const auto any_axis = "axis"_a = nb::none();
  const nb::kw_only keywords;

  module.def("reshape", adapt(reshape_or_copy), "x"_a, "shape"_a, keywords, "copy"_a = nb::none());
  nb::borrow<nb::class_<Array>>(nb::type<Array>()).def("reshape", [](nb::handle self, const nb::args& shape) {
    return adapt(reshape)({self}, {shape.size() == 1 ? shape[0].ptr() : shape.ptr()});
  });
  module.def("expand_dims", adapt(expand_dims), "x"_a, "axis"_a = 0);
  def_with_method(module, "squeeze", adapt(squeeze), any_axis);
  module.def("permute_dims", adapt(permute_dims), "x"_a, "axes"_a);
  module.def("matrix_transpose", adapt(matrix_transpose), "x"_a);
  module.def("moveaxis", adapt(moveaxis), "x"_a, "source"_a, "destination"_a);
  module.def("flip", adapt(flip), "x"_a, any_axis);
  module.def("roll", adapt(roll_axes), "x"_a, "shift"_a, any_axis);

  module.def("broadcast_to", adapt(broadcast_to), "x"_a, "shape"_a);
  module.def("broadcast_shapes", [](const nb::args& shapes) { return adapt(broadcast_shapes)({shapes}); });
  module.def("broadcast_arrays", [](const nb::args& arrays) { return adapt(broadcast_arrays)({arrays}); });
  module.def("tile", adapt(tile), "x"_a, "repetitions"_a);
  module.def("repeat", adapt(repeat), "x"_a, "repeats"_a, any_axis);

  module.def("concat", adapt(concat), "arrays"_a, "axis"_a.none() = 0);
  module.def("stack", adapt(stack), "arrays"_a, "axis"_a = 0);
  module.def("unstack", adapt(unstack), "x"_a, "axis"_a = 0);
  module.def("split", split_either_way, "x"_a, "indices_or_sections"_a, "axis"_a = 0,
             "Cut into this many equal parts, or before each of these positions.");
  module.def("pad", adapt(pad), "x"_a, "pad_width"_a, keywords, "constant_values"_a = 0);

  module.def("take", adapt(take), "x"_a, "indices"_a, any_axis);
  module.def("take_along_axis", adapt(take_along_axis), "x"_a, "indices"_a, "axis"_a = -1);
  module.def(
      "slice_update", adapt(slice_update), "x"_a, "index"_a.none(), "value"_a,
      "`x` with `value` in place of `x[index]`. In place in a compiled function to which `x` is donated.");
}

}  // namespace samebits::python
