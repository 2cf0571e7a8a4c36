#include "fusion/analysis.h"

#include <algorithm>
#include <array>

namespace samebits::fusion {
namespace {

using graph::Role;

constexpr int kCostCap = 1000;

void add_products(const graph::Graph& graph, std::vector<NodeFacts>& facts) {
  for (graph::NodeId id = 0; id < graph.size(); ++id) {
    NodeFacts& known = facts[id];
    if (const auto* product = graph[id].as<graph::QuantizedProduct>()) {
      known.product = id;
      graph::NodeId codes = graph[id].inputs[graph::QuantizedProduct::kXCodes];
      while (graph[codes].is<graph::Reshape>()) codes = graph[codes].inputs[0];
      facts[codes].has_own_kernel |= product->format.has_sub_scales();
    }
    if (!graph[id].is<graph::Elementwise, graph::Reshape, graph::Permute>()) continue;
    for (const graph::NodeId input : graph[id].inputs) {
      const std::optional<graph::NodeId>& other = facts[input].product;
      if (known.product && other && known.product != other &&
          can_share_tiles(graph[*known.product], graph[*other])) {
        known.joins_products = true;
      }
      known.product = std::max(known.product, other);
    }
  }
}

void add_costs(const graph::Graph& graph, std::vector<NodeFacts>& facts) {
  for (graph::NodeId id = 0; id < graph.size(); ++id) {
    const graph::Node& node = graph[id];
    NodeFacts& known = facts[id];
    if (node.role() == Role::Stored || node.role() == Role::Reduction || node.role() == Role::Anchor) {
      known.recompute_cost = 1;  // a load, wherever a second kernel needs it
      known.full_loads = 1;
      if (node.role() == Role::Reduction) known.row_length = graph[node.inputs[0]].shape.back();
      continue;
    }
    known.recompute_cost = cost_of(node);
    for (const graph::NodeId input : node.inputs) {
      // Where two products join, a second kernel would load the outcome.
      const int cost = facts[input].joins_products ? 1 : facts[input].recompute_cost;
      known.recompute_cost = std::min(known.recompute_cost + cost, kCostCap);
      if (!node.is<graph::Broadcast>())
        known.full_loads = std::min(known.full_loads + facts[input].full_loads, kCostCap);
      if (!known.row_length && node.is<graph::Elementwise, graph::Reshape>())
        known.row_length = facts[input].row_length;
    }
  }
}

std::vector<graph::NodeId> distinct_inputs(const graph::Node& node) {
  std::vector<graph::NodeId> inputs = node.inputs;
  std::ranges::sort(inputs);
  inputs.erase(std::unique(inputs.begin(), inputs.end()), inputs.end());
  return inputs;
}

void add_own_costs(const graph::Graph& graph, std::vector<NodeFacts>& facts) {
  for (graph::NodeId id = 0; id < graph.size(); ++id) {
    const graph::Node& node = graph[id];
    int& cost = facts[id].own_cost;
    if ((node.role() != Role::Computed && node.role() != Role::View) || node.is<graph::Broadcast>()) {
      cost = std::min(facts[id].recompute_cost, 1);
      continue;
    }
    const auto* gather = node.as<graph::Gather>();
    cost = cost_of(node) + (gather != nullptr && gather->axis + 1 == std::ssize(node.shape) ? kScatteredLoadCost : 0);
    for (const graph::NodeId input : distinct_inputs(node)) cost = std::min(cost + facts[input].own_cost, kCostCap);
  }
}

void add_temporaries(const graph::Graph& graph, std::vector<NodeFacts>& facts) {
  std::vector<int> users(facts.size());
  for (const graph::Node& node : graph.nodes) {
    for (const graph::NodeId input : distinct_inputs(node)) ++users[input];
  }
  for (graph::NodeId id = 0; id < graph.size(); ++id) {
    const graph::Node& node = graph[id];
    int& count = facts[id].temporaries;
    if (node.is<graph::Input, graph::Broadcast>()) continue;
    if (node.role() == Role::Stored || node.role() == Role::Anchor || node.is<graph::Product>()) {
      count = 1;
      continue;
    }
    for (const graph::NodeId input : distinct_inputs(node)) {
      // A node with several users is stored itself, unless it is next to nothing.
      const bool is_stored = facts[input].temporaries > 0 || facts[input].own_cost > kScatteredLoadCost;
      const int more = users[input] > 1 ? static_cast<int>(is_stored) : facts[input].temporaries;
      count = node.is<graph::Concat>() ? std::max(count, more) : std::min(count + more, kCostCap);
    }
    if (node.is<graph::Reduce>()) count = std::max(count, 1);
  }
}

/// An Update or a Scatter is made in place if its base is in donated memory and nothing needs the base
/// afterwards.
void add_donors(const graph::Graph& graph, const LayoutConvention& layouts, std::vector<NodeFacts>& facts) {
  std::vector<graph::NodeId> last_user(facts.size());
  for (graph::NodeId id = 0; id < graph.size(); ++id) {
    for (const graph::NodeId input : graph[id].inputs) last_user[input] = id;
  }
  for (const graph::NodeId output : graph.outputs) last_user[output] = graph.size();

  std::vector<graph::NodeId> viewed(facts.size());  // the node at the start of a chain of views
  for (graph::NodeId id = 0; id < graph.size(); ++id) {
    const graph::Node& node = graph[id];
    if (const auto* input = node.as<graph::Input>();
        input != nullptr && layouts.inputs[input->index].is_donated) {
      facts[id].donor = input->index;
    }
    if (node.is<graph::Update, graph::Scatter>() && last_user[node.inputs[0]] == id &&
        std::ranges::count(node.inputs, node.inputs[0]) == 1) {
      facts[id].donor = facts[node.inputs[0]].donor;
    }
    for (const graph::NodeId input : node.inputs) {
      if (facts[input].donor && last_user[input] != id) facts[input].earlier_readers.push_back(id);
    }
    viewed[id] = node.role() == Role::View ? viewed[node.inputs[0]] : id;
    if (node.is<graph::Gather>()) {
      const graph::NodeId source = viewed[node.inputs[0]];
      if (facts[source].donor && id < last_user[source]) facts[source].earlier_readers.push_back(id);
    }
  }
}

}  // namespace

bool can_share_tiles(const graph::Node& a, const graph::Node& b) {
  using enum graph::QuantizedProduct::Position;
  if (a.operation != b.operation || a.shape != b.shape || a.inputs.size() != b.inputs.size()) return false;
  return std::ranges::all_of(std::array{kXCodes, kXScales, kXSums, kExperts}, [&](std::size_t input) {
    return input >= a.inputs.size() || a.inputs[input] == b.inputs[input];
  });
}

std::vector<NodeFacts> analyse(const graph::Graph& graph, const LayoutConvention& layouts) {
  std::vector<NodeFacts> facts(graph.nodes.size());
  add_products(graph, facts);
  add_costs(graph, facts);
  add_own_costs(graph, facts);
  add_temporaries(graph, facts);
  add_donors(graph, layouts, facts);
  return facts;
}

}  // namespace samebits::fusion
