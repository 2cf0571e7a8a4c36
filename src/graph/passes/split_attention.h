#pragma once

#include "core/target.h"
#include "graph/graph.h"
#include "symbolic/guards.h"

namespace samebits::graph {

/// A few queries would leave most of a device idle, however many keys they have. This marks such attention to
/// have its segments summed side by side, and merged by a second kernel.
void split_attention(Graph& graph, const Target& target, symbolic::Assumptions& assumptions);

}  // namespace samebits::graph
