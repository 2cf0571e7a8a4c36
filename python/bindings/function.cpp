#include "function.h"

#include "convert.h"
#include "module.h"

namespace samebits::python {
namespace {

nb::object run(const FlatCall& flat, std::span<const Array> outputs = {}) {
  Function::Results results = without_gil([&] { return flat.cache().function(flat.get(outputs)); });
  const auto& outcome = *static_cast<const Outcome*>(results.context.get());
  flat.check_assignments(outcome);
  return outcome.replay(flat.arguments(), std::move(results.arrays));
}

nb::object call(FunctionCache& cache, nb::handle callable, const nb::args& args, const nb::kwargs& kwargs) {
  return with_flat_call({cache, callable, args, kwargs, {}, true},
                        [](const FlatCall& flat) { return run(flat); });
}

void collect_arrays(nb::handle tree, std::vector<Array>& arrays) {
  if (tree.is_none()) return;
  if (!is_container(tree)) return arrays.push_back(from_python<Array>(tree));
  const Nested nested;
  for (const Item& item : items_of(tree)) collect_arrays(item.value, arrays);
}

void call_into(FunctionCache& cache, nb::handle out, nb::handle callable, const nb::args& args,
               const nb::kwargs& kwargs) {
  std::vector<Array> outputs;
  collect_arrays(out, outputs);
  if (outputs.empty()) throw ValueError("no output array was given");
  with_flat_call({cache, callable, args, kwargs, out, true},
                 [&](const FlatCall& flat) { run(flat, outputs); });
}

template <auto kQuestion>
auto ask(FunctionCache& cache, nb::handle callable, const nb::args& args, const nb::kwargs& kwargs) {
  return with_flat_call({cache, callable, args, kwargs}, [&](const FlatCall& flat) {
    return without_gil([&] { return std::invoke(kQuestion, cache.function, flat.get()); });
  });
}

std::string source(FunctionCache& cache, const std::string& target, nb::handle callable, const nb::args& args,
                   const nb::kwargs& kwargs) {
  return with_flat_call({cache, callable, args, kwargs}, [&](const FlatCall& flat) {
    return without_gil([&] { return cache.function.source(target, flat.get()); });
  });
}

// A static argument or a result may refer back to the compiled function.
int traverse(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  if (!nb::inst_ready(self)) return 0;
  const FunctionCache& cache = *nb::inst_ptr<FunctionCache>(self);
  Py_VISIT(cache.state.ptr());
  if (cache.instance) Py_VISIT(cache.instance->references().ptr());
  for (const auto& [outcome, objects] : cache.outcomes) {
    if (!outcome.expired()) Py_VISIT(objects);
  }
  return cache.statics.traverse(visit, arg);
}

const PyType_Slot kCacheSlots[] = {{Py_tp_traverse, reinterpret_cast<void*>(traverse)}, {0, nullptr}};

}  // namespace

void bind_function(nb::module_& module) {
  module.def("_is_tracing", is_tracing);
  module.def("_set_compile_enabled", set_compile_enabled);
  nb::class_<Stats>(module, "Stats", "What a compiled function has cost so far.")
      .def_ro("traces", &Stats::traces, "Times the Python function ran.")
      .def_ro("compiles", &Stats::compiles, "Kernels that went through a backend's compiler.")
      .def_ro("disk_hits", &Stats::disk_hits, "Kernels loaded from the disk cache.")
      .def_ro("tuned", &Stats::tuned, "Kernels with a tuned schedule, whether timed now or found on disk.")
      .def_ro("trials", &Stats::trials, "Schedules that the tuner timed.")
      .def("__repr__", [](const Stats& self) {
        return nb::str("Stats(traces={}, compiles={}, disk_hits={}, tuned={}, trials={})")
            .format(self.traces, self.compiles, self.disk_hits, self.tuned, self.trials);
      });

  nb::class_<FunctionCache>(module, "_FunctionCache", nb::type_slots(kCacheSlots))
      .def("__init__",
           [](FunctionCache* self, const std::string& name, bool shapeless, bool tune, nb::handle donated,
              const nb::tuple& state) {
             new (self) FunctionCache{Function(nullptr, {.shapeless = shapeless, .name = name, .tune = tune}),
                                      checked(PyFrozenSet_New(donated.ptr())),
                                      state.empty() ? nb::object() : nb::object(state)};
           })
      .def("__call__", call, nb::sig("def __call__(self, *args: object, **kwargs: object) -> typing.Any"))
      .def("into", call_into)
      .def("prepare", prepare)
      .def("explain", ask<&Function::explain>)
      .def("kernel_count", ask<&Function::kernel_count>)
      .def("source", source)
      .def_prop_ro("shapeless", [](const FunctionCache& self) { return self.function.options().shapeless; })
      .def_prop_ro("has_state", [](const FunctionCache& self) { return self.state.is_valid(); })
      .def_ro("donated", &FunctionCache::donated)
      .def_ro("known_difference", &FunctionCache::known_difference)
      .def_prop_ro("changes_objects",
                   [](const FunctionCache& self) { return self.changes_objects || self.state.is_valid(); })
      .def(
          "stats", [](const FunctionCache& self) { return self.function.stats(); },
          nb::call_guard<ReleasedGil>());
}

}  // namespace samebits::python
