#pragma once

#include "graph/graph.h"
#include "symbolic/guards.h"

namespace samebits::graph {

/// Whether the sizes of a node that `fits` agree with its inputs', and keep its accesses in range. The answer
/// holds for all calls that pass the guards that it records.
///
/// Operations check their own arguments, so this is for graphs that come from elsewhere.
bool has_sound_sizes(const Site& site, const Operation& operation, symbolic::Assumptions& assumptions);

}  // namespace samebits::graph
