#pragma once

#include "core/target.h"
#include "graph/graph.h"
#include "symbolic/guards.h"

namespace samebits::sorting {

/// Replaces each Sort with calls of the kernels that suit the target and the length of its rows.
void expand_sorts(graph::Graph& graph, const Target& target, symbolic::Assumptions& assumptions);

}  // namespace samebits::sorting
