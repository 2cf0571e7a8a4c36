#include "function.h"

#include "convert.h"
#include "module.h"
#include "symbol.h"

namespace samebits::python {
namespace {

/// Stands for an array in the layout of a result.
nb::handle array_slot;

nb::handle layout_of(const std::shared_ptr<const void>& context) {
  return static_cast<PyObject*>(const_cast<void*>(context.get()));
}

nb::object nest(Function::Results results) {
  auto next = results.arrays.begin();
  return map_leaves(layout_of(results.context), [&](nb::handle leaf) {
    if (const Quantized* weights = as_quantized(leaf)) {
      const std::vector<Operand> remaining(next, results.arrays.end());
      std::span<const Operand> rest = remaining;
      nb::object rebuilt = nb::cast(detail::take_parts(*weights, rest));
      next = results.arrays.end() - std::ssize(rest);
      return rebuilt;
    }
    return leaf.is(array_slot) ? nb::cast(std::move(*next++)) : nb::borrow(leaf);
  });
}

nb::object call(FunctionCache& cache, nb::handle callable, const nb::args& args, const nb::kwargs& kwargs) {
  const FlatCall flat(cache, callable, args, kwargs);
  return nest(without_gil([&] { return cache.function(flat.get()); }));
}

void call_into(FunctionCache& cache, nb::handle out, nb::handle callable, const nb::args& args,
               const nb::kwargs& kwargs) {
  std::vector<Array> outputs;
  map_leaves(out, [&](nb::handle leaf) {
    if (!leaf.is_none()) outputs.push_back(from_python<Array>(leaf));
    return nb::none();
  });
  if (outputs.empty()) throw ValueError("no output array was given");
  const FlatCall flat(cache, callable, args, kwargs);
  without_gil([&] { return cache.function(flat.get(outputs)); });
}

template <auto kQuestion>
auto ask(FunctionCache& cache, nb::handle callable, const nb::args& args, const nb::kwargs& kwargs) {
  const FlatCall flat(cache, callable, args, kwargs);
  return without_gil([&] { return std::invoke(kQuestion, cache.function, flat.get()); });
}

std::string source(FunctionCache& cache, const std::string& target, nb::handle callable, const nb::args& args,
                   const nb::kwargs& kwargs) {
  const FlatCall flat(cache, callable, args, kwargs);
  return without_gil([&] { return cache.function.source(target, flat.get()); });
}

// A static argument or a result may refer back to the compiled function.
int traverse(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  if (!nb::inst_ready(self)) return 0;
  const FunctionCache& cache = *nb::inst_ptr<FunctionCache>(self);
  Py_VISIT(cache.statics.table().ptr());
  for (const FunctionCache::Layout& layout : cache.layouts) {
    if (!layout.owner.expired()) Py_VISIT(layout.object);
  }
  return 0;
}

const PyType_Slot kCacheSlots[] = {{Py_tp_traverse, reinterpret_cast<void*>(traverse)}, {0, nullptr}};

}  // namespace

FlatCall::FlatCall(FunctionCache& cache, nb::handle callable, const nb::args& args, const nb::kwargs& kwargs)
    : cache_(cache),
      callable_(callable),
      args_(args),
      kwargs_(kwargs),
      flat_(cache.statics),
      body_([this](std::span<const Operand> traced) { return trace(traced); }) {
  flat_.operands.reserve(args.size() + kwargs.size());
  for (std::size_t position = 0; position < args.size(); ++position)
    add_argument(nb::int_(position), args[position]);
  if (kwargs.size() == 0) return;  // NOLINT(readability-container-size-empty): older nanobind lacks empty
  flat_.variant += '*';
  for (const auto [name, value] : kwargs) {
    flat_.add_static(name);
    add_argument(name, value);
  }
}

void FlatCall::add_argument(nb::handle position_or_name, nb::handle value) {
  const std::size_t first = flat_.operands.size();
  flat_.add(value);
  if (PySet_Contains(cache_.donated.ptr(), position_or_name.ptr()) != 1) return;
  for (std::size_t i = first; i < flat_.operands.size(); ++i) {
    if (flat_.operands[i].is_array()) donated_.push_back(static_cast<int>(i));
  }
}

Function::Call FlatCall::get(std::span<const Array> outputs) const {
  return {.arguments = flat_.operands,
          .variant = flat_.variant,
          .body = &body_,
          .outputs = outputs,
          .donate = donated_};
}

Function::Results FlatCall::trace(std::span<const Operand> traced) {
  const AcquiredGil gil;
  const auto stand_in = [&](nb::handle leaf) {
    if (const Quantized* weights = as_quantized(leaf)) return nb::cast(detail::take_parts(*weights, traced));
    if (!is_operand(leaf)) return nb::borrow(leaf);
    if (traced.empty()) throw TraceError("the arguments of a compiled function changed during the call");
    const Operand& operand = traced.front();
    traced = traced.subspan(1);
    return operand.is_array() ? nb::cast(operand.array(), nb::rv_policy::copy) : to_python(operand.scalar());
  };
  const nb::object args = map_leaves(args_, stand_in);
  const nb::object result = call_python(callable_, args, map_leaves(kwargs_, stand_in));

  Function::Results results;
  const nb::object layout = map_leaves(result, [&](nb::handle leaf) {
    if (const Quantized* weights = as_quantized(leaf)) {
      std::vector<Operand> parts;
      std::string unused;
      detail::append_parts(*weights, parts, unused);
      for (const Operand& part : parts) results.arrays.push_back(part.array());
      return nb::borrow(leaf);
    }
    const Array* array = as_array(leaf);
    if (array == nullptr) return concrete(leaf);
    results.arrays.push_back(*array);
    return nb::borrow(array_slot);
  });
  const std::shared_ptr<void> shared = share(layout);
  std::erase_if(cache_.layouts, [](const FunctionCache::Layout& old) { return old.owner.expired(); });
  cache_.layouts.push_back({shared, layout.ptr()});
  results.context = shared;
  return results;
}

void bind_function(nb::module_& module) {
  array_slot = nb::module_::import_("builtins").attr("object")().release();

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
           [](FunctionCache* self, const std::string& name, bool shapeless, bool tune, nb::handle donated) {
             new (self) FunctionCache{Function(nullptr, {.shapeless = shapeless, .name = name, .tune = tune}),
                                      checked(PyFrozenSet_New(donated.ptr()))};
           })
      .def("__call__", call, nb::sig("def __call__(self, *args: object, **kwargs: object) -> typing.Any"))
      .def("into", call_into)
      .def("prepare", prepare)
      .def("explain", ask<&Function::explain>)
      .def("kernel_count", ask<&Function::kernel_count>)
      .def("source", source)
      .def(
          "stats", [](const FunctionCache& self) { return self.function.stats(); },
          nb::call_guard<ReleasedGil>());
}

}  // namespace samebits::python
