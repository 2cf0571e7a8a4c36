#pragma once

#include "core/target.h"
#include "fusion/plan.h"
#include "symbolic/guards.h"

namespace samebits::compiler {

/// A running sum gives each row to one workgroup, so a few very long rows would leave most of a device idle.
/// This turns such a step into three: the tiles' totals, the one chain of additions across them that the
/// contract's order demands, and then every tile on its own.
void split_long_scans(fusion::Plan& plan, const Target& target, symbolic::Assumptions& assumptions);

}  // namespace samebits::compiler
