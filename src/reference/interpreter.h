#pragma once

#include <span>
#include <vector>

#include "graph/graph.h"
#include "host/tensor.h"

/// The oracle: runs a graph one node at a time, with no rewrite. It shares the meaning of single
/// elements (host/ and math/) with the compiler, and nothing of fusion, scheduling or emitting.
namespace samebits::reference {

/// Returns the graph's outputs. Skips nodes that no output needs, and frees each value after its last use.
std::vector<host::Tensor> interpret(const graph::Graph& graph, std::vector<host::Tensor> inputs,
                                    symbolic::Bindings bindings);

/// Runs a hand-written kernel, which has no meaning apart from its code, in the caller's floating-point mode.
std::vector<host::Tensor> interpret(const graph::Call& call, std::span<const host::Tensor* const> inputs,
                                    symbolic::Bindings bindings);

}  // namespace samebits::reference
