#include "fusion/analysis.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <utility>

#include "core/integers.h"
#include "symbolic/estimate.h"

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
      known.largest_load = symbolic::estimate(symbolic::product(node.shape));
      if (node.role() == Role::Reduction) known.row_length = graph[node.inputs[0]].shape.back();
      continue;
    }
    known.recompute_cost = cost_of(node);
    for (const graph::NodeId input : node.inputs) {
      // Where two products join, a second kernel would load the outcome.
      const int cost = facts[input].joins_products ? 1 : facts[input].recompute_cost;
      known.recompute_cost = std::min(known.recompute_cost + cost, kCostCap);
      known.largest_load = std::max(known.largest_load, facts[input].largest_load);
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

bool is_fusable_map(const graph::Node& node) {
  return node.role() == Role::Computed || node.role() == Role::View;
}

void add_users(const graph::Graph& graph, std::vector<NodeFacts>& facts) {
  for (const graph::Node& node : graph.nodes) {
    for (const graph::NodeId input : distinct_inputs(node)) ++facts[input].users;
  }
}

void add_spreads(const graph::Graph& graph, std::vector<NodeFacts>& facts) {
  for (graph::NodeId id = graph.size(); id-- > 0;) {
    const graph::Node& node = graph[id];
    const bool spreads = node.is<graph::Broadcast, graph::Gather, graph::Concat, graph::Product>() ||
                         (is_fusable_map(node) && facts[id].is_spread);
    for (const graph::NodeId input : node.inputs) facts[input].is_spread |= spreads;
  }
}

void add_own_costs(const graph::Graph& graph, std::vector<NodeFacts>& facts) {
  const auto elements = [&](graph::NodeId id) {
    return symbolic::estimate(symbolic::product(graph[id].shape));
  };
  for (graph::NodeId id = 0; id < graph.size(); ++id) {
    const graph::Node& node = graph[id];
    int& cost = facts[id].own_cost;
    int& loads = facts[id].loads;
    if (!is_fusable_map(node) || node.is<graph::Broadcast>()) {
      cost = std::min(facts[id].recompute_cost, 1);
      loads = elements(node.is<graph::Broadcast>() ? node.inputs[0] : id) > 1 ? cost : 0;
      continue;
    }
    cost = cost_of(node) + (gathers_by_lane(graph, node) ? kScatteredLoadCost : 0);
    for (const graph::NodeId input : distinct_inputs(node)) {
      const bool is_small = node.is<graph::Gather, graph::Concat>() && 4 * elements(input) < elements(id);
      const int share = static_cast<int>(divide_up(facts[input].own_cost, facts[input].users));
      cost = std::min(cost + (is_small ? std::min(share, 1) : share), kCostCap);
      loads = std::min(loads + static_cast<int>(divide_up(facts[input].loads, facts[input].users)), kCostCap);
    }
  }
}

/// A function's instructions each wait for the one before. A processor hides that by starting on the next
/// vector, but it only looks so far ahead.
void add_chain_ends(const graph::Graph& graph, std::vector<NodeFacts>& facts) {
  constexpr int kLongestChain = 90;
  constexpr int kShortestChain = 30;
  std::vector<int> chain(facts.size());
  for (graph::NodeId id = 0; id < graph.size(); ++id) {
    const graph::Node& node = graph[id];
    if (!is_fusable_map(node) || node.is<graph::Broadcast>()) continue;
    const int own = is_function(node) ? cost_of(node) : 0;
    for (const graph::NodeId input : node.inputs) {
      facts[input].ends_chain |=
          is_function(node) && chain[input] >= kShortestChain && chain[input] + own > kLongestChain;
      chain[id] = std::max(chain[id], own + (facts[input].ends_chain ? 0 : chain[input]));
    }
  }
}

Walk walk_through_slice_or_concat(const graph::Node& node, const graph::Node& input) {
  const auto* slice = node.as<graph::Slice>();
  if (const auto last = innermost_axis(node.shape); slice != nullptr && last) {
    if (last != innermost_axis(input.shape) || std::abs(slice->window.steps[*last]) != 1)
      return Walk::Scattered;
    if (std::ranges::any_of(slice->window.steps, [](std::int64_t step) { return step != 1; }))
      return Walk::ByRows;
  }
  // Whole rows of the outermost axis lie end to end.
  const auto outermost = std::ranges::find_if(input.shape, [](const Expr& size) { return size != 1; });
  const bool keeps_rows =
      std::equal(outermost + 1, input.shape.end(), node.shape.end() - (input.shape.end() - outermost - 1));
  return keeps_rows ? Walk::Flat : Walk::ByRows;
}

/// The walk of the loads that come to the node through an input, whose own walk is `before`.
Walk walk_through(const graph::Node& node, const graph::Node& input, Walk before) {
  const std::optional<std::size_t> last = innermost_axis(node.shape);
  const std::optional<std::size_t> input_last = innermost_axis(input.shape);
  if (!last || !input_last) return Walk::Flat;
  if (node.is<graph::Elementwise>()) return before;
  // A reshape that makes new rows has its input stored if need be, and so has a broadcast.
  if (node.is<graph::Reshape>()) return node.shape[*last] == input.shape[*input_last] ? before : Walk::Flat;
  if (node.is<graph::Broadcast>())
    return before == Walk::Transposed && last == input_last ? before : Walk::ByRows;
  if (node.is<graph::Slice, graph::Concat>())
    return std::max(before, walk_through_slice_or_concat(node, input));
  const auto* permute = node.as<graph::Permute>();
  if (permute == nullptr || std::cmp_equal(permute->axes[*last], *input_last))
    return std::max(before, Walk::ByRows);
  // A second transposition most often undoes the first.
  return before == Walk::Transposed ? Walk::ByRows : Walk::Transposed;
}

/// Whether the node and its input are permutations that together still move the last axis of a flat array.
bool transposes_again(const graph::Graph& graph, const graph::Node& node,
                      const std::vector<NodeFacts>& facts) {
  if (!node.is<graph::Permute>() || !graph[node.inputs[0]].is<graph::Permute>()) return false;
  const graph::Node& inner = graph[node.inputs[0]];
  const std::optional<std::size_t> last = innermost_axis(node.shape);
  if (!last || facts[inner.inputs[0]].walk == Walk::Transposed) return false;
  const std::size_t source = inner.as<graph::Permute>()->axes[node.as<graph::Permute>()->axes[*last]];
  return source != innermost_axis(graph[inner.inputs[0]].shape);
}

/// The cost of the dearest function that each node is the best place to cut off. That is its operand, or an
/// earlier value which other paths need too, as `x` in `x * erf(x * c)`.
std::vector<int> costs_of_functions_ahead(const graph::Graph& graph, const std::vector<NodeFacts>& facts) {
  std::vector<int> reached(facts.size());
  std::vector<int> costs(facts.size());
  for (graph::NodeId id = graph.size() - 1; id >= 0; --id) {
    const graph::Node& node = graph[id];
    if (facts[id].users > 1) costs[id] = reached[id];
    if (!node.is<graph::Elementwise>()) continue;
    const int own = is_function(node) ? cost_of(node) : 0;
    for (const graph::NodeId input : node.inputs) {
      costs[input] = std::max(costs[input], own);
      reached[input] = std::max({reached[input], reached[id], own});
    }
  }
  return costs;
}

void compare_operands(const graph::Graph& graph, graph::NodeId id, std::vector<NodeFacts>& facts) {
  NodeFacts& known = facts[id];
  for (const graph::NodeId input : graph[id].inputs) {
    const NodeFacts& from = facts[input];
    const bool spreads_row = graph[input].is<graph::Broadcast>() && facts[graph[input].inputs[0]].row_length;
    known.follows_row |= spreads_row || from.follows_row;
    // A gather with several users is likely to be stored, and then read straight on.
    const bool is_straight =
        from.walk != Walk::Transposed || (graph[input].is<graph::Gather>() && from.users > 1);
    known.mixes_walks |= known.walk == Walk::Transposed && is_straight && from.full_loads > 0;
  }
}

void add_walks(const graph::Graph& graph, std::vector<NodeFacts>& facts) {
  const std::vector<int> function_costs = costs_of_functions_ahead(graph, facts);
  for (graph::NodeId id = 0; id < graph.size(); ++id) {
    const graph::Node& node = graph[id];
    NodeFacts& known = facts[id];
    if (node.is<graph::Product>()) known.walk = Walk::Scattered;
    if (node.is<graph::Reduce>()) {
      // Looks past the padding and cutting of a long row.
      graph::NodeId rows = node.inputs[0];
      if (graph[rows].is<graph::Reshape>()) rows = graph[rows].inputs[0];
      known.reduces_across = facts[rows].walk == Walk::Transposed;
    }
    if (!is_fusable_map(node)) continue;
    known.selects = node.is<graph::Concat, graph::Gather>();
    for (const graph::NodeId input : node.inputs) {
      const NodeFacts& from = facts[input];
      const Walk before = from.starves_user ? Walk::Flat : from.walk;
      known.walk = std::max(known.walk, walk_through(node, graph[input], before));
      if (transposes_again(graph, node, facts)) known.walk = Walk::Transposed;
      known.selects |= from.selects && !node.is<graph::Broadcast>();
      known.reduces_across |= known.row_length && from.reduces_across;
    }
    if (node.is<graph::Elementwise>()) compare_operands(graph, id, facts);
    const std::optional<std::size_t> last = innermost_axis(node.shape);
    known.starves_user = node.is<graph::Elementwise, graph::Gather>() && known.walk == Walk::ByRows &&
                         !known.follows_row && last && wastes_lanes(function_costs[id], node.shape[*last]);
  }
}

void add_temporaries(const graph::Graph& graph, std::vector<NodeFacts>& facts) {
  for (graph::NodeId id = 0; id < graph.size(); ++id) {
    const graph::Node& node = graph[id];
    int& count = facts[id].temporaries;
    if (node.is<graph::Input, graph::Broadcast>()) continue;
    if (node.role() == Role::Stored || node.role() == Role::Anchor || node.is<graph::Product>()) {
      count = 1;
      continue;
    }
    for (const graph::NodeId input : distinct_inputs(node)) {
      const NodeFacts& from = facts[input];
      // A node with several users is stored itself, unless it is next to nothing.
      const bool is_stored =
          from.ends_chain || (from.users > 1 && (from.temporaries > 0 || from.own_cost > kScatteredLoadCost));
      const int more = is_stored ? 1 : from.temporaries;
      count = node.is<graph::Concat>() ? std::max(count, more) : std::min(count + more, kCostCap);
    }
    if (node.is<graph::Reduce>()) count = std::max(count, 1);
  }
}

/// The node of which this one is a changed copy, and the node that makes the change.
std::optional<std::pair<graph::NodeId, graph::NodeId>> base_and_updater(const graph::Graph& graph,
                                                                        graph::NodeId id) {
  const graph::Node& node = graph[id];
  if (node.is<graph::Update, graph::Scatter>()) return std::pair(node.inputs[0], id);
  const auto* result = node.as<graph::Result>();
  const auto* call = result != nullptr ? graph[node.inputs[0]].as<graph::Call>() : nullptr;
  const std::optional<int> start =
      call != nullptr ? call->kernel->start_of_output(result->index) : std::nullopt;
  if (!start) return std::nullopt;
  return std::pair(graph[node.inputs[0]].inputs[*start], node.inputs[0]);
}

/// An update is made in place if its base is in donated memory and nothing needs the base afterwards.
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
    if (const auto update = base_and_updater(graph, id)) {
      const auto [base, updater] = *update;
      const std::optional<int>& donor = facts[base].donor;
      // A hand-written kernel takes whole buffers.
      if (donor && last_user[base] == updater && std::ranges::count(graph[updater].inputs, base) == 1 &&
          (updater == id || !layouts.inputs[*donor].buffer_size))
        facts[id].donor = donor;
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

bool is_function(const graph::Node& node) {
  const auto* elementwise = node.as<graph::Elementwise>();
  return elementwise != nullptr && info(elementwise->op).op_class == OpClass::Function;
}

bool gathers_by_lane(const graph::Graph& graph, const graph::Node& node) {
  const std::optional<std::size_t> last = innermost_axis(node.shape);
  if (!node.is<graph::Gather>() || !last) return false;
  const auto* broadcast = graph[node.inputs[1]].as<graph::Broadcast>();
  return broadcast == nullptr || !broadcast->repeats[*last];
}

std::optional<std::size_t> innermost_axis(const Exprs& shape) {
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] != 1) return axis;
  }
  return std::nullopt;
}

bool can_share_tiles(const graph::Node& a, const graph::Node& b) {
  using enum graph::QuantizedProduct::Position;
  if (a.operation != b.operation || a.shape != b.shape || a.inputs.size() != b.inputs.size()) return false;
  return std::ranges::all_of(std::array{kXCodes, kXScales, kXSums, kExperts}, [&](std::size_t input) {
    return input >= a.inputs.size() || a.inputs[input] == b.inputs[input];
  });
}

bool wastes_lanes(int cost, const Expr& row_length) {
  constexpr int kTripCost = 16;
  constexpr int kLeastCost = 15;   // cheaper work waits for memory anyway
  constexpr int kShortestRow = 5;  // shorter ones share vectors
  constexpr int kRegisterLanes = 16;
  constexpr int kMostLanes = 64;
  const std::int64_t length = row_length.constant().value_or(0);
  if (cost < kLeastCost || length < kShortestRow || length > 4 * std::int64_t{kMostLanes}) return false;
  // A row takes the widest vectors that fit in it, and a narrow one is no quicker than a whole register.
  const int lanes = std::min(power_of_two_below(static_cast<int>(length)), kMostLanes);
  const std::int64_t paid = divide_up(length, lanes) * std::max(lanes, kRegisterLanes);
  return cost * (paid - length) > kTripCost * length;
}

std::vector<NodeFacts> analyse(const graph::Graph& graph, const LayoutConvention& layouts) {
  std::vector<NodeFacts> facts(graph.nodes.size());
  add_products(graph, facts);
  add_costs(graph, facts);
  add_users(graph, facts);
  add_spreads(graph, facts);
  add_own_costs(graph, facts);
  add_chain_ends(graph, facts);
  add_walks(graph, facts);
  add_temporaries(graph, facts);
  add_donors(graph, layouts, facts);
  return facts;
}

}  // namespace samebits::fusion
