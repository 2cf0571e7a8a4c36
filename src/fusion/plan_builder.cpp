#include "fusion/plan_builder.h"

#include <algorithm>

#include "core/text.h"
#include "fusion/expand.h"
#include "graph/indexing.h"

namespace samebits::fusion {

using graph::Node;
using graph::NodeId;

bool Write::is_dense(const Exprs& shape) const {
  return !is_transient && placement.layout == Layout{0, graph::dense_strides(shape)};
}

PlanBuilder::PlanBuilder(const graph::Graph& graph, const Boundary& boundary,
                         const graph::Assumptions& assumptions, int max_buffers)
    : graph_(graph),
      assumptions_(assumptions),
      max_buffers_(max_buffers),
      facts_(survey(graph, boundary)),
      needs_(graph.nodes.size()),
      input_places_(boundary.inputs.size()) {
  for (const Node& node : graph.nodes) {
    if (const auto* input = node.as<graph::Input>()) {
      input_places_[input->index] = add_buffer({Buffer::Kind::Input, input->index, node.dtype}, node.shape,
                                               boundary.inputs[input->index]);
    }
  }
  place_outputs(boundary.outputs);
}

void PlanBuilder::place_outputs(const std::vector<External>& given) {
  std::vector<bool> is_returned(graph_.nodes.size());
  for (int i = 0; i < std::ssize(graph_.outputs); ++i) {
    const NodeId id = graph_.outputs[i];
    const Node& node = graph_[id];
    // Equal updates were merged, but are still separate results: only one can have the donated memory.
    const bool may_stay = given.empty() && (node.is<graph::Input>() || !is_returned[id]);
    is_returned[id] = true;
    std::optional<Placement> place = may_stay ? place_in_inputs(id) : std::nullopt;
    if (!place) {
      place = given.empty() ? allocate(node.dtype, node.shape)
                            : add_buffer({Buffer::Kind::Output, i, node.dtype}, node.shape, given[i]);
      needs_[id].writes.push_back({*place, cat("it is result ", i)});
    }
    plan_.outputs.push_back({node.dtype, node.shape, place->buffer});
  }
}

Placement PlanBuilder::add_buffer(Buffer buffer, const Exprs& shape, const External& external) {
  buffer.size = external.buffer_size.value_or(graph::product(shape));
  plan_.buffers.push_back(std::move(buffer));
  return {static_cast<BufferId>(plan_.buffers.size()) - 1,
          {external.offset, external.strides.empty() ? graph::dense_strides(shape) : external.strides}};
}

Placement PlanBuilder::allocate(DType dtype, const Exprs& shape) {
  return add_buffer({.kind = Buffer::Kind::Fresh, .dtype = dtype}, shape, {});
}

std::optional<Placement> PlanBuilder::place_in_inputs(NodeId id) const {
  if (const auto* input = graph_[id].as<graph::Input>()) return input_places_[input->index];
  const std::optional<int>& donor = facts_[id].donor;
  return donor ? std::optional(input_places_[*donor]) : std::nullopt;
}

Placement PlanBuilder::write_for_loading(NodeId id, const std::string& reason, int deadline,
                                         bool must_be_dense) {
  const Node& node = graph_[id];
  std::vector<Write>& writes = needs_[id].writes;
  auto write = std::ranges::find_if(
      writes, [&](const Write& w) { return must_be_dense ? w.is_dense(node.shape) : !w.is_transient; });
  if (write == writes.end()) write = writes.insert(write, {allocate(node.dtype, node.shape), reason});
  write->deadline = std::max(write->deadline, deadline);
  return write->placement;
}

int PlanBuilder::add_step(Step step) {
  steps_.push_back({std::nullopt, std::move(step)});
  return step_count() - 1;
}

Demand PlanBuilder::open_element(NodeId id, const Exprs& shape, int deadline) {
  const bool reduces = graph_[id].is<graph::Reduce>();
  const int newest = step_count() - 1;
  if (newest >= deadline && steps_[newest].group &&
      has_room(newest, id, cost_of(graph_[id]), kMaxStoresPerElement)) {
    auto index = group(newest).index_over(shape, false);
    if (!index && facts_[id].row_length) index = group(newest).index_over(shape, true);
    if (index && (!reduces || accept_reduction(id, newest, *index))) {
      return {newest, std::move(*index), kNoTerm, group(newest).reserve()};
    }
  }
  GroupBuilder& fresh = *steps_.emplace_back(OpenStep{GroupBuilder(shape, assumptions_), {}}).group;
  Demand demand{newest + 1, *fresh.index_over(shape, false), kNoTerm, fresh.reserve()};
  if (reduces) accept_reduction(id, demand.step, demand.index);
  return demand;
}

bool PlanBuilder::has_room(int step, NodeId id, int cost, int more_buffers) {
  const auto needs_a_buffer = [&](NodeId input) {
    return !is_generated(graph_[input]) && !group(step).awaits(input);
  };
  const auto for_inputs = static_cast<int>(std::ranges::count_if(graph_[id].inputs, needs_a_buffer));
  return group(step).has_room(cost, for_inputs + more_buffers, max_buffers_);
}

bool PlanBuilder::accept_reduction(NodeId id, int step, const Exprs& index) {
  const Node& node = graph_[id];
  return group(step).accept_reduction(index, node.shape, graph_[node.inputs[0]].shape.back());
}

void PlanBuilder::add_demand(NodeId id, Demand demand) {
  GroupBuilder& builder = group(demand.step);
  std::vector<Demand>& demands = needs_[id].demands;
  // Twins arrive close together, and a node that thousands need must not cost a search through them all.
  constexpr std::size_t kSearched = 64;
  const auto recent = std::span(demands).last(std::min(demands.size(), kSearched));
  const auto twin = std::ranges::find_if(recent, [&](const Demand& other) {
    return other.step == demand.step && other.mask == demand.mask && other.index == demand.index;
  });
  if (twin != recent.end()) return builder.alias(demand.term, twin->term);
  if (!is_generated(graph_[id])) builder.await(id);
  builder.add_magnitude(graph::product(graph_[id].shape));
  demands.push_back(std::move(demand));
}

void PlanBuilder::fuse(NodeId id, const Demand& demand) {
  const Node& node = graph_[id];
  GroupBuilder& builder = group(demand.step);
  builder.spend(cost_of(node));
  if (!is_view(node) && !node.is<graph::Constant, graph::Parameter>()) note_operation(demand.step, id);
  for (InputDemand& needed : expand(graph_, node, demand, builder))
    add_demand(needed.node, std::move(needed.demand));
}

void PlanBuilder::load(NodeId id, const Demand& demand, const Placement& place) {
  GroupBuilder& builder = group(demand.step);
  builder.await(id);
  builder.add_magnitude(plan_.buffers[place.buffer].size);
  builder.define(demand.term, {.kind = Term::Kind::Load,
                               .dtype = graph_[id].dtype,
                               .mask = demand.mask,
                               .buffer = place.buffer,
                               .index = place.layout.address(demand.index)});
}

void PlanBuilder::store(NodeId id, const Demand& demand, const Write& write) {
  GroupBuilder& builder = group(demand.step);
  builder.add_store(demand.term, write.placement, demand.index);
  builder.add_magnitude(plan_.buffers[write.placement.buffer].size);
  note_boundary(demand.step, id, write.reason);
}

void PlanBuilder::note_operation(int step, NodeId id) {
  steps_[step].step.operations.push_back(name_of(graph_[id]));
}

void PlanBuilder::note_boundary(int step, NodeId id, const std::string& reason) {
  steps_[step].step.boundaries.push_back(
      cat(type_of(graph_[id]), " from ", name_of(graph_[id]), ": ", reason));
}

Plan PlanBuilder::finish() {
  for (auto& [builder, step] : steps_) {
    if (builder) step.work = builder->finish();
    std::ranges::reverse(step.operations);
    plan_.steps.push_back(std::move(step));
  }
  std::ranges::reverse(plan_.steps);
  return std::move(plan_);
}

}  // namespace samebits::fusion
