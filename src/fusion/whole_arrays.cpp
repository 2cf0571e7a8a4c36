#include "fusion/whole_arrays.h"

#include <algorithm>

#include "core/text.h"
#include "graph/indexing.h"
#include "language/custom_kernel.h"

namespace samebits::fusion {
namespace {

using graph::Node;
using graph::NodeId;

/// Takes over one of the node's writes as its home, or makes a buffer for it.
Write choose_home(PlanBuilder& plan, NodeId id, bool must_be_dense) {
  const Node& node = plan.graph()[id];
  std::vector<Write>& writes = plan.needs(id).writes;
  const bool has_no_other_reader = plan.needs(id).demands.empty() && writes.size() == 1;
  const auto found = std::ranges::find_if(writes, [&](const Write& write) {
    return must_be_dense ? write.is_dense(node.shape) : !write.is_transient || has_no_other_reader;
  });
  if (found == writes.end()) return {plan.allocate(node.dtype, node.shape), "it is made as a whole array"};
  Write home = std::move(*found);
  writes.erase(found);
  return home;
}

/// Meets every demand and write with loads, and returns the deadline for filling `home`.
int serve_from(PlanBuilder& plan, NodeId id, const Placement& home) {
  Needs& needs = plan.needs(id);
  for (const Write& write : needs.writes) {
    const Demand copy =
        plan.open_element(id, plan.graph()[id].shape, std::max(write.deadline, needs.deadline));
    plan.store(id, copy, write);
    needs.demands.push_back(copy);
  }
  int deadline = needs.deadline;
  for (const Demand& demand : needs.demands) {
    plan.load(id, demand, home);
    deadline = std::max(deadline, demand.step + 1);
  }
  return deadline;
}

/// An operand of `user`, whose step is the next to be made.
BufferId dense_operand(PlanBuilder& plan, NodeId operand, const Node& user) {
  const auto place = plan.place_in_inputs(operand);
  if (place && place->layout == Layout{0, graph::dense_strides(plan.graph()[operand].shape)}) {
    return place->buffer;
  }
  const std::string reason = cat(name_of(user), " takes whole arrays");
  return plan.write_for_loading(operand, reason, plan.step_count() + 1, true).buffer;
}

Placement window_of(const Placement& whole, const graph::Window& window) {
  Layout layout{whole.layout.address(window.starts), whole.layout.strides};
  for (std::size_t axis = 0; axis < layout.strides.size(); ++axis) {
    layout.strides[axis] = layout.strides[axis] * window.steps[axis];
  }
  return {whole.buffer, std::move(layout)};
}

}  // namespace

void place_input(PlanBuilder& plan, NodeId id) { serve_from(plan, id, *plan.place_in_inputs(id)); }

void place_update(PlanBuilder& plan, NodeId id) {
  const Node& node = plan.graph()[id];
  const NodeId base = node.inputs[0];
  const NodeId patch = node.inputs[1];
  const auto donated = plan.place_in_inputs(id);
  const Write home = donated ? Write{*donated, "it is updated in place"} : choose_home(plan, id, false);
  const int deadline = std::max(serve_from(plan, id, home.placement), home.deadline);
  const Demand root = plan.open_element(id, plan.graph()[patch].shape, deadline);
  plan.store(id, root, {window_of(home.placement, node.as<graph::Update>()->window), home.reason});
  plan.note_operation(root.step, id);
  plan.add_demand(patch, root);

  // The base must be whole before the patch lands on it, and not be read in its old state afterwards.
  const int before_patch = root.step + 1;
  if (!donated) {
    plan.needs(base).writes.push_back(
        {home.placement, "it is the base of a slice_update", before_patch, true});
    return;
  }
  const auto hasten = [&](NodeId early) {
    plan.needs(early).deadline = std::max(plan.needs(early).deadline, before_patch);
  };
  hasten(base);
  std::ranges::for_each(plan.facts(base).earlier_readers, hasten);
}

void place_scan(PlanBuilder& plan, NodeId id) {
  const Node& node = plan.graph()[id];
  const Write home = choose_home(plan, id, true);
  serve_from(plan, id, home.placement);
  const Expr rows = graph::product(std::span(node.shape).first(node.shape.size() - 1));
  const BufferId source = dense_operand(plan, node.inputs[0], node);
  const int step = plan.add_step({ScanStep{source, home.placement.buffer, rows, node.shape.back()}});
  plan.note_operation(step, id);
  plan.note_boundary(step, id, home.reason);
}

void place_result(PlanBuilder& plan, NodeId id) {
  const Node& node = plan.graph()[id];
  const Write home = choose_home(plan, id, true);
  serve_from(plan, id, home.placement);
  plan.needs(node.inputs[0]).results[node.as<graph::Result>()->index] = home.placement.buffer;
}

void place_call(PlanBuilder& plan, NodeId id) {
  const Node& node = plan.graph()[id];
  const std::map<int, BufferId>& results = plan.needs(id).results;
  CallStep step{*node.as<graph::Call>()};
  for (const NodeId input : node.inputs) step.inputs.push_back(dense_operand(plan, input, node));
  for (const auto& [dtype, shape] : step.call.outputs) {
    const auto used = results.find(static_cast<int>(step.outputs.size()));
    step.outputs.push_back(used != results.end() ? used->second : plan.allocate(dtype, shape).buffer);
  }
  plan.add_step({step, {step.call.kernel->name}, {"its outputs: it is hand-written"}});
  for (std::size_t i = 0; i < step.outputs.size(); ++i) {
    if (const auto clearing = graph::clearing_call(step.call, i)) {
      plan.add_step({CallStep{*clearing, {}, {step.outputs[i]}},
                     {"zeros"},
                     {"an output that the next kernel adds to"}});
    }
  }
}

}  // namespace samebits::fusion
