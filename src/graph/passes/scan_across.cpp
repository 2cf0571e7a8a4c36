#include "graph/passes/scan_across.h"

#include <algorithm>

#include "graph/rewrite.h"

namespace samebits::graph {
namespace {

/// How many axes the node moves its last one past, if it is a permutation that does nothing else; or 0.
int axes_passed(const Node& node) {
  const auto* permute = node.as<Permute>();
  if (permute == nullptr || !std::is_sorted(permute->axes.begin(), permute->axes.end() - 1)) return 0;
  return static_cast<int>(permute->axes.size()) - 1 - permute->axes.back();
}

}  // namespace

Graph scan_across_rows(const Graph& graph, const Target& target, symbolic::Assumptions& assumptions) {
  constexpr int kFewestLanes = 8;
  if (target.is_gpu() || std::ranges::none_of(graph.nodes, &Node::is<Scan>)) return graph;
  return remove_dead_nodes(rewrite(graph, [&](Graph& result, Node node, NodeId) {
    if (undoes_permute(result, node)) return result[node.inputs[0]].inputs[0];
    const int later_axes = node.is<Scan>() ? axes_passed(result[node.inputs[0]]) : 0;
    if (later_axes == 0) return result.add(std::move(node));

    Node moved = result[node.inputs[0]];
    const Exprs shape = result[moved.inputs[0]].shape;
    if (assumptions.less(symbolic::product(std::span(shape).last(later_axes)), kFewestLanes))
      return result.add(std::move(node));
    moved.inputs = {result.add({Scan{later_axes}, node.dtype, shape, moved.inputs})};
    return result.add(std::move(moved));
  }));
}

}  // namespace samebits::graph
