#include "graph/passes/split_reductions.h"

#include <numeric>

#include "core/integers.h"
#include "core/reduction_order.h"
#include "graph/rewrite.h"

namespace samebits::graph {
namespace {

/// So that the pieces' results are one tile.
constexpr int kMostPieces = kTile;

/// Whether the reduced axis was moved last, so that a group will take many rows side by side.
bool runs_across_memory(const Graph& graph, NodeId operand) {
  constexpr int kLookBack = 8;
  for (int i = 0; i < kLookBack && graph[operand].is<Reshape, Elementwise>(); ++i) {
    operand = graph[operand].inputs.front();
  }
  const auto* permute = graph[operand].as<Permute>();
  return permute != nullptr && permute->axes.back() != std::ssize(permute->axes) - 1;
}

bool should_split(const Graph& graph, const Node& reduction, const Target& target,
                  symbolic::Assumptions& assumptions) {
  // A CPU packs the operands of a product, whichever way they lie.
  const bool is_packed = !target.is_gpu() && reduction.is<Product>();
  const bool is_across = !is_packed && runs_across_memory(graph, reduction.inputs[0]);
  // Without clusters, no other group can help with a row that is too long for one group's registers.
  const bool is_alone = target.is_gpu() && target.max_cluster_size == 1 && reduction.is<Reduce>();
  const std::int64_t longest_whole = (is_across || is_alone ? 32 : 256) * kTile;
  const std::int64_t enough_groups = target.is_gpu() ? target.processor_count : 8;
  const std::int64_t rows_to_a_group = is_across ? (target.is_gpu() ? 16 : 1024) : 1;
  return assumptions.less(longest_whole, graph[reduction.inputs[0]].shape.back()) &&
         assumptions.less(symbolic::product(reduction.shape), enough_groups * rows_to_a_group);
}

class Splitter {
 public:
  Splitter(Graph& graph, const Node& reduction) : graph_(graph), reduction_(reduction) {}

  NodeId split(symbolic::Assumptions& assumptions) {
    const Expr length = graph_[reduction_.inputs[0]].shape.back();
    std::int64_t piece = 4 * kTile;
    while (assumptions.less(piece * kMostPieces, length)) piece *= 4;
    const Expr pieces = divide_up(length, piece);
    const NodeId padded = pad(reduction_.inputs[0], pieces * piece);
    const NodeId partials = add(reduction_.operation, {pieces}, {add(Reshape{}, {pieces, piece}, {padded})});

    // The pieces combine as neighbours, which is what halving does to them in bit-reversed order.
    const int slots =
        pieces.constant() ? power_of_two_above(static_cast<int>(*pieces.constant())) : kMostPieces;
    const Exprs bits(exponent_of(slots), 2);
    std::vector<int> axes(reduction_.shape.size() + bits.size());
    std::iota(axes.begin(), axes.end(), 0);
    std::reverse(axes.end() - std::ssize(bits), axes.end());
    const NodeId reversed = add(Permute{axes}, bits, {add(Reshape{}, bits, {pad(partials, slots)})});
    return add(reduction_.operation, {}, {add(Reshape{}, {slots}, {reversed})});
  }

 private:
  /// A node with these axes after the reduction's rows.
  NodeId add(Operation operation, const Exprs& axes, std::vector<NodeId> inputs) {
    Exprs shape = reduction_.shape;
    shape.insert(shape.end(), axes.begin(), axes.end());
    return graph_.add({std::move(operation), reduction_.dtype, std::move(shape), std::move(inputs)});
  }

  NodeId pad(NodeId rows, const Expr& length) {
    const Expr missing = length - graph_[rows].shape.back();
    if (missing == 0) return rows;
    const Constant identity{identity_bits(reduction_.as<Reduce>()->op, reduction_.dtype)};
    return add(Concat{static_cast<int>(reduction_.shape.size())}, {length},
               {rows, add(identity, {missing}, {})});
  }

  Graph& graph_;
  const Node& reduction_;
};

}  // namespace

Graph split_long_reductions(const Graph& graph, const Target& target, symbolic::Assumptions& assumptions) {
  return rewrite(graph, [&](Graph& result, Node node, NodeId) {
    if (!node.is<Reduce, Product>() || !should_split(result, node, target, assumptions))
      return result.add(std::move(node));
    if (node.is<Product>()) node = as_reduction(result, node);
    return Splitter(result, node).split(assumptions);
  });
}

}  // namespace samebits::graph
