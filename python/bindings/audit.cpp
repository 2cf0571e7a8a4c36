#include "samebits/audit.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "function.h"
#include "module.h"

namespace samebits::python {

void bind_audit(nb::module_& module) {
  nb::class_<Difference>(module, "Difference",
                         "An element on which the ways of running an operation disagree.")
      .def_ro("operation", &Difference::operation, "The operation's name, such as `add`, `astype` or `sum`.")
      .def_ro("dtype", &Difference::dtype, "The dtype of the operation's result.")
      .def_ro("index", &Difference::index, "The element's position in that result.")
      .def_prop_ro(
          "inputs",
          [](const Difference& self) {
            nb::list inputs;
            for (const auto& [dtype, bits] : self.inputs) inputs.append(nb::make_tuple(dtype, bits));
            return inputs;
          },
          "The dtype and bits of what an elementwise operation was given there.")
      .def_ro("reference", &Difference::reference, "The element's bits on the reference interpreter.")
      .def_ro("eager", &Difference::eager, "The element's bits when the device runs one operation at a time.")
      .def_ro("compiled", &Difference::compiled,
              "The element's bits when the device runs the compiled function.")
      .def_ro("deviation", &Difference::deviation, "The device's deviation that accounts for it, if any.")
      .def("__repr__", [](const Difference& self) { return to_string(self); });

  nb::class_<AuditReport>(module, "AuditReport", "What `audit` found. As a bool, it is `ok`.")
      .def_ro("ok", &AuditReport::ok, "Whether every difference is one that the device declares.")
      .def_ro("device", &AuditReport::device, "The name of the device that ran the call.")
      .def_ro("operations", &AuditReport::operations, "The number of operations in the call.")
      .def_ro("difference", &AuditReport::difference,
              "The first difference that the device does not declare, or else the first that it does.")
      .def("__bool__", [](const AuditReport& self) { return self.ok; })
      .def("__repr__", [](const AuditReport& self) { return to_string(self); });

  module.def("_audit",
             [](FunctionCache& cache, nb::handle callable, const nb::args& args, const nb::kwargs& kwargs) {
               const FlatCall flat(cache, callable, args, kwargs);
               return without_gil([&] { return audit(cache.function, flat.get()); });
             });
}

}  // namespace samebits::python
