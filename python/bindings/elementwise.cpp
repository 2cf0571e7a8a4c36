#include "convert.h"
#include "module.h"
#include "samebits/ops/tables.h"

namespace samebits::python {
namespace {

using namespace nb::literals;

Array cast(const Array& x, DType dtype, bool saturate, bool /*copy*/, std::optional<Device> device) {
  return astype(device ? x.to(*device) : x, dtype, saturate);
}

}  // namespace

void bind_elementwise(nb::module_& module) {
  for (const auto& [name, function] : kUnaryOperations) module.def(name, adapt(function), "x"_a);
  for (const auto& [name, function] : kBinaryOperations) module.def(name, adapt(function), "x1"_a, "x2"_a);
  module.def("where", adapt(where), "condition"_a, "x1"_a, "x2"_a);
  module.def("fma", adapt(samebits::fma), "x1"_a, "x2"_a, "x3"_a, "x1 * x2 + x3, rounded once.");
  module.def("clip", adapt(clip), "x"_a, "min"_a = nb::none(), "max"_a = nb::none());
  module.def("bitcast", adapt(bitcast), "x"_a, "dtype"_a,
             "The same bits as another dtype of the same width.");
  def_with_method(
      module, "astype", adapt(cast), "dtype"_a, nb::kw_only(), "saturate"_a = false, "copy"_a = true,
      "device"_a = nb::none(),
      "Cast. With `saturate`, a value beyond the range of `dtype` becomes the nearest within it.");
}

}  // namespace samebits::python
