#include <nanobind/stl/vector.h>

#include "convert.h"
#include "module.h"
#include "samebits/streams.h"

namespace samebits::python {
namespace {

using namespace nb::literals;
using NoGil = nb::call_guard<ReleasedGil>;

/// A StreamScope that a `with` statement can end.
struct Stream {
  std::optional<StreamScope> scope;
};

void bind_support(nb::module_& module) {
  nb::enum_<Support>(module, "Support",
                     "Whether a device has a feature, and whether the compiler emulates it.")
      .value("absent", Support::Absent)
      .value("emulated", Support::Emulated)
      .value("native", Support::Native);
  nb::class_<TypeSupport>(module, "TypeSupport", "What a device can do with one dtype.")
      .def_ro("buffer", &TypeSupport::buffer, "Holding arrays of it.")
      .def_ro("conversion", &TypeSupport::conversion, "Casting to and from it.")
      .def_ro("arithmetic", &TypeSupport::arithmetic, "Computing in it.")
      .def_ro("dot_product", &TypeSupport::dot_product, "Summing products of it.")
      .def("__repr__", [](nb::handle self) {
        return nb::str(
                   "TypeSupport(buffer={0.buffer.name}, conversion={0.conversion.name}, "
                   "arithmetic={0.arithmetic.name}, dot_product={0.dot_product.name})")
            .format(self);
      });
}

}  // namespace

void bind_device(nb::module_& module) {
  bind_support(module);
  nb::class_<Device>(module, "Device", "A place where arrays live and kernels run. It equals its name.",
                     nb::is_final())
      .def(
          "__init__",
          [](Device* self, Argument<std::optional<Device>> name) {
            new (self) Device((*name).value_or(Device()));
          },
          "name"_a = nb::none(),
          "Open 'cpu', 'reference', 'cuda', 'hip', 'metal' or 'webgpu'; by default the CPU.\n\n"
          "A GPU may have an ordinal, as in 'cuda:1'. If it does not open, a DeviceError gives the reason.")
      .def_prop_ro("name", &Device::name, "The name by which it is opened.")
      .def_prop_ro(
          "description", [](Device self) { return without_gil([&] { return self.description(); }); },
          "The hardware and its driver.")
      .def_prop_ro(
          "deviations", [](Device self) { return without_gil([&] { return self.deviations(); }); },
          "The ways in which this device departs from the numerics contract.")
      .def(
          "support",
          [](Device self, Argument<DType> dtype) {
            return without_gil([&, type = *dtype] { return self.support(type); });
          },
          "dtype"_a, "What this device can do with `dtype`.")
      .def("synchronize", &Device::synchronize, NoGil(),
           "Wait for queued work, and raise the IndexError of any index that was out of range.")
      .def("__str__", &Device::name)
      .def("__repr__", [](Device self) { return "Device('" + self.name() + "')"; })
      .def("__hash__", [](Device self) { return nb::hash(nb::cast(self.name())); })
      .def("__reduce__",
           [](Device self) { return nb::make_tuple(nb::type<Device>(), nb::make_tuple(self.name())); })
      .def(
          "__eq__",
          [](Device self, nb::handle other) {
            return nb::isinstance<Device>(other) ? self == nb::cast<Device>(other)
                                                 : nb::cast(self.name()).equal(other);
          },
          nb::arg().none());

  nb::class_<Stream>(module, "_Stream")
      .def("__init__",
           [](Stream* self, Device device, std::uintptr_t handle) {
             new (self)
                 Stream{std::optional<StreamScope>(std::in_place, device, reinterpret_cast<void*>(handle))};
           })
      .def("close", [](Stream& self) { self.scope.reset(); });

  module.def("devices", devices, NoGil(), "Every device that opens on this machine.");
  module.def(
      "missing_devices",
      [] {
        nb::typed<nb::dict, std::string, std::string> reasons;
        for (const auto& [name, reason] : without_gil(missing_devices)) reasons[name.c_str()] = reason;
        return reasons;
      },
      "The backends that do not open here, each with the reason.");
  module.def("_synchronize_all", synchronize, NoGil());
  module.def("_release_memory", [](Device device) { device.release_memory(); }, NoGil());
  module.def("_release_all_memory", release_memory, NoGil());
  module.def("thread_count", thread_count, NoGil(), "The most threads that a CPU kernel uses.");
  module.def("set_thread_count", set_thread_count, "count"_a, NoGil(),
             "Limit the threads that a CPU kernel uses. No result depends on their number.");
}

}  // namespace samebits::python
