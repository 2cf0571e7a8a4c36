#pragma once

#include <span>

#include "graph/graph.h"
#include "symbolic/guards.h"

namespace samebits::graph {

/// A maximum, a minimum or a total of integers has the same bits in any order. So where one runs over several
/// axes, this has it take them as they lie in memory. If they do not lie end to end, it reduces the innermost
/// first and then the others, which saves dividing to find each element.
///
/// An input without strides is row-major.
Graph reorder_reductions(const Graph& graph, std::span<const symbolic::Exprs> input_strides,
                         symbolic::Assumptions& assumptions);

}  // namespace samebits::graph
