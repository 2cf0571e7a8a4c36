#include "fusion/expand.h"

#include "core/fail.h"
#include "fusion/analysis.h"
#include "symbolic/indexing.h"

namespace samebits::fusion {
namespace {

using Kind = Term::Kind;

/// One overload for each kind of node. A view adds no term: it passes the use on with another index.
class Expansion {
 public:
  Expansion(const graph::Graph& graph, const graph::Node& node, const Use& use, FusionBuilder& fusion)
      : graph_(graph), node_(node), use_(use), fusion_(fusion) {}

  std::vector<InputUse> take_uses() { return std::move(uses_); }

  void operator()(const graph::Constant& constant) {
    define({.kind = Kind::Constant, .bits = constant.bits});
  }
  void operator()(const graph::Parameter& parameter) {
    define({.kind = Kind::Parameter, .number = parameter.number});
  }
  void operator()(const graph::Iota& /*iota*/) { define({.kind = Kind::Index, .index = use_.index[0]}); }

  void operator()(const graph::Elementwise& elementwise) {
    Term term{.kind = Kind::Elementwise, .op = elementwise.op};
    for (std::size_t i = 0; i < node_.inputs.size(); ++i)
      term.operands.push_back(need(i, use_.index, use_.mask));
    define(std::move(term));
  }

  void operator()(const graph::HasRole<graph::Role::View> auto& view) {
    pass_on(view.source_index(use_.index, {graph_, node_}));
  }

  void operator()(const graph::Concat& concat) {
    TermId chosen = kNoTerm;
    Exprs index = use_.index;
    Expr& position = index[concat.axis];
    for (std::size_t i = 0; i < node_.inputs.size(); position = position - shape_of(i++)[concat.axis]) {
      const Expr& extent = shape_of(i)[concat.axis];
      if (extent == 0 || (position - extent).is_non_negative() || (-1 - position).is_non_negative()) continue;
      if (position.is_non_negative() && (extent - 1 - position).is_non_negative()) {
        chosen = need(i, index, use_.mask);
        break;
      }
      const TermId inside = fusion_.add({.kind = Kind::InRange, .index = position, .extent = extent});
      const TermId mask = use_.mask == kNoTerm ? inside : combine(Op::And, DType::Bool, {use_.mask, inside});
      const TermId part = need(i, index, mask);
      chosen = chosen == kNoTerm ? part : combine(Op::Where, node_.dtype, {inside, part, chosen});
    }
    // No part is in reach only where the value goes unused.
    chosen == kNoTerm ? define({.kind = Kind::Constant}) : fusion_.alias(use_.term, chosen);
  }

  void operator()(const graph::Gather& gather) {
    Exprs index = use_.index;
    index[gather.axis] = checked_index(1, shape_of(0)[gather.axis]);
    pass_on(std::move(index));
  }

  void operator()(const graph::Reduce& reduce) {
    Exprs index = use_.index;
    index.push_back(fusion_.column());
    define({.kind = Kind::Reduce, .op = reduce.op, .operands = {need(0, std::move(index), kNoTerm)}});
  }

  /// The multiplication is part of the expansion, so no rule of fusion can send the products to memory.
  void operator()(const graph::Product& product) {
    Exprs a = product.a.source_index(use_.index, {graph_, node_});
    Exprs b = product.b.source_index(use_.index, {graph_, node_});
    a.push_back(fusion_.column());
    b.push_back(fusion_.column());
    if (node_.inputs.size() > 2) b.insert(b.begin(), checked_index(2, shape_of(1).front()));
    const TermId terms =
        combine(Op::Multiply, node_.dtype, {need(0, std::move(a), kNoTerm), need(1, std::move(b), kNoTerm)});
    define({.kind = Kind::Reduce, .op = Op::Add, .operands = {terms}});
  }

  void operator()(const graph::HasRole<graph::Role::Stored, graph::Role::Anchor> auto& /*whole*/) {
    fail<Error>("internal error: ", name_of(node_), " cannot be expanded");
  }

 private:
  [[nodiscard]] const Exprs& shape_of(std::size_t input) const { return graph_[node_.inputs[input]].shape; }

  void define(Term term) {
    term.dtype = node_.dtype;
    fusion_.define(use_.term, std::move(term));
  }

  TermId combine(Op op, DType dtype, std::vector<TermId> operands) {
    return fusion_.add(
        {.kind = Kind::Elementwise, .dtype = dtype, .op = op, .operands = std::move(operands)});
  }

  TermId need(std::size_t input, Exprs index, TermId mask) {
    uses_.push_back({node_.inputs[input], {use_.step, std::move(index), mask, fusion_.reserve()}});
    return uses_.back().use.term;
  }

  /// The element of an input that holds indices, as a variable below `extent`.
  Expr checked_index(std::size_t input, const Expr& extent) {
    const TermId bound = fusion_.add({
        .kind = Kind::Bound,
        .dtype = graph_[node_.inputs[input]].dtype,
        .operands = {need(input, use_.index, use_.mask)},
        .mask = use_.mask,
        .extent = extent,
    });
    // The index is checked even if no value turns out to depend on it.
    fusion_.add_check(bound);
    return fusion_.add_variable(bound, extent, gathers_by_lane(graph_, node_));
  }

  void pass_on(Exprs index) {
    uses_.push_back({node_.inputs[0], {use_.step, std::move(index), use_.mask, use_.term}});
  }

  const graph::Graph& graph_;
  const graph::Node& node_;
  const Use& use_;
  FusionBuilder& fusion_;
  std::vector<InputUse> uses_;
};

}  // namespace

std::vector<InputUse> expand(const graph::Graph& graph, const graph::Node& node, const Use& use,
                             FusionBuilder& fusion) {
  Expansion expansion(graph, node, use, fusion);
  std::visit(expansion, node.operation);
  return expansion.take_uses();
}

}  // namespace samebits::fusion
