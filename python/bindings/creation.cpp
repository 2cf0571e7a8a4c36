#include "samebits/ops/creation.h"

#include "convert.h"
#include "module.h"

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

}  // namespace

void bind_creation(nb::module_& module) {
  const auto dtype = "dtype"_a = nb::none();
  const auto device = "device"_a = nb::none();
  const nb::kw_only keywords;

  module.def("zeros", adapt(create<zeros>), "shape"_a, keywords, dtype, device);
  module.def("ones", adapt(create<ones>), "shape"_a, keywords, dtype, device);
  module.def("empty", adapt(create<empty>), "shape"_a, keywords, dtype, device);
  module.def("full", adapt(full), "shape"_a, "fill_value"_a, keywords, dtype, device);
  module.def("zeros_like", adapt(zeros_like), "x"_a, keywords, dtype, device);
  module.def("ones_like", adapt(ones_like), "x"_a, keywords, dtype, device);
  module.def("empty_like", adapt(empty_like), "x"_a, keywords, dtype, device);
  module.def("full_like", adapt(full_like), "x"_a, "fill_value"_a, keywords, dtype, device);
  module.def("arange", adapt(range), "start"_a, "stop"_a = nb::none(), "step"_a = 1, keywords, dtype, device);
  module.def("linspace", adapt(spaced), "start"_a, "stop"_a, "num"_a, keywords, dtype, device,
             "endpoint"_a = true);
  module.def("eye", adapt(diagonal), "n_rows"_a, "n_cols"_a = nb::none(), keywords, "k"_a = 0, dtype, device);
  module.def("tril", adapt(tril), "x"_a, keywords, "k"_a = 0);
  module.def("triu", adapt(triu), "x"_a, keywords, "k"_a = 0);
}

}  // namespace samebits::python
