#include "graph/rewrite.h"

namespace samebits::graph {

std::vector<bool> live_nodes(const Graph& graph) {
  std::vector<bool> live(graph.nodes.size());
  for (const NodeId output : graph.outputs) live[output] = true;
  for (NodeId id = graph.size() - 1; id >= 0; --id) {
    if (!live[id]) continue;
    for (const NodeId input : graph[id].inputs) live[input] = true;
  }
  return live;
}

Graph rewrite(const Graph& graph, const RewriteRule& rule) {
  const std::vector<bool> live = live_nodes(graph);
  std::vector<NodeId> renamed(graph.nodes.size());
  Graph result;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (!live[id]) continue;
    Node node = graph[id];
    for (NodeId& input : node.inputs) input = renamed[input];
    renamed[id] = rule(result, std::move(node), id);
  }
  for (const NodeId output : graph.outputs) result.outputs.push_back(renamed[output]);
  return result;
}

Graph remove_dead_nodes(const Graph& graph) {
  return rewrite(graph, [](Graph& result, Node node, NodeId) { return result.add(std::move(node)); });
}

}  // namespace samebits::graph
