#include "trace/subgraph.h"

#include <algorithm>
#include <ranges>

#include "trace/trace.h"

namespace samebits::trace {

using graph::NodeId;

std::vector<ArrayType> types_of(const Arrays& arrays) {
  std::vector<ArrayType> types;
  types.reserve(arrays.size());
  for (const Array& array : arrays) {
    const detail::ArrayData& data = detail::Access::data(array);
    types.push_back({array.dtype(), array.shape(), data.is_placed ? data.device : nullptr});
  }
  return types;
}

Closure record(const ArrayFunction& f, const std::vector<ArrayType>& arguments) {
  Trace trace(Trace::Purpose::Transform);
  return trace.close(f(trace.add_arguments(arguments)));
}

Arrays Trace::add_arguments(const std::vector<ArrayType>& types) {
  Arrays arguments;
  arguments.reserve(types.size());
  for (const ArrayType& type : types) {
    if (type.device != nullptr) registry::require_device(root_->device_, type.device);
  }
  for (const auto& [dtype, shape, device] : types)
    arguments.push_back(handle(add_input(dtype, shape), shape, device != nullptr));
  return arguments;
}

Arrays Trace::add_equation(Equation equation, const Arrays& inputs, const std::vector<ArrayType>& outputs) {
  for (const Array& input : inputs) equation.inputs.push_back(node_of(input));
  Arrays results;
  results.reserve(outputs.size());
  for (const auto& [dtype, shape, device] : outputs) {
    equation.outputs.push_back(add_node({graph::Input{-1}, dtype, exprs_of(shape)}));
    results.push_back(handle(equation.outputs.back(), shape, device != nullptr));
  }
  if (!results.empty()) whole_.emplace(equation.outputs.front(), std::move(equation));
  return results;
}

Closure Trace::close(const Arrays& outputs) {
  std::vector<NodeId> nodes(outputs.size());
  std::ranges::transform(outputs, nodes.begin(), [&](const Array& output) { return node_of(output); });
  Subgraph subgraph{.graph = {graph_.nodes, nodes}, .inputs = inputs_, .device = device()};

  std::vector<Equation>& equations = subgraph.equations;
  for (NodeId id = 0; id < graph_.size(); ++id) {
    const graph::Node& node = graph_[id];
    if (const auto whole = whole_.find(id); whole != whole_.end()) {
      equations.push_back(whole->second);
    } else if (node.is<graph::Result>()) {
      equations.back().outputs.push_back(id);  // they follow their node
    } else if (node.is<graph::Call, graph::Loop>()) {
      equations.push_back({node.operation, node.inputs});
    } else if (!node.is<graph::Input>()) {
      equations.push_back({node.operation, node.inputs, {id}});
    }
  }

  std::vector<bool> is_live(graph_.nodes.size());
  for (const NodeId id : nodes) is_live[id] = true;
  std::vector<Equation> live;
  for (Equation& equation : std::views::reverse(equations)) {
    if (std::ranges::none_of(equation.outputs, [&](NodeId id) { return is_live[id]; })) continue;
    for (const NodeId id : equation.inputs) is_live[id] = true;
    live.push_back(std::move(equation));
  }
  equations.assign(std::make_move_iterator(live.rbegin()), std::make_move_iterator(live.rend()));
  return {std::make_shared<const Subgraph>(std::move(subgraph)), captures_};
}

}  // namespace samebits::trace
