#include "samebits/audit.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "function.h"
#include "messages.h"
#include "module.h"

namespace samebits::python {
namespace {

/// The library audits a trace. Whether that stands for the Python function is for samebits._audit to say.
struct Report : AuditReport {
  std::string behavior;
};

}  // namespace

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

  nb::class_<Report>(module, "AuditReport", "What `audit` found. As a bool, it is `ok`.")
      .def_ro("ok", &Report::ok, "Whether every difference is one that the device declares.")
      .def_ro("device", &Report::device, "The name of the device that ran the call.")
      .def_ro("operations", &Report::operations, "The number of operations in the call.")
      .def_ro("difference", &Report::difference,
              "The first difference that the device does not declare, or else the first that it does.")
      .def_ro("behavior", &Report::behavior,
              "How the call departs from running the Python function itself, or an empty string.")
      .def("_fail",
           [](Report& self, const nb::str& behavior) {
             self.ok = false;
             self.behavior = printable(behavior);
           })
      .def("__bool__", [](const Report& self) { return self.ok; })
      .def("__repr__", [](const Report& self) {
        return self.behavior.empty() ? to_string(self) : "FAILED on " + self.device + ": " + self.behavior;
      });

  module.def("_audit",
             [](FunctionCache& cache, nb::handle callable, const nb::args& args, const nb::kwargs& kwargs) {
               return with_flat_call({cache, callable, args, kwargs}, [&](const FlatCall& flat) {
                 return Report{without_gil([&] { return audit(cache.function, flat.get()); }), {}};
               });
             });
}

}  // namespace samebits::python
