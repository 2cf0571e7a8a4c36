#pragma once

#include "core/target.h"
#include "graph/graph.h"
#include "symbolic/guards.h"

namespace samebits::graph {

/// A kernel gives each row to one group, so a few very long rows would leave most of a device idle. This
/// turns such a reduction into two, over pieces of the row and then over their results, in the contract's
/// order.
Graph split_long_reductions(const Graph& graph, const Target& target, symbolic::Assumptions& assumptions);

}  // namespace samebits::graph
