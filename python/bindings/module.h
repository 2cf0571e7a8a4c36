#pragma once

#include "gil.h"
#include "samebits/array.h"

namespace samebits::python {

// The parts of samebits._core, a file each.
void bind_dtype(nb::module_& module);
void bind_device(nb::module_& module);
void bind_symbol(nb::module_& module);
void bind_array(nb::module_& module);
void bind_indexing(nb::module_& module, nb::class_<Array>& type);
void bind_quantized(nb::module_& module);
void bind_operations(nb::module_& module);
void bind_function(nb::module_& module);
void bind_trees(nb::module_& module);
void bind_transforms(nb::module_& module);
void bind_kernels(nb::module_& module);
void bind_exports(nb::module_& module);
void bind_audit(nb::module_& module);
void add_introspection();

}  // namespace samebits::python
