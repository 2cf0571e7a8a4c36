#pragma once

#include <vector>

#include "core/target.h"
#include "graph/graph.h"
#include "graph/guards.h"

namespace samebits::schedule {

/// A table's graph starts with this many nodes, which list the values of its argument.
inline constexpr int kTableArgumentNodes = 3;

struct Tabulated {
  graph::Graph graph;
  /// Each has no input and one output: the table that is input number `first_input + i` of `graph`.
  std::vector<graph::Graph> tables;
};

/// A function of one 16-bit value has only 65,536 results. Where it is costly and the array is large, this
/// looks them up in a table, which the same operations fill once.
Tabulated tabulate(const graph::Graph& graph, int first_input, const Target& target,
                   graph::Assumptions& assumptions);

}  // namespace samebits::schedule
