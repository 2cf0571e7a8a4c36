#include "fusion/policy.h"

#include <algorithm>

#include "fusion/expand.h"

namespace samebits::fusion {
namespace {

using graph::Node;
using graph::NodeId;

/// Up to this cost, working a value out again is cheaper than a trip through memory.
constexpr int kCheapToRecompute = 4;
/// A GPU does this much while it waits for the one load that it would need in any case.
constexpr int kHiddenByGpuLoad = 24;
// These bound the work for each node, and so keep fusion linear.
constexpr std::size_t kMaxCopiesOfComputation = 4;
constexpr std::size_t kMaxCopiesOfView = 64;
constexpr std::size_t kMaxFusedParts = 4;
constexpr int kMaxIndexDepth = 3;

}  // namespace

Policy::Policy(PlanBuilder& plan, const Target& target)
    : plan_(plan), free_cost_(target.is_gpu() ? kHiddenByGpuLoad : kCheapToRecompute) {}

bool Policy::is_cheap(NodeId id) const {
  const Node& node = plan_.graph()[id];
  return is_view(node) || (!node.is<graph::Reduce>() && plan_.facts(id).recompute_cost <= kCheapToRecompute);
}

const char* Policy::obstacle(NodeId id) {
  const std::vector<Demand>& demands = plan_.needs(id).demands;
  const bool is_shared =
      std::ranges::any_of(demands, [&](const Demand& demand) { return demand.step != demands[0].step; });
  for (const Demand& demand : demands) {
    if (const char* reason = obstacle(id, demand, is_shared)) return reason;
  }
  return nullptr;
}

const char* Policy::obstacle(NodeId id, const Demand& demand, bool is_shared) {
  const Node& node = plan_.graph()[id];
  if (is_generated(node)) return nullptr;
  const Needs& needs = plan_.needs(id);
  const NodeFacts& facts = plan_.facts(id);
  const bool reduces = node.is<graph::Reduce>();
  const bool is_free = !reduces && facts.full_loads <= 1 && facts.recompute_cost <= free_cost_;

  if (demand.step < needs.deadline) return "it reads an array that is then updated in place";
  if (needs.demands.size() > (is_view(node) ? kMaxCopiesOfView : kMaxCopiesOfComputation)) {
    return "it is needed at many different indices";
  }
  if (is_shared && !is_cheap(id) && !is_free) return "more than one kernel needs it";
  if (node.is<graph::Concat>() && node.inputs.size() > kMaxFusedParts) return "it has many parts";
  if (std::ranges::any_of(demand.index, [](const Expr& e) { return e.depth() > kMaxIndexDepth; })) {
    return "the index arithmetic would grow too deep";
  }
  // Views get past a full group, since they cost it nothing.
  if (!is_view(node) && !plan_.has_room(demand.step, id, cost_of(node), 0)) {
    return "the kernel that needs it is at its limit of size or of buffers";
  }
  if (reduces && (demand.mask != kNoTerm || !plan_.accept_reduction(id, demand.step, demand.index))) {
    return "its rows are not those of the kernel that needs it";
  }
  if (!is_cheap(id) && plan_.group(demand.step).repeats_across_rows(demand.index)) {
    return "every row of a reduction needs it";
  }
  return nullptr;
}

// Only the group that runs first is in time for the others, and it must need the node at just one index.
const Demand* Policy::find_host(NodeId id) {
  const Needs& needs = plan_.needs(id);
  if (needs.demands.empty()) return nullptr;
  const Demand& first = *std::ranges::max_element(needs.demands, {}, &Demand::step);
  const auto is_late = [&](const Write& write) { return first.step < write.deadline; };
  const int stores = std::max(static_cast<int>(needs.writes.size()), 1);
  const bool can_host =
      first.mask == kNoTerm && std::ranges::count(needs.demands, first.step, &Demand::step) == 1 &&
      std::ranges::none_of(needs.writes, is_late) && plan_.has_room(first.step, id, 0, stores) &&
      obstacle(id, first, false) == nullptr &&
      plan_.group(first.step).accept_store(first.index, plan_.graph()[id].shape, plan_.facts(id).row_length);
  return can_host ? &first : nullptr;
}

// Parts of one shape can share a group, which then needs no masks.
bool Policy::is_written_in_parts(NodeId id) const {
  const graph::Graph& graph = plan_.graph();
  const std::vector<NodeId>& parts = graph[id].inputs;
  const int axis = graph[id].as<graph::Concat>()->axis;
  return parts.size() > kMaxFusedParts || std::ranges::all_of(parts, [&](NodeId part) {
           return plan_.assumptions().known_equal(graph[part].shape[axis], graph[parts[0]].shape[axis]);
         });
}

}  // namespace samebits::fusion
