#include <array>

#include "convert.h"
#include "foreign.h"
#include "module.h"

namespace samebits::python {
namespace {

constexpr int kDTypeCount = static_cast<int>(DType::Float8E5M2) + 1;

/// A dtype equals NumPy's and hashes like it, so it is found in a dict whose keys are NumPy's dtypes.
void bind_equality(nb::enum_<DType>& type) {
  std::array<std::int64_t, kDTypeCount> hashes{};
  for (int code = 0; code < kDTypeCount; ++code)
    hashes[code] =
        nb::cast<std::int64_t>(numpy_support("dtype_hash")(std::string(name(static_cast<DType>(code)))));
  const auto equals = [](nb::handle self, nb::handle other) -> nb::object {
    if (other.type().is(self.type())) return nb::bool_(self.is(other));
    return numpy_support("equals_numpy_dtype")(self, other);
  };
  // Within this class, `bool` alone names a member.
  type.def("__eq__", equals, nb::arg().none(),
           nb::sig("def __eq__(self, other: object, /) -> samebits.typing._Bool"))
      .def("__hash__", [hashes](DType dtype) { return hashes[static_cast<int>(dtype)]; });
}

}  // namespace

void bind_dtype(nb::module_& module) {
  nb::enum_<DType> type(module, "DType", "The type of an array's elements.");
  for (int code = 0; code < kDTypeCount; ++code) {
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
  bind_equality(type);
  import_numpy();

  module.def("_as_dtype", [](Argument<DType> dtype) { return *dtype; });
  module.def("_promote", [](DType a, DType b) { return result_type(a, b); });
}

}  // namespace samebits::python
