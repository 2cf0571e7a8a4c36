#include "samebits/ops/reductions.h"

#include "convert.h"
#include "module.h"

namespace samebits::python {

void bind_reductions(nb::module_& module) {
  using namespace nb::literals;
  const auto axis = "axis"_a = nb::none();
  const auto last_axis = "axis"_a.none() = -1;
  const auto keepdims = "keepdims"_a = false;
  const auto dtype = "dtype"_a = nb::none();
  const auto correction = "correction"_a = 0;
  const nb::kw_only keywords;

  def_with_method(module, "sum", adapt(sum), axis, keywords, keepdims, dtype);
  def_with_method(module, "prod", adapt(prod), axis, keywords, keepdims, dtype);
  def_with_method(module, "min", adapt(min), axis, keywords, keepdims);
  def_with_method(module, "max", adapt(max), axis, keywords, keepdims);
  def_with_method(module, "argmin", adapt(argmin), axis, keywords, keepdims);
  def_with_method(module, "argmax", adapt(argmax), axis, keywords, keepdims);
  def_with_method(module, "any", adapt(any), axis, keywords, keepdims);
  def_with_method(module, "all", adapt(all), axis, keywords, keepdims);
  def_with_method(module, "mean", adapt(mean), axis, keywords, keepdims);
  def_with_method(module, "var", adapt(var), axis, keywords, keepdims, correction);
  def_with_method(module, "std", adapt(stddev), axis, keywords, keepdims, correction);
  module.def("count_nonzero", adapt(count_nonzero), "x"_a, axis, keywords, keepdims);
  module.def("logsumexp", adapt(logsumexp), "x"_a, axis, keywords, keepdims);
  module.def("softmax", adapt(softmax), "x"_a, last_axis);
  module.def("log_softmax", adapt(log_softmax), "x"_a, last_axis);
  module.def("cumulative_sum", adapt(cumulative_sum), "x"_a, axis, keywords, dtype,
             "include_initial"_a = false);
  module.def("matmul", adapt(matmul), "x1"_a, "x2"_a);
  module.def("vecdot", adapt(vecdot), "x1"_a, "x2"_a, "axis"_a = -1);
}

}  // namespace samebits::python
