#include "convert.h"
#include "foreign.h"
#include "module.h"

namespace samebits::python {

void bind_dtype(nb::module_& module) {
  nb::enum_<DType> type(module, "DType", "The type of an array's elements.");
  for (int code = 0; code <= static_cast<int>(DType::Float8E5M2); ++code) {
    const auto dtype = static_cast<DType>(code);
    type.value(std::string(name(dtype)).c_str(), dtype);
  }
  type.def("__str__", [](DType dtype) { return std::string(name(dtype)); })
      .def("__repr__", [](DType dtype) { return "samebits." + std::string(name(dtype)); })
      .def_prop_ro("itemsize", item_size, "Bytes per element.")
      .def_prop_ro(
          "dtype", [](DType dtype) { return numpy_support("numpy_dtype")(std::string(name(dtype))); },
          nb::sig("def dtype(self) -> numpy.dtype[typing.Any]"),
          "NumPy's counterpart, through which NumPy accepts this object as a dtype.");
  import_numpy();

  module.def("_as_dtype", [](Argument<DType> dtype) { return *dtype; });
  module.def("_promote", [](DType a, DType b) { return result_type(a, b); });
}

}  // namespace samebits::python
