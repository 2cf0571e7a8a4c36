#include "fusion/plan_builder.h"

#include <algorithm>

#include "core/text.h"
#include "fusion/expand.h"
#include "fusion/products.h"
#include "symbolic/indexing.h"

namespace samebits::fusion {

using graph::Node;
using graph::NodeId;
using graph::Role;

bool Write::is_dense(const Exprs& shape) const {
  return !is_transient && placement.layout == Layout{0, symbolic::dense_strides(shape)};
}

PlanBuilder::PlanBuilder(const graph::Graph& graph, const LayoutConvention& layouts,
                         symbolic::Assumptions& assumptions, int max_buffers)
    : graph_(graph),
      assumptions_(assumptions),
      max_buffers_(max_buffers),
      facts_(analyse(graph, layouts)),
      needs_(graph.nodes.size()),
      is_returned_(graph.nodes.size()),
      input_places_(layouts.inputs.size()) {
  for (const Node& node : graph.nodes) {
    if (const auto* input = node.as<graph::Input>()) {
      input_places_[input->index] = add_buffer({Buffer::Kind::Input, input->index, node.dtype}, node.shape,
                                               layouts.inputs[input->index]);
    }
  }
  place_outputs(layouts.outputs);
}

void PlanBuilder::place_outputs(const std::vector<ArrayLayout>& given) {
  for (int i = 0; i < std::ssize(graph_.outputs); ++i) {
    const NodeId id = graph_.outputs[i];
    const Node& node = graph_[id];
    // Equal updates were merged, but are still separate results: only one can have the donated memory.
    const bool may_stay = given.empty() && (node.is<graph::Input>() || !is_returned_[id]);
    is_returned_[id] = true;
    std::optional<Placement> place = may_stay ? place_in_inputs(id) : std::nullopt;
    if (!place) {
      place = given.empty() ? allocate(node.dtype, node.shape)
                            : add_buffer({Buffer::Kind::Output, i, node.dtype}, node.shape, given[i]);
      needs_[id].writes.push_back({*place, cat("it is result ", i)});
    }
    plan_.outputs.push_back({node.dtype, node.shape, place->buffer});
  }
}

void PlanBuilder::close(NodeId id) {
  const Needs& needs = needs_[id];
  if (needs.is_loaded && !is_returned_[id] && !place_in_inputs(id))
    fusion(std::ranges::min(needs.uses, {}, &Use::step).step).keep_alive(id);
  needs_[id] = {};
}

Placement PlanBuilder::add_buffer(Buffer buffer, const Exprs& shape, const ArrayLayout& layout) {
  buffer.size = layout.buffer_size.value_or(symbolic::product(shape));
  plan_.buffers.push_back(std::move(buffer));
  return {static_cast<BufferId>(plan_.buffers.size()) - 1,
          {layout.offset, layout.strides.empty() ? symbolic::dense_strides(shape) : layout.strides}};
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

BufferId PlanBuilder::dense_operand(NodeId operand, const Node& user, int step) {
  const auto place = place_in_inputs(operand);
  if (place && place->layout == Layout{0, symbolic::dense_strides(graph_[operand].shape)})
    return place->buffer;
  return write_for_loading(operand, cat(name_of(user), " takes whole arrays"), step + 1, true).buffer;
}

int PlanBuilder::add_step(Step step) {
  steps_.push_back({std::nullopt, std::move(step)});
  return step_count() - 1;
}

Use PlanBuilder::open_element(NodeId id, const Exprs& shape, int deadline) {
  const bool reduces = graph_[id].role() == Role::Reduction;
  const int newest = step_count() - 1;
  // Only a map can transpose in tiles.
  const auto crosses_rows = [&] {
    const Contents& contents = fusion(newest).contents();
    if (!fusion(newest).has_columns()) return contents.transposes && facts_[id].follows_row;
    return facts_[id].walk == Walk::Transposed && !facts_[id].row_length && contents.reductions_across == 0;
  };
  // A product's kernel visits its elements in tiles, which suits nothing but epilogues.
  if (newest >= deadline && steps_[newest].fusion && !crosses_rows() &&
      (facts_[id].product || fusion(newest).product_nodes().empty()) &&
      has_room(newest, id, cost_of(graph_[id]), kMaxStoresPerElement)) {
    auto index = fusion(newest).index_over(shape, false);
    if (!index && facts_[id].row_length) index = fusion(newest).index_over(shape, true);
    if (index && graph_[id].role() == Role::Anchor &&
        product_obstacle(*this, id, {newest, *index}) != nullptr) {
      index.reset();
    }
    if (index && (!reduces || accept_reduction(id, newest, *index))) {
      return {newest, std::move(*index), kNoTerm, fusion(newest).reserve()};
    }
  }
  Use use = open_fusion(shape);
  if (reduces) accept_reduction(id, use.step, use.index);
  return use;
}

Use PlanBuilder::open_fusion(const Exprs& shape) {
  FusionBuilder& fresh = *steps_.emplace_back(OpenStep{FusionBuilder(shape, assumptions_), {}}).fusion;
  return {step_count() - 1, *fresh.index_over(shape, false), kNoTerm, fresh.reserve()};
}

bool PlanBuilder::has_room(int step, NodeId id, int cost, int more_buffers) {
  const auto needs_a_buffer = [&](NodeId input) {
    return graph_[input].role() != Role::Generated && !fusion(step).awaits(input);
  };
  const auto for_inputs = static_cast<int>(std::ranges::count_if(graph_[id].inputs, needs_a_buffer));
  return fusion(step).has_room(cost, for_inputs + more_buffers, max_buffers_);
}

bool PlanBuilder::accept_reduction(NodeId id, int step, const Exprs& index) {
  const Node& node = graph_[id];
  return fusion(step).accept_reduction(index, node.shape, graph_[node.inputs[0]].shape.back());
}

void PlanBuilder::add_use(NodeId id, Use use) {
  FusionBuilder& builder = fusion(use.step);
  std::vector<Use>& uses = needs_[id].uses;
  // Twins arrive close together, and a node that thousands need must not cost a search through them all.
  constexpr std::size_t kSearched = 64;
  const auto recent = std::span(uses).last(std::min(uses.size(), kSearched));
  const auto twin = std::ranges::find_if(recent, [&](const Use& other) {
    return other.step == use.step && other.mask == use.mask && other.index == use.index;
  });
  if (twin != recent.end()) return builder.alias(use.term, twin->term);
  if (graph_[id].role() != Role::Generated) builder.await(id);
  builder.add_magnitude(symbolic::product(graph_[id].shape));
  uses.push_back(std::move(use));
}

void PlanBuilder::fuse(NodeId id, const Use& use) {
  const Node& node = graph_[id];
  FusionBuilder& builder = fusion(use.step);
  builder.spend(cost_of(node));
  Contents& contents = builder.contents();
  contents.has_matmul |= node.is<graph::Product>();
  if (node.is<graph::Reduce>()) ++contents.reductions;
  if (node.is<graph::Reduce>() && facts_[id].reduces_across) ++contents.reductions_across;
  contents.is_flat &= facts_[id].walk == Walk::Flat;
  contents.transposes |= facts_[id].walk == Walk::Transposed;
  contents.has_function |= is_function(node);
  contents.cost = std::max(contents.cost, facts_[id].own_cost);
  if (node.role() != Role::View && !node.is<graph::Constant, graph::Parameter>())
    note_operation(use.step, id);
  if (node.role() == Role::Anchor) return fuse_product(*this, id, use);
  for (InputUse& needed : expand(graph_, node, use, builder)) add_use(needed.node, std::move(needed.use));
}

void PlanBuilder::load(NodeId id, const Use& use, const Placement& place) {
  FusionBuilder& builder = fusion(use.step);
  builder.await(id);
  needs_[id].is_loaded = !needs_[id].uses.empty();
  builder.add_magnitude(plan_.buffers[place.buffer].size);
  builder.define(use.term, {.kind = Term::Kind::Load,
                            .dtype = graph_[id].dtype,
                            .mask = use.mask,
                            .buffer = place.buffer,
                            .index = place.layout.address(use.index)});
}

void PlanBuilder::store(NodeId id, const Use& use, const Write& write) {
  FusionBuilder& builder = fusion(use.step);
  builder.add_store(use.term, write.placement, use.index);
  builder.add_magnitude(plan_.buffers[write.placement.buffer].size);
  note_boundary(use.step, id, write.reason);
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
