#include "fusion/scatters.h"

#include <algorithm>
#include <utility>

#include "core/dtypes.h"
#include "symbolic/indexing.h"

namespace samebits::fusion {
namespace {

/// One step of a Scatter, whose loops follow its values.
class ScatterStep {
  using enum graph::Scatter::Position;

 public:
  ScatterStep(PlanBuilder& plan, graph::NodeId id)
      : plan_(plan),
        id_(id),
        node_(plan.graph()[id]),
        kind_(*node_.as<graph::Scatter>()),
        value_(plan.open_fusion(input(kValues).shape)),
        fusion_(plan.fusion(value_.step)) {
    scatter_.op = kind_.op;
    scatter_.update_loops = value_.index[0].variables();
    for (const Expr& index : std::span(value_.index).subspan(1))
      std::ranges::copy(index.variables(), std::back_inserter(scatter_.value_loops));
    for (const int axis : kind_.axes)
      scatter_.key_variables.push_back(fusion_.add_free_variable(node_.shape[axis]));
    scatter_.block_variable = fusion_.add_free_variable(blocks());
    fusion_.add_magnitude(symbolic::product(node_.shape));
    use_inputs();
  }

  /// Room for the totals of the later runs, if a key may have any.
  [[nodiscard]] std::optional<Placement> allocate_totals() {
    if (!kind_.op || !scatter_.order || blocks() == 1) return std::nullopt;
    Exprs shape = input(kValues).shape;
    shape[0] = blocks();
    return plan_.allocate(total_dtype(), shape);
  }

  int store_results(const Write& window, const std::optional<Placement>& totals) {
    Use place = value_;
    place.index.erase(place.index.begin());
    for (std::size_t i = 0; i < kind_.axes.size(); ++i) {
      const int axis = kind_.axes[i];
      place.index.insert(place.index.begin() + axis,
                         Expr::variable(scatter_.key_variables[i], node_.shape[axis]));
    }
    plan_.store(id_, place, window);
    if (kind_.op) scatter_.old = load(node_.dtype, window.placement, place.index);
    if (totals) {
      scatter_.run_total = load(total_dtype(), *totals, total_index());
      fusion_.await(id_);  // counts their buffer
    }
    return finish();
  }

  void store_totals(const Placement& totals) {
    scatter_.totals_runs = true;
    plan_.store(id_, {value_.step, total_index(), kNoTerm, value_.term},
                {totals, "an index may have more than one run of updates, whose totals come first"});
    finish();
  }

 private:
  [[nodiscard]] const graph::Node& input(graph::Scatter::Position position) const {
    return plan_.graph()[node_.inputs[position]];
  }
  [[nodiscard]] Expr blocks() const { return divide_up(input(kValues).shape[0], graph::kScatterRun); }
  [[nodiscard]] DType total_dtype() const {
    return is_narrow_float(node_.dtype) ? DType::Float32 : node_.dtype;
  }

  [[nodiscard]] Exprs total_index() const {
    Exprs index = value_.index;
    index[0] = Expr::variable(scatter_.block_variable, blocks());
    return index;
  }

  TermId load(DType dtype, const Placement& from, const Exprs& index) {
    return fusion_.add({.kind = Term::Kind::Load,
                        .dtype = dtype,
                        .buffer = from.buffer,
                        .index = from.layout.address(index)});
  }

  void use_inputs() {
    // Enough to check two indices that come from a page table.
    constexpr int kMostFusedKeyCost = 200;
    const graph::NodeId keys = node_.inputs[kKeys];
    const Use key{value_.step, {value_.index[0]}, kNoTerm, scatter_.key = fusion_.reserve()};
    if (plan_.facts(keys).recompute_cost > kMostFusedKeyCost) {
      plan_.load(keys, key, plan_.write_for_loading(keys, "a scatter reads it many times", key.step + 1));
    } else {
      plan_.add_use(keys, key);
    }
    plan_.add_use(node_.inputs[kValues], value_);
    if (node_.inputs.size() > kOrder) {
      scatter_.order = plan_.dense_operand(node_.inputs[kOrder], node_, value_.step);
      fusion_.await(node_.inputs[kOrder]);
    }
  }

  int finish() {
    fusion_.set_scatter(std::move(scatter_));
    plan_.note_operation(value_.step, id_);
    return value_.step;
  }

  PlanBuilder& plan_;
  graph::NodeId id_;
  const graph::Node& node_;
  const graph::Scatter& kind_;
  Use value_;
  FusionBuilder& fusion_;
  Scatter scatter_;
};

}  // namespace

int add_scatter_steps(PlanBuilder& plan, graph::NodeId id, const Write& window) {
  ScatterStep last(plan, id);
  const std::optional<Placement> totals = last.allocate_totals();
  const int step = last.store_results(window, totals);
  if (totals) ScatterStep(plan, id).store_totals(*totals);
  return step;
}

}  // namespace samebits::fusion
