#include "module.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "messages.h"
#include "samebits/detail/binding.h"
#include "samebits/error.h"
#include "tree.h"

#ifdef SAMEBITS_HAS_COMMAND
#include "command.h"
#endif

namespace samebits::python {
namespace {

int run_command([[maybe_unused]] const std::vector<nb::bytes>& arguments) {
#ifdef SAMEBITS_HAS_COMMAND
  std::vector<const char*> argv{"samebits"};
  for (const nb::bytes& argument : arguments) argv.push_back(argument.c_str());
  return cli::run(static_cast<int>(argv.size()), argv.data());
#else
  throw Error("this build has no samebits command, because CLI11 was missing");
#endif
}

}  // namespace
}  // namespace samebits::python

NB_MODULE(_core, module) {  // NOLINT(performance-unnecessary-value-param)
  using namespace samebits::python;
  // Other libraries and daemon threads may rightly hold arrays until the process ends.
  nb::set_leak_warnings(false);
  translate_errors();
  import_tree_types();
  samebits::detail::set_interrupt_check(check_signals);

  bind_dtype(module);
  bind_device(module);
  bind_symbol(module);
  bind_array(module);
  bind_quantized(module);
  bind_operations(module);
  bind_function(module);
  bind_trees(module);
  bind_transforms(module);
  bind_kernels(module);
  bind_exports(module);
  bind_audit(module);
  add_introspection();
  module.def("_max_rank", [] { return samebits::kMaxRank; });
  module.def("_run_command", run_command);
}
