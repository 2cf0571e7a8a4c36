#include "graph/graph.h"

#include "core/fail.h"
#include "core/interrupt.h"
#include "core/overloaded.h"

namespace samebits::graph {

NodeId Graph::add(Node node) {
  const Site site(*this, node);
  if (!std::visit([&](const auto& kind) { return kind.fits(site); }, node.operation)) {
    std::vector<std::string> inputs;
    inputs.reserve(node.inputs.size());
    for (const NodeId input : node.inputs) inputs.push_back(type_of(nodes[input]));
    fail<Error>("internal error: ", name_of(node), " cannot take (", join(inputs), ") to ", type_of(node));
  }
  // Every pass builds a graph, so this serves them all.
  constexpr int kNodesBetweenChecks = 1024;
  if ((size() + 1) % kNodesBetweenChecks == 0) check_interrupt();
  nodes.push_back(std::move(node));
  return size() - 1;
}

Exprs source_index(const Graph& graph, const Node& view, const Exprs& index) {
  return std::visit(
      [&]<class Kind>(const Kind& kind) -> Exprs {
        if constexpr (HasRole<Kind, Role::View>) {
          return kind.source_index(index, {graph, view});
        } else {
          fail<Error>("internal error: ", kind.name(), " is no view");
        }
      },
      view.operation);
}

int cost_of(const Node& node) {
  return std::visit(Overloaded{
                        [&](const HasRole<Role::Computed, Role::Reduction> auto& kind) {
                          return kind.cost(node.inputs.size());
                        },
                        [](const auto&) { return 0; },
                    },
                    node.operation);
}

std::string name_of(const Node& node) {
  return std::visit([](const auto& kind) { return kind.name(); }, node.operation);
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
