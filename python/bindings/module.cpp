#include "module.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "samebits/audit.h"
#include "samebits/error.h"

#ifdef SAMEBITS_HAS_COMMAND
#include "command.h"
#endif

namespace samebits::python {
namespace {

template <class Exception>
bool is(const Error& error) {
  return dynamic_cast<const Exception*>(&error) != nullptr;
}

/// The class in samebits.errors.
const char* class_name(const Error& error) {
  if (is<ShapeError>(error)) return "ShapeError";
  if (is<ValueError>(error)) return "ValueError";
  if (is<TypeError>(error)) return "TypeError";
  if (is<IndexError>(error)) return "IndexError";
  if (is<DeviceError>(error)) return "DeviceError";
  if (is<TraceError>(error)) return "TraceError";
  if (is<OutOfMemoryError>(error)) return "OutOfMemoryError";
  if (is<KernelError>(error)) return "KernelError";
  if (is<AuditError>(error)) return "AuditError";
  return "Error";
}

void translate(const std::exception_ptr& exception, void* errors) {
  try {
    std::rethrow_exception(exception);
  } catch (const Error& error) {
    const nb::object type = nb::getattr(static_cast<PyObject*>(errors), class_name(error));
    PyErr_Format(type.ptr(), "%s", error.what());  // unlike PyErr_SetString, it survives bad UTF-8
  }
}

int run_command([[maybe_unused]] const std::vector<std::string>& arguments) {
#ifdef SAMEBITS_HAS_COMMAND
  std::vector<const char*> argv{"samebits"};
  for (const std::string& argument : arguments) argv.push_back(argument.c_str());
  return cli::run(static_cast<int>(argv.size()), argv.data());
#else
  throw Error("this build has no samebits command, because CLI11 or nlohmann-json was missing");
#endif
}

}  // namespace
}  // namespace samebits::python

NB_MODULE(_core, module) {  // NOLINT(performance-unnecessary-value-param)
  using namespace samebits::python;
  // Other libraries and daemon threads may rightly hold arrays until the process ends.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate, nb::module_::import_("samebits.errors").release().ptr());

  bind_dtype(module);
  bind_device(module);
  bind_symbol(module);
  bind_array(module);
  bind_quantized(module);
  bind_operations(module);
  bind_function(module);
  bind_audit(module);
  add_introspection();
  module.def("_max_rank", [] { return samebits::kMaxRank; });
  module.def("_run_command", run_command);
}
