// One sweep from the outputs back to the inputs. When it reaches a node, every fusion that needs the node has
// said at which index, and the node is either expanded inside those fusions or written to memory for them to
// load. `Policy` says which, and `PlanBuilder` keeps the books.

#include "fusion/fuse.h"

#include <algorithm>

#include "core/text.h"
#include "fusion/plan_builder.h"
#include "fusion/policy.h"
#include "fusion/whole_arrays.h"
#include "symbolic/indexing.h"

namespace samebits::fusion {
namespace {

using graph::Node;
using graph::NodeId;

/// A fusion whose loops follow the shape before the reshape is the likelier to fuse with what is there.
void forward_writes_through_reshape(PlanBuilder& plan, NodeId id) {
  const Node& node = plan.graph()[id];
  const NodeId input = node.inputs[0];
  std::erase_if(plan.needs(id).writes, [&](const Write& write) {
    if (write.placement.layout.strides != symbolic::dense_strides(node.shape)) return false;
    Write& forwarded = plan.needs(input).writes.emplace_back(write);
    forwarded.placement.layout.strides = symbolic::dense_strides(plan.graph()[input].shape);
    return true;
  });
}

void forward_writes_to_parts(PlanBuilder& plan, NodeId id) {
  const Node& node = plan.graph()[id];
  const int axis = node.as<graph::Concat>()->axis;
  for (Write write : plan.needs(id).writes) {
    write.reason = cat("it is part of a concat, and ", write.reason);
    Layout& layout = write.placement.layout;
    for (const NodeId part : node.inputs) {
      plan.needs(part).writes.push_back(write);
      layout.offset = layout.offset + layout.strides[axis] * plan.graph()[part].shape[axis];
    }
  }
}

/// Works the node out just for its writes. Only a result that is returned many times over has many.
void write_alone(PlanBuilder& plan, NodeId id) {
  const Needs& needs = plan.needs(id);
  for (std::span left(needs.writes); !left.empty();) {
    const auto batch = left.last(std::min<std::size_t>(left.size(), PlanBuilder::kMaxStoresPerElement));
    left = left.first(left.size() - batch.size());
    const int deadline = std::max(needs.deadline, std::ranges::max(batch, {}, &Write::deadline).deadline);
    const Use root = plan.open_element(id, plan.graph()[id].shape, deadline);
    for (const Write& write : batch) plan.store(id, root, write);
    plan.fuse(id, root);
  }
}

void place_fusable(PlanBuilder& plan, Policy& policy, NodeId id) {
  const Node& node = plan.graph()[id];
  const Needs& needs = plan.needs(id);
  if (node.is<graph::Reshape>()) forward_writes_through_reshape(plan, id);
  const char* why_loaded = policy.obstacle(id);
  for (const Use& use : needs.uses) plan.fusion(use.step).stop_awaiting(id);

  const bool is_written = why_loaded != nullptr || !needs.writes.empty();
  const Use* producer = is_written ? policy.find_producer(id) : nullptr;
  if (is_written && why_loaded == nullptr && !policy.is_cheap(id)) why_loaded = "it is written anyway";
  for (const Use& use : needs.uses) {
    if (&use == producer) continue;
    if (why_loaded == nullptr) {
      plan.fuse(id, use);
    } else {
      plan.load(id, use, plan.write_for_loading(id, why_loaded, use.step + 1));
    }
  }

  if (producer != nullptr) {
    for (const Write& write : needs.writes) plan.store(id, *producer, write);
    plan.fuse(id, *producer);
  } else if (node.is<graph::Concat>() && policy.is_written_in_parts(id)) {
    forward_writes_to_parts(plan, id);
  } else {
    // A tile or a repeat that has just been given a buffer is copied straight into it.
    if (node.is<graph::Reshape>() && plan.graph()[node.inputs[0]].is<graph::Broadcast>())
      forward_writes_through_reshape(plan, id);
    write_alone(plan, id);
  }
}

void place(PlanBuilder& plan, Policy& policy, NodeId id) {
  std::visit(
      [&]<class Kind>(const Kind& kind) {
        if constexpr (graph::HasRole<Kind, graph::Role::Stored>) {
          place_stored(plan, id, kind);
        } else {
          place_fusable(plan, policy, id);
        }
      },
      plan.graph()[id].operation);
}

}  // namespace

Plan fuse(const graph::Graph& graph, const LayoutConvention& layouts, symbolic::Assumptions& assumptions,
          const Target& target) {
  PlanBuilder plan(graph, layouts, assumptions, target.max_buffers);
  Policy policy(plan, target);
  for (NodeId id = graph.size() - 1; id >= 0; --id) {
    place(plan, policy, id);
    plan.close(id);
  }
  return plan.finish();
}

}  // namespace samebits::fusion
