#pragma once

#include "core/target.h"
#include "kernel/ir.h"

/// The steps of `legalize`, one a file. Each may rely on those that run before it.
namespace samebits::kernel {

/// Throws if the kernel needs a type, a feature or a size that the target lacks.
void check_support(const Kernel& kernel, const Target& target);

Kernel lower_matrix_operations(Kernel kernel, const Target& target);
Kernel run_threads_as_lanes(Kernel kernel, const Target& target);
Kernel lower_narrow_floats(Kernel kernel, const Target& target);
Kernel expand_functions(Kernel kernel, const Target& target);
Kernel lower_casts(Kernel kernel, const Target& target);
Kernel make_arithmetic_exact(Kernel kernel, const Target& target);
Kernel lower_integer_operations(Kernel kernel, const Target& target);
Kernel lower_dots(Kernel kernel, const Target& target);
Kernel lower_float_minimum(Kernel kernel, const Target& target);
Kernel lower_floats_to_bits(Kernel kernel, const Target& target);
Kernel lower_bools(Kernel kernel, const Target& target);
Kernel lower_warp_operations(Kernel kernel, const Target& target);
Kernel loop_over_threads(Kernel kernel, const Target& target);
Kernel spill_private_arrays(Kernel kernel, const Target& target);
Kernel widen_small_integers(Kernel kernel, const Target& target);
Kernel scalarize(Kernel kernel, const Target& target);
Kernel remove_dead_code(Kernel kernel, const Target& target);

}  // namespace samebits::kernel
