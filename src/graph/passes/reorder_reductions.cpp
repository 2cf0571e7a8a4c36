#include "graph/passes/reorder_reductions.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <optional>

#include "core/reduction_order.h"
#include "graph/rewrite.h"
#include "symbolic/estimate.h"
#include "symbolic/indexing.h"

namespace samebits::graph {
namespace {

/// Finds the arrays of which a node is an elementwise function, and their strides along the node's axes.
class StrideFinder {
 public:
  StrideFinder(const Graph& graph, std::span<const Exprs> input_strides)
      : graph_(graph), input_strides_(input_strides) {}

  std::vector<Exprs> strides_of(NodeId id) {
    const Node& node = graph_[id];
    if (node.role() == Role::Generated || --budget_ < 0) return {};
    if (const auto* input = node.as<Input>(); input != nullptr && !input_strides_[input->index].empty())
      return {input_strides_[input->index]};
    if (node.role() != Role::View && !node.is<Elementwise>()) return {symbolic::dense_strides(node.shape)};
    std::vector<Exprs> found;
    for (const NodeId input : node.inputs) {
      for (Exprs& strides : strides_of(input))
        found.push_back(node.is<Elementwise>() ? std::move(strides) : through_view(node, strides));
    }
    return found;
  }

 private:
  /// An axis along which the view has no fixed stride counts as row-major.
  [[nodiscard]] Exprs through_view(const Node& view, const Exprs& strides) const {
    Exprs index;
    for (const Expr& extent : view.shape)
      index.push_back(extent == 1 ? Expr(0) : Expr::variable(static_cast<int>(index.size()), extent));
    const Exprs source = source_index(graph_, view, index);
    const Expr address = std::inner_product(source.begin(), source.end(), strides.begin(), Expr(0));
    Exprs result = symbolic::dense_strides(view.shape);
    for (int axis = 0; axis < std::ssize(result); ++axis)
      result[axis] = address.stride_in(axis).value_or(result[axis]);
    return result;
  }

  const Graph& graph_;
  std::span<const Exprs> input_strides_;
  /// The nodes still to be looked at, which keeps the pass linear.
  int budget_ = 64;
};

/// The axes of `source` that a reshape merges into the last axis of `merged`, but for those of size 1. Empty
/// if the reshape does more than that.
std::vector<int> merged_axes(const Exprs& source, const Exprs& merged) {
  std::vector<int> axes;
  Expr length = 1;
  for (auto axis = static_cast<int>(source.size()); axis-- > 0 && length != merged.back();) {
    length = length * source[axis];
    if (source[axis] != 1) axes.insert(axes.begin(), axis);
  }
  return length == merged.back() ? axes : std::vector<int>();
}

/// How far apart the elements are. Those that a broadcast repeats count as the furthest.
double distance(const Expr& stride) {
  return stride == 0 ? std::numeric_limits<double>::infinity() : std::abs(symbolic::estimate(stride));
}

bool lie_end_to_end(std::span<const int> axes, const Exprs& shape, const Exprs& strides) {
  const auto has_gap = [&](int outer, int inner) { return strides[outer] != strides[inner] * shape[inner]; };
  return std::ranges::adjacent_find(axes, has_gap) == axes.end();
}

/// Adds the nodes that should stand for the operand of a reduction, if there are better ones.
std::optional<NodeId> reordered_operand(Graph& graph, const Node& reduction,
                                        std::span<const Exprs> input_strides,
                                        symbolic::Assumptions& assumptions) {
  // Less than this is in the cache in any order, and not worth a second kernel.
  constexpr int kFewestElements = 1 << 15;
  constexpr int kShortestInnerAxis = 16;

  const Node merged = graph[reduction.inputs[0]];
  if (!merged.is<Reshape>()) return std::nullopt;
  NodeId source = merged.inputs[0];
  const Exprs shape = graph[source].shape;
  std::vector<int> axes = merged_axes(shape, merged.shape);
  if (axes.size() < 2) return std::nullopt;
  const std::vector<Exprs> arrays = StrideFinder(graph, input_strides).strides_of(source);
  const auto is_one_run = [&] {
    return std::ranges::all_of(arrays,
                               [&](const Exprs& strides) { return lie_end_to_end(axes, shape, strides); });
  };
  if (is_one_run() || assumptions.less(symbolic::product(shape), kFewestElements)) return std::nullopt;

  // The array that is broadcast the least decides.
  const Exprs& strides = *std::ranges::min_element(
      arrays, {}, [](const Exprs& each) { return std::ranges::count(each, Expr(0)); });
  const auto distance_along = [&](int axis) { return distance(strides[axis]); };
  std::ranges::stable_sort(axes, std::greater(), distance_along);

  std::vector<int> order(shape.size());
  std::iota(order.begin(), order.end(), 0);
  std::erase_if(order, [&](int axis) { return std::ranges::count(axes, axis) != 0; });
  // If a kept axis is the closest, a vector's lanes lie along that, and share the divisions.
  const bool is_innermost = std::ranges::none_of(order, [&](int kept) {
    return shape[kept] != 1 && distance_along(kept) < distance_along(axes.back());
  });
  order.insert(order.end(), axes.begin(), axes.end());
  Exprs permuted;
  for (const int axis : order) permuted.push_back(shape[axis]);
  if (!std::ranges::is_sorted(order)) source = graph.add({Permute{order}, merged.dtype, permuted, {source}});

  Exprs rows = merged.shape;
  if (is_innermost && !is_one_run() && assumptions.at_most(kShortestInnerAxis, permuted.back())) {
    permuted.pop_back();
    source = graph.add({reduction.operation, merged.dtype, permuted, {source}});
    rows.back() = symbolic::product(std::span(permuted).last(axes.size() - 1));
  }
  return graph.add({Reshape{}, merged.dtype, std::move(rows), {source}});
}

}  // namespace

Graph reorder_reductions(const Graph& graph, std::span<const Exprs> input_strides,
                         symbolic::Assumptions& assumptions) {
  return rewrite(graph, [&](Graph& result, Node node, NodeId) {
    if (const auto* reduce = node.as<Reduce>(); reduce != nullptr && !is_ordered(reduce->op, node.dtype))
      node.inputs[0] = reordered_operand(result, node, input_strides, assumptions).value_or(node.inputs[0]);
    return result.add(std::move(node));
  });
}

}  // namespace samebits::graph
