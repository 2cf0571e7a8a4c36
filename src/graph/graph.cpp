#include "graph/graph.h"

#include "core/fail.h"
#include "core/overloaded.h"

namespace samebits::graph {

NodeId Graph::add(Node node) {
  if (const auto* elementwise = node.as<Elementwise>()) {
    std::vector<DType> operands;
    operands.reserve(node.inputs.size());
    for (const NodeId input : node.inputs) operands.push_back(nodes[input].dtype);
    if (!fits_signature(elementwise->op, operands, node.dtype)) {
      fail<Error>("internal error: ", elementwise->op, " cannot take (", join(operands), ") to ", node.dtype);
    }
  }
  nodes.push_back(std::move(node));
  return size() - 1;
}

std::string name_of(const Node& node) {
  const auto reduction_name = [](Op op) {
    if (op == Op::Add) return "sum";
    if (op == Op::Multiply) return "prod";
    return op == Op::Minimum ? "min" : "max";
  };
  return std::visit<std::string>(Overloaded{
                                     [](const Input& input) { return cat("input ", input.index); },
                                     [](const Constant&) { return "constant"; },
                                     [](const Parameter&) { return "scalar"; },
                                     [](const Iota&) { return "arange"; },
                                     [](const Elementwise& elementwise) { return cat(elementwise.op); },
                                     [](const Reshape&) { return "reshape"; },
                                     [](const Permute&) { return "permute_dims"; },
                                     [](const Broadcast&) { return "broadcast_to"; },
                                     [](const Slice&) { return "slice"; },
                                     [](const Update&) { return "slice_update"; },
                                     [](const Concat&) { return "concat"; },
                                     [](const Gather&) { return "take"; },
                                     [&](const Reduce& reduce) { return reduction_name(reduce.op); },
                                     [](const Scan&) { return "cumulative_sum"; },
                                     [](const Call&) { return "custom kernel"; },
                                     [](const Result& result) { return cat("result ", result.index); },
                                 },
                                 node.operation);
}

std::string type_of(const Node& node) { return cat(node.dtype, '[', join(node.shape), ']'); }

std::string to_string(const Graph& graph) {
  const auto listed = [](const std::vector<NodeId>& ids) {
    return ids.empty() ? "" : cat(" %", join(ids, ", %"));
  };
  std::string text;
  for (NodeId id = 0; id < graph.size(); ++id) {
    text += cat('%', id, ": ", type_of(graph[id]), " = ", name_of(graph[id]), listed(graph[id].inputs), '\n');
  }
  return cat(text, "return", listed(graph.outputs), '\n');
}

}  // namespace samebits::graph
