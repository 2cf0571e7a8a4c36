#pragma once

#include "fusion/plan.h"
#include "module/convention.h"

namespace samebits::compiler {

/// Puts results in the memory of donated inputs of the same dtype and shape. An input will do if no step
/// reads it after the one that makes the result, and that one at most reads each element just to replace it.
void reuse_donated_inputs(fusion::Plan& plan, const graph::Graph& graph, const LayoutConvention& layouts);

/// The same for a map's large temporaries, which take the memory of those that it is the last to read. A CPU
/// then writes lines that are in its cache already.
void reuse_temporaries(fusion::Plan& plan);

}  // namespace samebits::compiler
