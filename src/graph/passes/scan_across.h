#pragma once

#include "core/target.h"
#include "graph/graph.h"
#include "symbolic/guards.h"

namespace samebits::graph {

/// A running sum along any axis but the last is traced between two transpositions. A CPU can do without
/// both, with a vector's lanes across the later axes.
Graph scan_across_rows(const Graph& graph, const Target& target, symbolic::Assumptions& assumptions);

}  // namespace samebits::graph
