#include "graph/passes/simplify.h"

#include <algorithm>
#include <bit>
#include <unordered_map>

#include "core/dtypes.h"
#include "core/hash.h"
#include "core/overloaded.h"
#include "graph/rewrite.h"
#include "host/scalar.h"

namespace samebits::graph {
namespace {

template <class Visit>
void for_each_attribute(Node& node, const Visit& visit) {
  const auto visit_all = [&](auto&... attributes) { (visit(attributes), ...); };
  std::visit([&](auto& kind) { std::apply(visit_all, kind.attributes()); }, node.operation);
}

/// Leaves out lists of axes and the like, which tell few nodes apart.
std::size_t hash_of(Node& node) {
  std::size_t seed = hash_all(node.operation.index(), static_cast<int>(node.dtype));
  const auto mix = Overloaded{
      [&](std::integral auto word) { seed = hash_all(seed, word); },
      [&](const Number& number) { seed = hash_all(seed, std::hash<std::string>()(to_string(number))); },
      [&](const Exprs& sizes) {
        for (const Expr& size : sizes) seed = hash_all(seed, size.hash());
      },
      []<class T>(const T&)
        requires(!std::integral<T>)
      {},
      };
  for (const NodeId input : node.inputs) mix(input);
  mix(node.shape);
  for_each_attribute(node, mix);
  return seed;
}

/// Whether every value of `from` survives the trip through `to`.
bool round_trips(DType from, DType to) {
  if (is_float(from)) return is_float(to) && !is_narrow_float(to) && item_size(to) > item_size(from);
  return from == DType::Bool || (is_integer(to) && item_size(to) >= item_size(from));
}

/// The bits of 1 / c, if c is a power of two and both are normal: `x / c` and `x * (1 / c)` then round the
/// same real number.
std::optional<std::uint64_t> exact_reciprocal(std::uint64_t bits, DType dtype) {
  if (!is_float(dtype) || is_float8(dtype)) return std::nullopt;
  const std::uint64_t infinity = highest_bits(dtype);
  const std::uint64_t unit = std::uint64_t{1} << std::countr_zero(infinity);
  const std::uint64_t sign = bits & lowest_bits(dtype) & ~infinity;
  const std::uint64_t magnitude = bits ^ sign;
  if (magnitude % unit != 0 || magnitude == 0 || magnitude >= infinity - unit) return std::nullopt;
  return sign | (infinity - unit - magnitude);
}

class Simplifier {
 public:
  explicit Simplifier(const symbolic::Assumptions& assumptions) : assumptions_(assumptions) {}

  NodeId add(Graph& graph, Node node) {
    unify_sizes(node);
    if (node.is<Product>() && graph[node.inputs[0]].shape.back() == 1) node = as_reduction(graph, node);
    if (node.is<Reduce, Scan>() && graph[node.inputs[0]].shape.back() == 1) node.operation = Reshape{};
    if (node.is<Reshape>() && graph[node.inputs[0]].is<Reshape>()) node.inputs = graph[node.inputs[0]].inputs;
    if (const auto same = equal_input(graph, node)) return *same;
    fold_constants(graph, node);
    multiply_by_reciprocal(graph, node);
    skip_search_of_softmax(graph, node);
    return intern(graph, std::move(node));
  }

 private:
  void unify_sizes(Node& node) const {
    const auto unify = [&](Exprs& exprs) {
      for (Expr& expr : exprs) expr = assumptions_.unify(expr);
    };
    unify(node.shape);
    for_each_attribute(node, Overloaded{unify, [](const auto&) {}});
  }

  /// An earlier node that has this one's value.
  static std::optional<NodeId> equal_input(const Graph& graph, const Node& node) {
    if (node.inputs.empty()) return std::nullopt;
    const NodeId first = node.inputs[0];
    const Node& input = graph[first];
    if (const auto* elementwise = node.as<Elementwise>()) {
      if (elementwise->op == Op::Where && input.is<Constant>()) {
        return node.inputs[input.as<Constant>()->bits != 0 ? 1 : 2];
      }
      const auto* inner = input.as<Elementwise>();
      if (elementwise->op != Op::Cast || inner == nullptr || inner->op != Op::Cast) return std::nullopt;
      const bool undoes = graph[input.inputs[0]].dtype == node.dtype && round_trips(node.dtype, input.dtype);
      return undoes ? std::optional(input.inputs[0]) : std::nullopt;
    }
    if (undoes_permute(graph, node)) return input.inputs[0];
    const auto* permute = node.as<Permute>();
    const auto* slice = node.as<Slice>();
    const bool keeps_order =
        node.is<Reshape, Broadcast>() || (node.is<Concat>() && node.inputs.size() == 1) ||
        (permute != nullptr && std::ranges::is_sorted(permute->axes)) ||
        (slice != nullptr &&
         std::ranges::all_of(slice->window.steps, [](std::int64_t step) { return step == 1; }));
    return keeps_order && node.shape == input.shape ? std::optional(first) : std::nullopt;
  }

  static void fold_constants(const Graph& graph, Node& node) {
    if (node.role() == Role::View && graph[node.inputs[0]].is<Constant, Parameter>()) {
      node.operation = graph[node.inputs[0]].operation;
      node.inputs.clear();
    } else if (const auto* elementwise = node.as<Elementwise>()) {
      std::vector<std::uint64_t> arguments;
      for (const NodeId input : node.inputs) {
        const auto* constant = graph[input].as<Constant>();
        if (constant == nullptr) return;
        arguments.push_back(constant->bits);
      }
      node.operation =
          Constant{host::evaluate(elementwise->op, graph[node.inputs.back()].dtype, node.dtype, arguments)};
      node.inputs.clear();
    }
  }

  void multiply_by_reciprocal(Graph& graph, Node& node) {
    if (!is(node, Elementwise{Op::Divide})) return;
    const auto* divisor = graph[node.inputs[1]].as<Constant>();
    if (const auto bits = divisor != nullptr ? exact_reciprocal(divisor->bits, node.dtype) : std::nullopt) {
      node.operation = Elementwise{Op::Multiply};
      node.inputs[1] = intern(graph, {Constant{*bits}, node.dtype, node.shape});
    }
  }

  static bool is(const Node& node, const Operation& operation) { return node.operation == operation; }

  /// If the node is `op(x, reduction(x))`, with the reduction broadcast along its rows, that reduction.
  static std::optional<NodeId> own_reduction(const Graph& graph, const Node& node, Op op, Op reduction) {
    if (!is(node, Elementwise{op}) || !graph[node.inputs[1]].is<Broadcast>()) return std::nullopt;
    const Node& column = graph[graph[node.inputs[1]].inputs[0]];
    if (!column.is<Reshape>()) return std::nullopt;
    const Node& reduced = graph[column.inputs[0]];
    Exprs kept = reduced.shape;
    kept.emplace_back(1);
    const bool fits =
        is(reduced, Reduce{reduction}) && reduced.inputs[0] == node.inputs[0] && column.shape == kept;
    return fits ? std::optional(column.inputs[0]) : std::nullopt;
  }

  /// The greatest probability of a softmax is that of the greatest logit, since no other `exp` is above 1 and
  /// rounding keeps the order of quotients. If any probability is NaN, so is that one.
  void skip_search_of_softmax(Graph& graph, Node& node) {
    if (!is(node, Reduce{Op::Maximum})) return;
    const auto total = own_reduction(graph, graph[node.inputs[0]], Op::Divide, Op::Add);
    if (!total) return;
    const Node& weights = graph[graph[*total].inputs[0]];
    if (!is(weights, Elementwise{Op::Exp})) return;
    const auto top = own_reduction(graph, graph[weights.inputs[0]], Op::Subtract, Op::Maximum);
    if (!top) return;
    const NodeId zero = intern(graph, {Elementwise{Op::Subtract}, node.dtype, node.shape, {*top, *top}});
    node.inputs = {intern(graph, {Elementwise{Op::Exp}, node.dtype, node.shape, {zero}}), *total};
    node.operation = Elementwise{Op::Divide};
  }

  NodeId intern(Graph& graph, Node node) {
    const std::size_t hash = hash_of(node);
    const auto [first, last] = seen_.equal_range(hash);
    const auto twin =
        std::find_if(first, last, [&](const auto& entry) { return graph[entry.second] == node; });
    return (twin != last ? twin : seen_.emplace(hash, graph.add(std::move(node))))->second;
  }

  const symbolic::Assumptions& assumptions_;
  std::unordered_multimap<std::size_t, NodeId> seen_;
};

}  // namespace

Graph simplify(const Graph& graph, const symbolic::Assumptions& assumptions) {
  Simplifier simplifier(assumptions);
  return remove_dead_nodes(rewrite(
      graph, [&](Graph& result, Node node, NodeId) { return simplifier.add(result, std::move(node)); }));
}

}  // namespace samebits::graph
