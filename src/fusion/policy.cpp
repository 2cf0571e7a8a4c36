#include "fusion/policy.h"

#include <algorithm>

#include "core/dtypes.h"
#include "fusion/products.h"
#include "fusion/vectors.h"
#include "symbolic/estimate.h"

namespace samebits::fusion {
namespace {

using graph::Node;
using graph::NodeId;
using graph::Role;

/// A function as costly as a sine is worth a kernel of its own if it would be repeated this often, even in an
/// array so small that only its latency counts.
constexpr int kCostlyFunction = 60;
constexpr int kManyRepeats = 8;
/// Reducing this many elements a second time takes longer than a launch.
constexpr int kLargeReduction = 1 << 17;
// These bound the work for each node, and so keep fusion linear.
constexpr std::size_t kMaxCopiesOfComputation = 4;
constexpr std::size_t kMaxCopiesOfView = 64;
constexpr std::size_t kMaxFusedParts = 4;
constexpr int kMaxIndexDepth = 3;

/// Whether one element takes a whole row of work, which no estimate of cost shows.
bool takes_a_row(const Node& node, const NodeFacts& facts) {
  return node.role() == Role::Reduction || node.role() == Role::Anchor || facts.joins_products;
}

double estimated_bytes(const Node& node) {
  return symbolic::estimate(symbolic::product(node.shape)) * static_cast<double>(item_size(node.dtype));
}

}  // namespace

Policy::Policy(PlanBuilder& plan, const Target& target)
    : plan_(plan), recomputation_(plan, target), is_cpu_(!target.is_gpu()) {
  for (const Node& node : plan.graph().nodes) {
    if (node.role() != Role::View && !node.is<graph::Input>())
      largest_bytes_ = std::max(largest_bytes_, estimated_bytes(node));
  }
}

bool Policy::is_cheap(NodeId id) const {
  const Node& node = plan_.graph()[id];
  return node.role() == Role::View ||
         (!takes_a_row(node, plan_.facts(id)) && plan_.facts(id).recompute_cost <= Recomputation::kCheap);
}

const char* Policy::obstacle(NodeId id) {
  const std::vector<Use>& uses = plan_.needs(id).uses;
  const bool is_shared = std::ranges::any_of(uses, [&](const Use& use) { return use.step != uses[0].step; });
  for (const Use& use : uses) {
    if (const char* reason = obstacle(id, use, is_shared)) return reason;
  }
  if (recomputation_.outweighs_storing(id, uses)) {
    return "working it out wherever it is needed would cost more";
  }
  return nullptr;
}

const char* Policy::obstacle(NodeId id, const Use& use, bool is_shared) {
  const Node& node = plan_.graph()[id];
  if (node.role() == Role::Generated) return nullptr;
  const Needs& needs = plan_.needs(id);
  const NodeFacts& facts = plan_.facts(id);
  const bool reduces = node.role() == Role::Reduction;
  const bool is_free = !takes_a_row(node, facts) && facts.full_loads <= 1 &&
                       facts.recompute_cost <= recomputation_.free_cost();

  if (use.step < needs.deadline) return "it reads an array that is then updated in place";
  if (needs.uses.size() > (node.role() == Role::View ? kMaxCopiesOfView : kMaxCopiesOfComputation)) {
    return "it is needed at many different indices";
  }
  if (is_shared && !is_cheap(id) && !is_free) return "more than one kernel needs it";
  if (node.is<graph::Reduce>() && std::ranges::count(needs.uses, use.step, &Use::step) > 1 &&
      symbolic::estimate(symbolic::product(plan_.graph()[node.inputs[0]].shape)) >= kLargeReduction) {
    return "it is needed at several indices, and each would take a row of work";
  }
  if (node.is<graph::Concat>() && node.inputs.size() > kMaxFusedParts) return "it has many parts";
  if (std::ranges::any_of(use.index, [](const Expr& e) { return e.depth() > kMaxIndexDepth; })) {
    return "the index arithmetic would grow too deep";
  }
  // Views get past a full fusion, since they cost it nothing.
  if (node.role() != Role::View && !plan_.has_room(use.step, id, cost_of(node), 0)) {
    return "the kernel that needs it is at its limit of size or of buffers";
  }
  if (prolongs_temporaries(id, use)) return "too many temporaries would wait for the kernel that needs it";
  if (const char* reason = is_cpu_ ? vector_obstacle(plan_, id, use) : nullptr) return reason;
  if (node.role() == Role::Anchor) return product_obstacle(plan_, id, use);
  // One array goes through memory, in place of the two products.
  if (facts.joins_products && plan_.fusion(use.step).has_columns()) {
    return "it joins two products, and the kernel that needs it reduces";
  }
  if (reduces && (use.mask != kNoTerm || !plan_.accept_reduction(id, use.step, use.index))) {
    return "its rows are not those of the kernel that needs it";
  }
  if (!is_cheap(id) && plan_.fusion(use.step).repeats_across_rows(use.index) &&
      !recomputation_.suits_matmul(id, use)) {
    return "every row of a reduction needs it";
  }
  if (node.is<graph::Elementwise>() && is_float(node.dtype) && cost_of(node) >= kCostlyFunction) {
    const Expr spare = kManyRepeats - 1 - plan_.fusion(use.step).outer_repeats(use.index);
    if (!spare.is_non_negative()) return "it is costly, and a broadcast repeats it";
  }
  return nullptr;
}

// Steps run in the order of the program, so a temporary outlives its eager twin only by waiting for a fusion.
// Once two wait, storing a node that reads two more lets those go before the first two are made.
bool Policy::prolongs_temporaries(NodeId id, const Use& use) {
  constexpr int kMostWaiting = 2;
  // A temporary counts if it is large, both in itself and beside the largest array.
  constexpr int kLeastShare = 16;
  constexpr double kFewestBytes = 1 << 18;
  const graph::Graph& graph = plan_.graph();
  if (graph[id].role() == Role::View || plan_.facts(id).temporaries < kMostWaiting) return false;
  const auto is_large = [&](NodeId temporary) {
    const double bytes = estimated_bytes(graph[temporary]);
    const bool is_symbolic = !symbolic::product(graph[temporary].shape).constant();
    return (is_symbolic || bytes >= kFewestBytes) && kLeastShare * bytes >= largest_bytes_ &&
           2 * bytes >= estimated_bytes(graph[id]);
  };
  return std::ranges::count_if(plan_.fusion(use.step).kept_alive(), is_large) >= kMostWaiting;
}

// Only the fusion that runs first is in time for the others, and it must need the node at just one index.
const Use* Policy::find_producer(NodeId id) {
  const Needs& needs = plan_.needs(id);
  if (needs.uses.empty() || plan_.facts(id).has_own_kernel) return nullptr;
  const Use& first = *std::ranges::max_element(needs.uses, {}, &Use::step);
  const auto is_late = [&](const Write& write) { return first.step < write.deadline; };
  const int stores = std::max(static_cast<int>(needs.writes.size()), 1);
  const bool can_produce =
      first.mask == kNoTerm && std::ranges::count(needs.uses, first.step, &Use::step) == 1 &&
      std::ranges::none_of(needs.writes, is_late) && plan_.has_room(first.step, id, 0, stores) &&
      obstacle(id, first, false) == nullptr && !recomputation_.outweighs_storing(id, std::span(&first, 1)) &&
      !(is_cpu_ && scatters_stores(plan_, id, first)) &&
      plan_.fusion(first.step).accept_store(first.index, plan_.graph()[id].shape, plan_.facts(id).row_length);
  return can_produce ? &first : nullptr;
}

// Parts of one shape can share a fusion, which then needs no masks. Under masks, every part is worked out at
// every point.
bool Policy::is_written_in_parts(NodeId id) {
  const graph::Graph& graph = plan_.graph();
  const std::vector<NodeId>& parts = graph[id].inputs;
  const int axis = graph[id].as<graph::Concat>()->axis;
  const auto is_like_first = [&](NodeId part) {
    return plan_.assumptions().known_equal(graph[part].shape[axis], graph[parts[0]].shape[axis]);
  };
  const auto is_costly = [&](NodeId part) {
    return recomputation_.outweighs_storing(part, symbolic::product(graph[id].shape));
  };
  return parts.size() > kMaxFusedParts || std::ranges::all_of(parts, is_like_first) ||
         (!plan_.needs(id).writes.empty() && std::ranges::any_of(parts, is_costly));
}

}  // namespace samebits::fusion
