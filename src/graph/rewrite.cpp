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

bool undoes_permute(const Graph& graph, const Node& node) {
  const auto* outer = node.as<Permute>();
  const auto* inner = outer != nullptr ? graph[node.inputs[0]].as<Permute>() : nullptr;
  if (inner == nullptr) return false;
  for (int axis = 0; axis < std::ssize(outer->axes); ++axis) {
    if (inner->axes[outer->axes[axis]] != axis) return false;
  }
  return true;
}

Node as_reduction(Graph& graph, const Node& product) {
  Exprs terms = product.shape;
  terms.push_back(graph[product.inputs[0]].shape.back());
  const auto spread = [&](NodeId operand, Broadcast broadcast, const Exprs& shape) {
    broadcast.repeats.push_back(false);
    broadcast.repeats.insert(broadcast.repeats.begin(), shape.size() - terms.size(), false);
    return graph.add({std::move(broadcast), product.dtype, shape, {operand}});
  };
  const NodeId a = spread(product.inputs[0], product.as<Product>()->a, terms);

  NodeId b = product.inputs[1];
  if (product.inputs.size() == 2) {
    b = spread(b, product.as<Product>()->b, terms);
  } else {
    const auto framed = [](const Expr& first, Exprs shape, const Expr& last) {
      shape.insert(shape.begin(), first);
      shape.push_back(last);
      return shape;
    };
    const DType index_dtype = graph[product.inputs[2]].dtype;
    const Exprs chosen = framed(1, product.shape, terms.back());
    Broadcast along_row{std::vector<bool>(chosen.size())};
    along_row.repeats.back() = true;
    NodeId experts = graph.add({Reshape{}, index_dtype, framed(1, product.shape, 1), {product.inputs[2]}});
    experts = graph.add({std::move(along_row), index_dtype, chosen, {experts}});
    b = spread(b, product.as<Product>()->b, framed(graph[b].shape.front(), product.shape, terms.back()));
    b = graph.add(
        {Reshape{}, product.dtype, terms, {graph.add({Gather{0}, product.dtype, chosen, {b, experts}})}});
  }
  const NodeId products = graph.add({Elementwise{Op::Multiply}, product.dtype, terms, {a, b}});
  return {Reduce{Op::Add}, product.dtype, product.shape, {products}};
}

}  // namespace samebits::graph
