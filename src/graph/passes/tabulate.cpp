#include "graph/passes/tabulate.h"

#include <algorithm>
#include <map>

#include "graph/rewrite.h"

namespace samebits::graph {
namespace {

constexpr NodeId kNone = -1;
constexpr std::int64_t kEntries = 1 << 16;
/// Tables compete for the cache, and each takes a kernel to fill.
constexpr std::size_t kMostTables = 8;
constexpr int kCostCap = 1 << 20;

struct Lineage {
  /// The one 16-bit node of which this is an elementwise function.
  NodeId argument = kNone;
  int cost = 0;
  /// Whether something that is not such a function of the same argument needs it.
  bool escapes = false;
};

std::vector<Lineage> trace_lineage(const Graph& graph) {
  std::vector<Lineage> lineage(graph.nodes.size());
  const auto argument_of = [&](NodeId id) {
    if (lineage[id].argument != kNone) return lineage[id].argument;
    return item_size(graph[id].dtype) == 2 ? id : kNone;
  };
  for (NodeId id = 0; id < graph.size(); ++id) {
    std::vector<NodeId> inputs = graph[id].inputs;
    std::erase_if(inputs, [&](NodeId input) { return graph[input].is<Constant>(); });
    const auto* elementwise = graph[id].as<Elementwise>();
    const NodeId argument = elementwise != nullptr && !inputs.empty() ? argument_of(inputs[0]) : kNone;
    if (argument == kNone ||
        !std::ranges::all_of(inputs, [&](NodeId input) { return argument_of(input) == argument; })) {
      for (const NodeId input : inputs) lineage[input].escapes = true;
      continue;
    }
    int dearest = 0;
    for (const NodeId input : inputs) dearest = std::max(dearest, lineage[input].cost);
    lineage[id] = {argument, std::min(dearest + info(elementwise->op).cost, kCostCap)};
  }
  for (const NodeId output : graph.outputs) lineage[output].escapes = true;
  return lineage;
}

/// The function from `argument` to `result`, applied to every value.
Graph table_of(const Graph& graph, NodeId argument, NodeId result) {
  Graph table;
  const auto add = [&](Operation operation, DType dtype, std::vector<NodeId> inputs) {
    return table.add({std::move(operation), dtype, {kEntries}, std::move(inputs)});
  };
  const NodeId bits = add(Elementwise{Op::Cast}, DType::UInt16, {add(Iota{}, DType::Int32, {})});
  std::map<NodeId, NodeId> copies{{argument, add(Elementwise{Op::Bitcast}, graph[argument].dtype, {bits})}};
  for (std::vector<NodeId> stack{result}; !stack.empty();) {
    const NodeId id = stack.back();
    stack.pop_back();
    if (copies.emplace(id, kNone).second)
      stack.insert(stack.end(), graph[id].inputs.begin(), graph[id].inputs.end());
  }
  for (auto& [id, copy] : copies) {
    if (id == argument) continue;
    std::vector<NodeId> inputs = graph[id].inputs;
    for (NodeId& input : inputs) input = copies.at(input);
    copy = add(graph[id].operation, graph[id].dtype, std::move(inputs));
  }
  table.outputs = {copies.at(result)};
  return table;
}

NodeId look_up(Graph& graph, NodeId table, NodeId argument, const Node& result) {
  const symbolic::Exprs flat{symbolic::product(result.shape)};
  const auto then = [&](Operation operation, DType dtype, NodeId input) {
    return graph.add({std::move(operation), dtype, flat, {input}});
  };
  const NodeId bits =
      then(Elementwise{Op::Bitcast}, DType::UInt16, then(Reshape{}, graph[argument].dtype, argument));
  const NodeId found =
      graph.add({Gather{0}, result.dtype, flat, {table, then(Elementwise{Op::Cast}, DType::Int32, bits)}});
  return graph.add({Reshape{}, result.dtype, result.shape, {found}});
}

}  // namespace

Tabulated tabulate(const Graph& graph, int first_input, const Target& target,
                   symbolic::Assumptions& assumptions) {
  // A GPU has time for more arithmetic while it waits for memory, unless that arithmetic comes with checks.
  const int worthwhile_cost = target.is_gpu() && !target.needs_exact_paths() ? 36 : 24;
  const std::int64_t worthwhile_size = kEntries * (target.is_gpu() ? 64 : 16);
  const std::vector<Lineage> lineage = trace_lineage(graph);
  Tabulated result;
  std::vector<NodeId> renamed(graph.nodes.size());
  const auto rule = [&](Graph& rewritten, Node node, NodeId id) {
    const auto& [argument, cost, escapes] = lineage[id];
    const bool pays = escapes && cost >= worthwhile_cost &&
                      assumptions.at_most(worthwhile_size, symbolic::product(node.shape));
    if (!pays || result.tables.size() == kMostTables) return renamed[id] = rewritten.add(std::move(node));
    Graph table = table_of(graph, argument, id);
    const auto number = std::ranges::find(result.tables, table.nodes, &Graph::nodes) - result.tables.begin();
    if (number == std::ssize(result.tables)) result.tables.push_back(std::move(table));
    const NodeId input =
        rewritten.add({Input{first_input + static_cast<int>(number)}, node.dtype, {kEntries}});
    return renamed[id] = look_up(rewritten, input, renamed[argument], node);
  };
  result.graph = remove_dead_nodes(rewrite(graph, rule));
  return result;
}

}  // namespace samebits::graph
