#pragma once

#include <vector>

#include "core/target.h"
#include "graph/graph.h"
#include "symbolic/guards.h"

namespace samebits::graph {

/// A table's graph starts with this many nodes, which list the values of its argument.
inline constexpr int kTableArgumentNodes = 3;

struct Tabulated {
  Graph graph;
  /// Each has no input and one output: the table that is input number `first_input + i` of `graph`.
  std::vector<Graph> tables;
};

/// A function of one 16-bit value has only 65,536 results. Where it is costly and the array is large, this
/// looks them up in a table, which the same operations fill once.
Tabulated tabulate(const Graph& graph, int first_input, const Target& target,
                   symbolic::Assumptions& assumptions);

}  // namespace samebits::graph
