#include "samebits/ops/creation.h"

#include "convert.h"
#include "module.h"
#include "signature.h"

namespace samebits::python {
namespace {

using namespace nb::literals;
using OptionalDType = std::optional<DType>;
using OptionalDevice = std::optional<Device>;

// Python's signatures take None for the default dtype.

template <Array (*kCreate)(const Shape&, DType, OptionalDevice)>
Array create(const Shape& shape, OptionalDType dtype, OptionalDevice device) {
  return kCreate(shape, dtype.value_or(DType::Float32), device);
}

Array range(const Scalar& start, const std::optional<Scalar>& stop, const Scalar& step, OptionalDType dtype,
            OptionalDevice device) {
  return stop ? arange(start, *stop, step, dtype, device) : arange(0, start, step, dtype, device);
}

Array spaced(const Scalar& start, const Scalar& stop, const Dim& count, OptionalDType dtype,
             OptionalDevice device, bool endpoint) {
  return linspace(start, stop, count, dtype.value_or(DType::Float32), device, endpoint);
}

Array diagonal(const Dim& rows, const std::optional<Dim>& columns, const Dim& k, OptionalDType dtype,
               OptionalDevice device) {
  return eye(rows, columns, k, dtype.value_or(DType::Float32), device);
}

ArrayTuple grids(const nb::args& arrays, const std::string& indexing) {
  if (indexing != "xy" && indexing != "ij")
    throw ValueError("meshgrid: indexing is 'xy' or 'ij', not '" + indexing + "'");
  return adapt(meshgrid)({arrays}, {nb::bool_(indexing == "xy")});
}

}  // namespace

void bind_creation(nb::module_& module) {
  const auto x = positional("x"_a);
  const auto dtype = "dtype"_a = nb::none();
  const auto device = "device"_a = nb::none();
  const nb::kw_only keywords;

  module.def("zeros", adapt(create<zeros>), "shape"_a, keywords, dtype, device);
  module.def("ones", adapt(create<ones>), "shape"_a, keywords, dtype, device);
  module.def("empty", adapt(create<empty>), "shape"_a, keywords, dtype, device);
  module.def("full", adapt(full), "shape"_a, "fill_value"_a, keywords, dtype, device);
  define(module, "zeros_like", adapt(zeros_like), x, keywords, dtype, device);
  define(module, "ones_like", adapt(ones_like), x, keywords, dtype, device);
  define(module, "empty_like", adapt(empty_like), x, keywords, dtype, device);
  define(module, "full_like", adapt(full_like), x, "fill_value"_a, keywords, dtype, device);
  define(module, "arange", adapt(range), positional("start"_a), "stop"_a = nb::none(), "step"_a = 1, keywords,
         dtype, device);
  define(module, "linspace", adapt(spaced), positional("start"_a, "stop"_a), "num"_a, keywords, dtype, device,
         "endpoint"_a = true);
  module.def("meshgrid", grids, "arrays"_a, "indexing"_a = "xy");
  define(module, "eye", adapt(diagonal), positional("n_rows"_a, "n_cols"_a = nb::none()), keywords, "k"_a = 0,
         dtype, device);
  define(module, "tril", adapt(tril), x, keywords, "k"_a = 0);
  define(module, "triu", adapt(triu), x, keywords, "k"_a = 0);
}

}  // namespace samebits::python
