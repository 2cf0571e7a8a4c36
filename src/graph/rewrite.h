#pragma once

#include <functional>
#include <vector>

#include "graph/graph.h"

namespace samebits::graph {

/// Which nodes the outputs need.
std::vector<bool> live_nodes(const Graph& graph);

/// Builds a new graph from the live nodes of an old one. `rule` gets each in turn, with its inputs renamed,
/// and its id in the old graph; it adds whatever should stand for the node and returns that.
using RewriteRule = std::function<NodeId(Graph& result, Node node, NodeId original)>;
Graph rewrite(const Graph& graph, const RewriteRule& rule);

Graph remove_dead_nodes(const Graph& graph);

/// Whether the node and its input are permutations that cancel.
bool undoes_permute(const Graph& graph, const Node& node);

/// Adds the broadcasts and the multiplication that a Product stands for, and returns the Reduce that would
/// finish it. For the rewrites that only know a plain reduction.
Node as_reduction(Graph& graph, const Node& product);

}  // namespace samebits::graph
