#pragma once

#include "core/target.h"
#include "graph/graph.h"
#include "graph/guards.h"

namespace samebits::schedule {

/// A kernel gives each row to one group, so a few very long rows would leave most of a device idle. This
/// turns such a reduction into two, over pieces of the row and then over their results, in the contract's
/// order.
graph::Graph split_long_reductions(const graph::Graph& graph, const Target& target,
                                   graph::Assumptions& assumptions);

}  // namespace samebits::schedule
