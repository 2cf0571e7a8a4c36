#include "fusion/recomputation.h"

#include <algorithm>

#include "core/integers.h"
#include "symbolic/estimate.h"

namespace samebits::fusion {
namespace {

using graph::NodeId;
using symbolic::estimate;

/// A CPU keeps costly values from one sweep to the next only if its lanes lie along the rows.
int sweeps_that_recompute(const FusionBuilder& fusion) {
  const int reductions = fusion.contents().reductions_across;
  return reductions == 0 ? 1 : reductions + (fusion.stored_loop() ? 1 : 0);
}

}  // namespace

Recomputation::Recomputation(PlanBuilder& plan, const Target& target)
    : plan_(plan),
      is_gpu_(target.is_gpu()),
      prices_(is_gpu_ ? Prices{.free = 24, .trip = 64, .launch = 1 << 25}
                      : Prices{.free = kCheap, .trip = 16, .launch = 1 << 18}) {}

bool Recomputation::outweighs_storing(NodeId id, std::span<const Use> uses) {
  // Enough for the square root and the division of a norm.
  constexpr int kMostCostAcrossRows = 24;
  // A load for each lane, from anywhere in a large array.
  constexpr int kRandomLoadCost = 2 * kScatteredLoadCost;

  const graph::Node& node = plan_.graph()[id];
  const NodeFacts& facts = plan_.facts(id);
  // Of the views, only a slice can be smaller than what it views, and so the better one to store.
  const bool is_sole_slice = node.is<graph::Slice>() && plan_.facts(node.inputs[0]).users == 1;
  if (node.role() != graph::Role::Computed && !is_sole_slice) return false;

  // Once it is stored, a gather reads one array where it would have read them all.
  const std::optional<std::size_t> last = innermost_axis(node.shape);
  const auto is_random = [&](const Use& use) {
    const FusionBuilder& fusion = plan_.fusion(use.step);
    return fusion.is_gathered_by_lane(use.index) || (last && fusion.is_gathered({use.index[*last]}));
  };
  const int gathering_cost =
      std::ranges::any_of(uses, is_random) ? std::max(facts.loads - 1, 0) * kRandomLoadCost : 0;
  const auto is_in_map = [&](const Use& use) { return !plan_.fusion(use.step).has_columns(); };
  const bool is_strided = !is_gpu_ && facts.walk >= Walk::Scattered && std::ranges::all_of(uses, is_in_map);
  const int cost = facts.own_cost + (is_strided ? kScatteredLoadCost / 2 : 0);
  if (cost + gathering_cost <= prices_.free) return false;

  Expr points = 0;
  bool may_repeat = uses.size() > 1;
  for (const Use& use : uses) {
    const FusionBuilder& fusion = plan_.fusion(use.step);
    // What follows from a row's reduction belongs with it, and the operands of products have their own rule.
    const bool is_with_row =
        facts.row_length && fusion.fits_reduction(use.index, node.shape, *facts.row_length);
    if (is_with_row && (is_gpu_ || !facts.reduces_across || cost <= kMostCostAcrossRows)) continue;
    // What only a row's result needs is worked out once for the row.
    if (fusion.has_columns() && !facts.is_spread && fusion.invariant_run(use.index) != 1) continue;
    if (fusion.repeats_across_rows(use.index) || (!is_with_row && is_hoisted(use, cost))) continue;
    const int sweeps = is_gpu_ ? 1 : sweeps_that_recompute(fusion);
    points = points + fusion.points() * sweeps;
    may_repeat |= sweeps > 1 || use.mask != kNoTerm || fusion.may_revisit(use.index);
  }
  return may_repeat && outweighs_storing(symbolic::product(node.shape), points, cost, gathering_cost);
}

bool Recomputation::outweighs_storing(NodeId id, const Expr& points) {
  return outweighs_storing(symbolic::product(plan_.graph()[id].shape), points, plan_.facts(id).own_cost, 0);
}

bool Recomputation::outweighs_storing(const Expr& elements, const Expr& points, int cost,
                                      int gathering_cost) {
  // Without a guard, only this much waste at each point is worth a kernel that may turn out to be tiny.
  constexpr int kLeastUnguardedWaste = 24;
  if (cost + gathering_cost <= prices_.free || elements == 0 || points == 0) return false;
  const int price = std::max(cost - prices_.free, 0);
  const double waste = estimate(points) * (price + gathering_cost) - estimate(elements) * price;
  const double gain = waste - estimate(elements) * prices_.trip;
  if (elements.constant() && points.constant()) return gain >= prices_.launch;
  // Of a plain broadcast, the sizes only decide how much is gained.
  if (points / elements * elements == points)
    return gain > 0 && waste >= estimate(points) * kLeastUnguardedWaste;
  // Where the two sizes are unrelated, as a table's and its indices' are, either mistake has no bound. The
  // prices are rounded, so that nodes of one shape share a guard.
  const int rounded = power_of_two_below(price);
  return plan_.assumptions().at_most(elements * (rounded + prices_.trip) + prices_.launch,
                                     points * (rounded + power_of_two_below(gathering_cost)));
}

/// Whether the value stays the same over so many points that working it out once for them costs nothing.
bool Recomputation::is_hoisted(const Use& use, int cost) {
  // In a map, a GPU's thread takes about this many points.
  constexpr int kPointsOfThread = 8;
  // A CPU works the value out as a scalar, and again for each piece of a map's long row. A GPU's many threads
  // repeat a reduced row's value at about the same cost.
  constexpr int kPointsOfPiece = 4096;

  const FusionBuilder& fusion = plan_.fusion(use.step);
  const Expr run = fusion.invariant_run(use.index);
  if (run == 1) return false;
  // An epilogue is little beside enough products, and so is a key beside its row of updates.
  if ((fusion.contents().has_matmul && cost <= estimate(run)) || fusion.is_scatter()) return true;
  // With its lanes across the rows, a CPU keeps only their reductions from one column to the next.
  if (!is_gpu_ && fusion.contents().reductions_across > 0) return false;
  // Tiles take the loops in an order of their own.
  if (!is_gpu_ && fusion.contents().transposes && !fusion.has_columns() && run.constant() &&
      std::ranges::any_of(use.index, &Expr::has_variables))
    return false;
  if (is_gpu_ && !fusion.has_columns()) return cost <= kPointsOfThread * prices_.free;
  const int shortest = power_of_two_below(cost) * kScalarSlowdown / kCheap;
  if (!fusion.has_columns() && shortest > kPointsOfPiece) return false;
  // Neither a few instructions nor a lone scalar are worth a guard.
  const bool is_minor = cost < 4 * kCheap || std::ranges::none_of(use.index, &Expr::has_variables);
  return (is_minor && !run.constant()) || plan_.assumptions().at_most(shortest, run);
}

bool Recomputation::suits_matmul(NodeId id, const Use& use) {
  // The schedules work an element of the larger operand out once for up to this many rows of the smaller.
  constexpr int kMostSharingRows = 64;
  constexpr int kFewestOwnRows = 128;

  const FusionBuilder& fusion = plan_.fusion(use.step);
  const NodeFacts& facts = plan_.facts(id);
  if (!fusion.contents().has_matmul || facts.own_cost > kMostCostInMatmul || facts.full_loads > 1 ||
      facts.temporaries > 0 || facts.selects)
    return false;
  const auto [own, sharing] = fusion.split_rows(use.index);
  return plan_.assumptions().at_most(sharing, kMostSharingRows) &&
         plan_.assumptions().at_most(kFewestOwnRows, own);
}

}  // namespace samebits::fusion
