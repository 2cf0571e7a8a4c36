// Attention reads its operands where they lie, through any views of them: a slice of a cache, or heads that
// were split off a projection, are never copied.

#include "fusion/attention.h"

#include <algorithm>
#include <functional>

#include "math/attention.h"

namespace samebits::fusion {
namespace {

using graph::NodeId;

class AttentionPlacer {
  using Operand = graph::Attention::Operand;

 public:
  AttentionPlacer(PlanBuilder& plan, NodeId id)
      : plan_(plan), id_(id), node_(plan.graph()[id]), rules_(*node_.as<graph::Attention>()) {}

  /// The step that makes the whole result in `place`.
  AttentionStep describe(const Placement& place) {
    const graph::Attention::Sizes& sizes = rules_.sizes;
    const bool is_paged = rules_.is_paged();
    step_.rules = rules_;
    step_.sequences = shape_of(is_paged ? Operand::Lengths : Operand::Queries)[0];
    step_.queries = node_.shape[is_paged ? 0 : 2];
    step_.capacity = rules_.capacity(graph::Site(plan_.graph(), node_));
    step_.pages = shape_of(Operand::Keys)[0];
    step_.segments = symbolic::divide_up(step_.capacity - 1, math::attention::kSegment) + 1;
    step_.key_column = variable(sizes.key);
    step_.value_column = variable(sizes.value);
    step_.accesses.magnitudes = {step_.capacity, symbolic::product(node_.shape)};

    // The operands' axes, in the order (batch or page, head, position, column).
    const Expr batch = is_paged ? 1 : step_.sequences;
    const auto of_queries = [&](const Exprs& i) { return is_paged ? Exprs{i[2], i[1], i[3]} : i; };
    const auto of_keys = [&](const Exprs& i) { return is_paged ? Exprs{i[0], i[2], i[1], i[3]} : i; };
    const Exprs query_rows{batch, sizes.heads, step_.queries};
    const Exprs key_rows{step_.pages, sizes.key_heads, is_paged ? Expr(sizes.page) : step_.capacity};
    read(Operand::Queries, variables(query_rows, step_.key_column), of_queries);
    read(Operand::Keys, variables(key_rows, step_.key_column), of_keys);
    read(Operand::Values, variables(key_rows, step_.value_column), of_keys);
    for (const Operand role :
         {Operand::Mask, Operand::PageTable, Operand::Lengths, Operand::QueryEnds, Operand::Starts}) {
      if (rules_.position_of(role)) read(role, variables(shape_of(role)), std::identity());
    }

    const std::vector<int> loops = variables(query_rows, step_.value_column);
    step_.result =
        access(loops, node_.dtype, place.buffer, place.layout.address(of_queries(index_of(loops))));
    if (rules_.is_split) add_partials(query_rows);
    return std::move(step_);
  }

 private:
  [[nodiscard]] NodeId input(Operand role) const { return node_.inputs[rules_.position_of(role).value()]; }
  [[nodiscard]] const Exprs& shape_of(Operand role) const { return plan_.graph()[input(role)].shape; }

  int variable(const Expr& extent) {
    step_.accesses.variables.push_back({extent});
    return static_cast<int>(step_.accesses.variables.size()) - 1;
  }
  std::vector<int> variables(const Exprs& extents, std::optional<int> last = {}) {
    std::vector<int> loops;
    for (const Expr& extent : extents) loops.push_back(variable(extent));
    if (last) loops.push_back(*last);
    return loops;
  }
  [[nodiscard]] Exprs index_of(std::span<const int> loops) const {
    Exprs index;
    for (const int loop : loops) index.push_back(Expr::variable(loop, step_.accesses.variables[loop].extent));
    return index;
  }

  AttentionStep::Access access(std::vector<int> loops, DType dtype, BufferId buffer, Expr address) {
    std::vector<Term>& terms = step_.accesses.terms;
    terms.push_back(
        {.kind = Term::Kind::Load, .dtype = dtype, .buffer = buffer, .index = std::move(address)});
    step_.accesses.magnitudes.push_back(plan_.buffer(buffer).size);
    return {static_cast<TermId>(terms.size()) - 1, std::move(loops)};
  }

  /// Whether the node's donated memory is updated in place before the attention.
  [[nodiscard]] bool is_overwritten(NodeId base) const {
    const std::optional<int>& donor = plan_.facts(base).donor;
    for (NodeId later = base + 1; donor && later < id_; ++later) {
      if (plan_.facts(later).donor == donor) return true;
    }
    return false;
  }

  template <class Reorder>
  void read(Operand role, const std::vector<int>& loops, const Reorder& reorder) {
    const graph::Graph& graph = plan_.graph();
    NodeId source = input(role);
    Exprs index = reorder(index_of(loops));
    NodeId base = source;
    Exprs base_index = index;
    for (; graph[base].role() == graph::Role::View; base = graph[base].inputs[0]) {
      step_.accesses.magnitudes.push_back(symbolic::product(graph[base].shape));
      base_index = graph::source_index(graph, graph[base], base_index);
    }
    // Schedules find a key's row once, and then step through its columns.
    const auto has_fixed_stride = [&](const Expr& position) {
      const std::optional<Expr> stride = position.stride_in(loops.back());
      return stride && !stride->has_variables();
    };
    if (!is_overwritten(base) && std::ranges::all_of(base_index, has_fixed_stride)) {
      source = base;
      index = base_index;
    }
    std::optional<Placement> place = plan_.place_in_inputs(source);
    if (!place) place = plan_.write_for_loading(source, "attention reads it from memory", last_step_ + 1);
    step_.operands[static_cast<int>(role)] =
        access(loops, graph[source].dtype, place->buffer, place->layout.address(index));
  }

  void add_partials(Exprs shape) {
    shape.push_back(step_.segments);
    shape.push_back(step_.partial_weights() + 4);  // a whole number of vectors
    const Placement place = plan_.allocate(DType::Float32, shape);
    const std::vector<int> loops = variables(shape);
    step_.partials = access(loops, DType::Float32, place.buffer, place.layout.address(index_of(loops)));
  }

  PlanBuilder& plan_;
  NodeId id_;
  const graph::Node& node_;
  const graph::Attention& rules_;
  /// The number that the step which runs first will get.
  int last_step_ = plan_.step_count() + (rules_.is_split ? 1 : 0);
  AttentionStep step_;
};

}  // namespace

void add_attention_steps(PlanBuilder& plan, NodeId id, const Write& write) {
  AttentionStep step = AttentionPlacer(plan, id).describe(write.placement);
  const bool is_split = step.rules.is_split;
  if (is_split) step.part = AttentionStep::Part::Merge;
  const int number = plan.add_step({step});
  plan.note_operation(number, id);
  plan.note_boundary(number, id, write.reason);
  if (!is_split) return;
  step.part = AttentionStep::Part::Segments;
  plan.add_step({std::move(step), {"attention"}, {"the sums of each segment: there are few queries"}});
}

}  // namespace samebits::fusion
