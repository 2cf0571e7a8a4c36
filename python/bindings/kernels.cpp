// The recorder of hand-written kernels, on which samebits.lang builds its values.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "convert.h"
#include "module.h"
#include "samebits/kernel.h"
#include "symbol.h"

namespace samebits::python {

using lang::recording::AnyTerm;
using lang::recording::Handle;

template <>
struct Parameter<AnyTerm> {
  static constexpr auto kName = nb::detail::const_name("object");
  static AnyTerm from(nb::handle object) {
    if (nb::isinstance<Handle>(object)) return nb::cast<Handle>(object);
    // A kernel has the number as a constant, so a trace around it must be tied to its value.
    if (const std::optional<Scalar> number = as_scalar(concrete(object))) return *number;
    refuse(object, "a value of the kernel, or a plain number");
  }
};

namespace {

void bind_recorder(nb::module_& module) {
  using namespace lang::recording;  // NOLINT(google-build-using-namespace)
  nb::enum_<Role>(module, "_Role")
      .value("Input", Role::Input)
      .value("Output", Role::Output)
      .value("ZeroedOutput", Role::ZeroedOutput)
      .value("Updated", Role::Updated)
      .value("Shared", Role::Shared)
      .value("Local", Role::Local);
  nb::class_<Handle>(module, "_Handle")
      .def("dtype", dtype_of_value)
      .def("lanes", lanes_of)
      .def_static(
          "of", [](Argument<AnyTerm> term, DType dtype, int lanes) { return as_value(*term, dtype, lanes); },
          nb::arg().none(), nb::arg(), nb::arg())
      .def_static("in_common",
                  [](Argument<std::vector<AnyTerm>> terms, int lanes) { return in_common(*terms, lanes); })
      .def_static("apply",
                  [](std::string_view name, const std::vector<Handle>& all) { return apply_all(name, all); })
      .def_static("concat", [](const std::vector<Handle>& parts) { return lang::recording::concat(parts); })
      .def_static("convert", convert)
      .def_static("packed_dot", packed_dot)
      .def_static("scalar_argument", scalar_argument)
      .def("extract", extract)
      .def_static("declare", declare)
      .def("size", size_of)
      .def("long_size", long_size_of)
      .def("load", lang::recording::load)
      .def("store", store)
      .def_static("atomic", atomic)
      .def("variable", variable)
      .def("read", lang::recording::read)
      .def("write", lang::recording::write)
      .def("begin_if", begin_if)
      .def_static("begin_for", begin_for)
      .def_static("begin_loop", begin_loop)
      .def("break_if", break_if)
      .def_static("end", end)
      .def_static("thread_index", thread_index)
      .def_static("group_index", group_index)
      .def_static("group_count", group_count)
      .def_static("group_size", group_size)
      .def_static("barrier", barrier)
      .def("shuffle", shuffle)
      .def("shuffle_xor", shuffle_xor)
      .def("ballot", ballot)
      .def_static("matrix_dot", matrix_dot);
}

ArrayTuple run_kernel(const lang::Kernel& kernel, Argument<std::vector<Operand>> arguments,
                      Argument<std::vector<Shape>> outputs, Argument<Dim> groups, nb::handle device) {
  const lang::Launch launch{*outputs, *groups, from_python<std::optional<Device>>(device)};
  return to_python(without_gil([&, operands = *arguments] { return kernel.run(launch, operands); }));
}

}  // namespace

void bind_kernels(nb::module_& module) {
  bind_recorder(module);
  module.def("_concrete", [](nb::handle object) { return concrete(object); }, nb::arg().none());
  nb::class_<lang::Kernel>(module, "_Kernel")
      .def("__init__",
           [](lang::Kernel* self, nb::handle body, int group_size, bool checked, const std::string& name) {
             const auto record = [&] { call_python(body, nb::tuple(), nb::dict()); };
             new (self) lang::Kernel(lang::Kernel::of<>(record, {group_size, checked, name}));
           })
      .def("run", run_kernel, nb::arg(), nb::arg(), nb::arg(), nb::arg().none())
      .def("source", &lang::Kernel::source, nb::call_guard<ReleasedGil>());
}

}  // namespace samebits::python
