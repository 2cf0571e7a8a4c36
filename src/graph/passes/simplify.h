#pragma once

#include <cstdint>
#include <span>

#include "graph/graph.h"
#include "symbolic/guards.h"

namespace samebits::graph {

/// Unifies equal sizes, folds constants, merges common subexpressions and drops dead code. Every rewrite
/// keeps every bit of every result, which rules out most of algebra: `x + 0` and `x * 0` stay.
Graph simplify(const Graph& graph, const symbolic::Assumptions& assumptions);

}  // namespace samebits::graph
