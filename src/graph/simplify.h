#pragma once

#include <cstdint>
#include <span>

#include "graph/graph.h"
#include "graph/guards.h"

namespace samebits::graph {

/// Gives an operation's result on constants.
using ConstantFolder = std::uint64_t (*)(Op, DType operand, DType result, std::span<const std::uint64_t>);

/// Unifies equal sizes, folds constants, merges common subexpressions and drops dead code. Every rewrite
/// keeps every bit of every result, which rules out most of algebra: `x + 0` and `x * 0` stay.
Graph simplify(const Graph& graph, const Assumptions& assumptions, ConstantFolder fold);

}  // namespace samebits::graph
