#include "fusion/whole_arrays.h"

#include <algorithm>

#include "core/fail.h"
#include "core/text.h"
#include "fusion/attention.h"
#include "fusion/scatters.h"
#include "symbolic/indexing.h"

namespace samebits::fusion {
namespace {

using graph::Node;
using graph::NodeId;

/// Takes over one of the node's writes as the place where it lives, or makes a buffer for it.
Write assign_buffer(PlanBuilder& plan, NodeId id, bool must_be_dense) {
  const Node& node = plan.graph()[id];
  std::vector<Write>& writes = plan.needs(id).writes;
  const bool has_no_other_reader = plan.needs(id).uses.empty() && writes.size() == 1;
  const auto found = std::ranges::find_if(writes, [&](const Write& write) {
    return must_be_dense ? write.is_dense(node.shape) : !write.is_transient || has_no_other_reader;
  });
  if (found == writes.end()) return {plan.allocate(node.dtype, node.shape), "it is made as a whole array"};
  Write assigned = std::move(*found);
  writes.erase(found);
  return assigned;
}

/// A loop exchanges a carry's memory at each step, so it cannot be the caller's, or a part of a larger array.
Write assign_carry(PlanBuilder& plan, NodeId id) {
  Write assigned = assign_buffer(plan, id, true);
  const Node& node = plan.graph()[id];
  const Buffer& buffer = plan.buffer(assigned.placement.buffer);
  if (buffer.kind == Buffer::Kind::Fresh && buffer.size == symbolic::product(node.shape)) return assigned;
  plan.needs(id).writes.push_back(std::move(assigned));
  return {plan.allocate(node.dtype, node.shape), "a loop carries it"};
}

/// Meets every use and write with loads, and returns the deadline for filling `assigned`.
int serve_from(PlanBuilder& plan, NodeId id, const Placement& assigned) {
  Needs& needs = plan.needs(id);
  for (const Write& write : needs.writes) {
    const Use copy = plan.open_element(id, plan.graph()[id].shape, std::max(write.deadline, needs.deadline));
    plan.store(id, copy, write);
    needs.uses.push_back(copy);
  }
  int deadline = needs.deadline;
  for (const Use& use : needs.uses) {
    plan.load(id, use, assigned);
    deadline = std::max(deadline, use.step + 1);
  }
  return deadline;
}

Placement window_of(const Placement& whole, const graph::Window& window) {
  Layout layout{whole.layout.address(window.starts), whole.layout.strides};
  for (std::size_t axis = 0; axis < layout.strides.size(); ++axis) {
    layout.strides[axis] = layout.strides[axis] * window.steps[axis];
  }
  return {whole.buffer, std::move(layout)};
}

/// Where an update lives: in the donated memory of its base, if that is free.
Write assign_updated(PlanBuilder& plan, NodeId id, bool must_be_dense = false) {
  const auto donated = plan.place_in_inputs(id);
  return donated ? Write{*donated, "it is updated in place"} : assign_buffer(plan, id, must_be_dense);
}

/// The base must be whole before anything lands on it, and not be read in its old state afterwards.
void prepare_base(PlanBuilder& plan, NodeId id, const Placement& assigned, int deadline, int input = 0) {
  const Node& node = plan.graph()[id];
  const NodeId base = node.inputs[input];
  if (plan.buffer(assigned.buffer).kind != Buffer::Kind::Input) {
    plan.needs(base).writes.push_back({assigned, cat("it is the base of a ", name_of(node)), deadline, true});
    return;
  }
  const auto hasten = [&](NodeId early) {
    plan.needs(early).deadline = std::max(plan.needs(early).deadline, deadline);
  };
  hasten(base);
  std::ranges::for_each(plan.facts(base).earlier_readers, hasten);
}

/// A call with no inputs that fills this output of `call` with zeros.
graph::Call clearing_call(const graph::Call& call, int output, symbolic::Assumptions& assumptions) {
  const auto& [dtype, shape] = call.outputs[output];
  const Expr size = symbolic::product(shape);
  const DType size_dtype = assumptions.at_most(size, INT32_MAX) ? DType::Int32 : DType::Int64;
  return {kernel::clearing_kernel(dtype, size_dtype),
          {call.outputs[output]},
          {{size_dtype, size}},
          divide_up(size, kernel::kClearingGroupSize)};
}

}  // namespace

void place_stored(PlanBuilder& plan, NodeId id, const graph::Input& /*input*/) {
  serve_from(plan, id, *plan.place_in_inputs(id));
}

void place_stored(PlanBuilder& plan, NodeId id, const graph::Update& update) {
  const NodeId patch = plan.graph()[id].inputs[1];
  const Write assigned = assign_updated(plan, id);
  const int deadline = std::max(serve_from(plan, id, assigned.placement), assigned.deadline);
  const Use root = plan.open_element(id, plan.graph()[patch].shape, deadline);
  plan.store(id, root, {window_of(assigned.placement, update.window), assigned.reason});
  plan.note_operation(root.step, id);
  plan.add_use(patch, root);
  prepare_base(plan, id, assigned.placement, root.step + 1);
}

void place_stored(PlanBuilder& plan, NodeId id, const graph::Scatter& scatter) {
  const Write assigned = assign_updated(plan, id);
  serve_from(plan, id, assigned.placement);
  const int step =
      add_scatter_steps(plan, id, {window_of(assigned.placement, scatter.window), assigned.reason});
  prepare_base(plan, id, assigned.placement, step + 1);
}

void place_stored(PlanBuilder& plan, NodeId id, const graph::Scan& scan) {
  const Node& node = plan.graph()[id];
  const Write assigned = assign_buffer(plan, id, true);
  serve_from(plan, id, assigned.placement);
  const std::span shape(node.shape);
  const std::size_t axis = shape.size() - 1 - scan.later_axes;
  const BufferId source = plan.dense_operand(node.inputs[0], node, plan.step_count());
  const int step = plan.add_step({ScanStep{.source = source,
                                           .destination = assigned.placement.buffer,
                                           .rows = symbolic::product(shape.first(axis)),
                                           .length = shape[axis],
                                           .columns = symbolic::product(shape.subspan(axis + 1))}});
  plan.note_operation(step, id);
  plan.note_boundary(step, id, assigned.reason);
}

void place_stored(PlanBuilder& plan, NodeId id, const graph::Attention& /*attention*/) {
  const Write assigned = assign_buffer(plan, id, true);
  serve_from(plan, id, assigned.placement);
  add_attention_steps(plan, id, assigned);
}

void place_stored(PlanBuilder& /*plan*/, NodeId /*id*/, const graph::Sort& /*sort*/) {
  fail<Error>("internal error: a sort must become kernels before fusion");
}

void place_stored(PlanBuilder& plan, NodeId id, const graph::Result& result) {
  const Node& node = plan.graph()[id];
  const bool is_carry = plan.graph()[node.inputs[0]].is<graph::Loop>();
  const Write assigned = is_carry ? assign_carry(plan, id) : assign_updated(plan, id, true);
  serve_from(plan, id, assigned.placement);
  plan.needs(node.inputs[0]).results[result.index] = assigned.placement.buffer;
}

void place_stored(PlanBuilder& plan, NodeId id, const graph::Loop& loop) {
  const Node& node = plan.graph()[id];
  const std::map<int, BufferId>& results = plan.needs(id).results;
  LoopStep step{loop};
  for (int i = 0; i < std::ssize(node.inputs); ++i) {
    const Node& input = plan.graph()[node.inputs[i]];
    if (i >= std::ssize(loop.body->outputs)) {
      step.buffers.push_back(plan.dense_operand(node.inputs[i], node, plan.step_count()));
      continue;
    }
    const auto used = results.find(i);
    step.buffers.push_back(used != results.end() ? used->second
                                                 : plan.allocate(input.dtype, input.shape).buffer);
    const Placement start{step.buffers.back(), {0, symbolic::dense_strides(input.shape)}};
    plan.needs(node.inputs[i])
        .writes.push_back({start, "a loop starts from it", plan.step_count() + 1, true});
  }
  plan.add_step({std::move(step), {"loop"}});
}

void place_stored(PlanBuilder& plan, NodeId id, const graph::Call& call) {
  const Node& node = plan.graph()[id];
  const std::map<int, BufferId>& results = plan.needs(id).results;
  CallStep step{call};
  for (const auto& [dtype, shape] : step.call.outputs) {
    const auto used = results.find(static_cast<int>(step.outputs.size()));
    step.outputs.push_back(used != results.end() ? used->second : plan.allocate(dtype, shape).buffer);
  }
  step.inputs.resize(node.inputs.size());
  for (const kernel::CustomKernel::Buffer& buffer : call.kernel->buffers) {
    const int i = buffer.position;
    if (!buffer.is_output) step.inputs[i] = plan.dense_operand(node.inputs[i], node, plan.step_count());
    if (!buffer.start) continue;
    step.inputs[*buffer.start] = step.outputs[i];
    const Placement whole{step.outputs[i], {0, symbolic::dense_strides(call.outputs[i].second)}};
    prepare_base(plan, id, whole, plan.step_count() + 1, *buffer.start);
  }
  plan.add_step({step, {step.call.kernel->name}, {"its outputs: it is hand-written"}});
  for (int i = 0; i < std::ssize(step.outputs); ++i) {
    if (!step.call.kernel->zeroes_output(i)) continue;
    plan.add_step({CallStep{clearing_call(step.call, i, plan.assumptions()), {}, {step.outputs[i]}},
                   {"zeros"},
                   {"an output that the next kernel adds to"}});
  }
}

}  // namespace samebits::fusion
