#include "stored/specialise.h"

#include <algorithm>
#include <set>

#include "core/overloaded.h"
#include "graph/rewrite.h"
#include "graph/shapes.h"

namespace samebits::stored {

using graph::Graph;
using graph::Node;
using graph::NodeId;
using symbolic::Expr;
using symbolic::Exprs;
using symbolic::Number;

const symbolic::Condition* Specialiser::first_failure(std::span<const symbolic::Condition> guards) const {
  const auto fails = [&](symbolic::Condition guard) {
    guard.left = guard.left.substitute(symbols_);
    guard.right = guard.right.substitute(symbols_);
    if (!guard.is_real && (guard.left.integer() == nullptr || guard.right.integer() == nullptr))
      damaged("a guard on integers has a real number");
    try {
      return !assumptions_.holds(guard);
    } catch (const ValueError&) {
      return true;  // an overflow
    }
  };
  const auto found = std::ranges::find_if(guards, fails);
  return found != guards.end() ? &*found : nullptr;
}

void Specialiser::restate_shape(Exprs& shape) const {
  // Counts and strides multiply the sizes out.
  constexpr std::size_t kMostTerms = 1024;
  std::size_t terms = 1;
  if (shape.size() > kMaxRank) damaged("an array has ", shape.size(), " axes");
  for (Expr& size : shape) {
    size = *Number(size).substitute(symbols_).integer();
    terms *= std::max<std::size_t>(size.monomials().size() + (size.constant_term() != 0 ? 1 : 0), 1);
    if (terms > kMostTerms) fail<FileError>("it is past a limit: the formulas of a shape are too long");
    if (assumptions_.less(size, 0)) damaged("an array has a negative size");
  }
}

Node Specialiser::restated(Node node) const {
  const auto restate = [&](Expr& expr) { expr = *Number(expr).substitute(symbols_).integer(); };
  const Overloaded restate_attribute{
      restate,
      [&](Exprs& exprs) { std::ranges::for_each(exprs, restate); },
      [&](std::optional<Expr>& expr) {
        if (expr) restate(*expr);
      },
      [&](Number& number) { number = number.substitute(symbols_); },
      [&](std::vector<std::pair<DType, Exprs>>& outputs) {
        for (auto& [dtype, shape] : outputs) restate_shape(shape);
      },
      [&](std::vector<std::pair<DType, Number>>& parameters) {
        for (auto& [dtype, number] : parameters) number = number.substitute(symbols_);
      },
      [&](std::shared_ptr<const Graph>& body) { body = std::make_shared<const Graph>(restated(*body)); },
      [](auto& /*sizeless*/) {},
  };
  const auto restate_all = [&](auto&... attributes) { (restate_attribute(attributes), ...); };
  std::visit([&](auto& kind) { std::apply(restate_all, kind.attributes()); }, node.operation);
  restate_shape(node.shape);
  return node;
}

/// Kernels index with these inputs unchecked, so they are made here, whatever the file says.
void Specialiser::add_what_kernels_trust(Graph& graph, Node& node) const {
  if (const auto* scatter = node.as<graph::Scatter>()) {
    node.inputs.resize(graph::Scatter::kOrder);
    const NodeId keys = node.inputs[graph::Scatter::kKeys];
    if (assumptions_.at_most(graph[keys].shape[0], scatter->most_unsorted())) return;
    if (assumptions_.less(INT32_MAX, graph[keys].shape[0])) damaged("a scatter has too many updates");
    node.inputs.push_back(
        graph.add({graph::Sort{.gives_positions = true}, DType::Int32, graph[keys].shape, {keys}}));
  } else if (node.is<graph::QuantizedProduct>() && node.inputs.size() > graph::QuantizedProduct::kExperts) {
    const Expr count = graph[node.inputs[graph::QuantizedProduct::kCodes]].shape[0];
    const NodeId all = graph.add({graph::Iota{}, DType::Int32, {count}});
    NodeId& experts = node.inputs.back();
    experts = graph.add({graph::Gather{0}, DType::Int32, graph[experts].shape, {all, experts}});
  }
}

Graph Specialiser::restated(const Graph& stored) const {
  Graph result;
  std::vector<NodeId> renamed;
  std::set<std::pair<NodeId, int>> taken;  // each input and each result has one node
  const auto rename = [&](NodeId id, bool wants_elements) {
    if (id < 0 || id >= std::ssize(renamed) || stored[id].is<graph::Call, graph::Loop>() == wants_elements)
      damaged("node ", renamed.size(), " or a result cannot use node ", id);
    return renamed[id];
  };
  for (const Node& original : stored.nodes) {
    Node node = restated(original);
    for (NodeId& input : node.inputs) input = rename(input, !node.is<graph::Result>());
    const graph::Site site(result, node);
    bool is_sound = std::visit([&](const auto& kind) { return kind.fits(site); }, node.operation) &&
                    graph::has_sound_sizes(site, node.operation, assumptions_);
    if (const auto* input = node.as<graph::Input>())
      is_sound = is_sound && input->index >= 0 && taken.emplace(-1, input->index).second;
    if (const auto* own = node.as<graph::Result>())
      is_sound = is_sound && taken.emplace(node.inputs[0], own->index).second;
    if (const auto* scalar = node.as<graph::Parameter>())
      is_sound = is_sound &&
                 (is_float(node.dtype) || node.dtype == DType::Bool || scalar->number.integer() != nullptr);
    if (!is_sound)
      damaged("node ", renamed.size(), ", ", name_of(node), " to ", type_of(node),
              ", does not fit its inputs");
    add_what_kernels_trust(result, node);
    renamed.push_back(result.add(std::move(node)));
  }
  for (const NodeId output : stored.outputs) result.outputs.push_back(rename(output, true));
  return result;
}

Graph Specialiser::graph(const Graph& stored, std::span<const Node> inputs) const {
  Graph result = restated(stored);
  for (const Node& node : result.nodes) {
    const auto* input = node.as<graph::Input>();
    if (input == nullptr) continue;
    const auto are_equal = [&](const Expr& a, const Expr& b) { return assumptions_.equal(a, b); };
    if (input->index >= std::ssize(inputs) || node.dtype != inputs[input->index].dtype ||
        !std::ranges::equal(node.shape, inputs[input->index].shape, are_equal))
      damaged("input ", input->index, " of a graph is no ", type_of(node));
  }
  return result;
}

Graph without_derived_inputs(const Graph& graph) {
  return graph::remove_dead_nodes(graph::rewrite(graph, [](Graph& result, Node node, NodeId) {
    if (node.is<graph::Scatter>()) node.inputs.resize(graph::Scatter::kOrder);
    if (auto* loop = std::get_if<graph::Loop>(&node.operation))
      loop->body = std::make_shared<const Graph>(without_derived_inputs(*loop->body));
    return result.add(std::move(node));
  }));
}

}  // namespace samebits::stored
