#include "fusion/vectors.h"

#include <algorithm>

#include "core/integers.h"
#include "fusion/recomputation.h"
#include "symbolic/estimate.h"

namespace samebits::fusion {
namespace {

using graph::Node;
using graph::NodeId;
using symbolic::estimate;

constexpr int kLanes = 16;
/// The shortest axis that a schedule transposes in tiles.
constexpr int kNarrowestTile = 5;
/// A smaller array would not repay one more kernel.
constexpr int kFewestElements = 1 << 17;

/// Whether the node is large, and the fusion needs most of it. It asks about sizes, so it is asked last.
bool is_worth_storing(PlanBuilder& plan, NodeId id, const FusionBuilder& fusion) {
  constexpr int kFewestOfChain = 1 << 14;
  constexpr int kMostRepeats = 4;
  const Expr elements = symbolic::product(plan.graph()[id].shape);
  // A reduction of what wide broadcasts make, such as all pairs, needs far less memory than that would.
  const NodeFacts& facts = plan.facts(id);
  if (fusion.has_columns() && facts.full_loads == 0 && estimate(elements) > kMostRepeats * facts.largest_load)
    return false;
  return 2 * estimate(fusion.points()) >= estimate(elements) &&
         plan.assumptions().at_most(facts.ends_chain ? kFewestOfChain : kFewestElements, elements);
}

/// Whether the lanes run along some other axis than the last, where a transposed tile would serve them.
bool crosses(const FusionBuilder& fusion, const std::optional<Expr>& lane, const Exprs& index,
             const Exprs& shape) {
  const std::optional<std::size_t> last = innermost_axis(shape);
  if (!lane || !last || fusion.is_gathered_by_lane(index)) return false;
  const auto has_lane = [loop = lane->as_atom()->id](const Expr& e) { return e.uses(loop); };
  return !has_lane(index[*last]) && std::ranges::any_of(index, has_lane) &&
         std::min(estimate(shape[*last]), estimate(lane->as_atom()->extent)) >= kNarrowestTile;
}

bool crosses(const FusionBuilder& fusion, const Exprs& index, const Exprs& shape) {
  return crosses(fusion, fusion.stored_loop(), index, shape);
}

/// Whether the lanes run on from the end of one of the node's rows into the next, as after a reshape.
bool wraps(const FusionBuilder& fusion, const Exprs& index, const Exprs& shape) {
  const std::optional<Expr> lane = fusion.innermost_loop();
  const std::optional<std::size_t> last = innermost_axis(shape);
  if (!lane || !last || fusion.is_gathered(index)) return false;
  const auto is_lane = [&](const symbolic::Monomial& term) { return to_expr(term) == *lane; };
  return std::ranges::any_of(index[*last].monomials(), is_lane) &&
         !index[*last].stride_in(lane->as_atom()->id);
}

/// Whether a map's rows are so short that several share a vector, and each needs just one of the elements.
bool spreads_over_lanes(const FusionBuilder& fusion, const Exprs& index) {
  const Expr run = fusion.invariant_run(index);
  return !fusion.has_columns() && run != 1 && estimate(run) < kNarrowestTile;
}

/// Whether a map's rows are too short for the wide vectors that a costly node could have on its own.
bool starves(const FusionBuilder& fusion, const NodeFacts& facts) {
  constexpr int kLeastCost = 45;
  const std::optional<Expr> lane = fusion.innermost_loop();
  if (facts.walk != Walk::Flat || fusion.has_columns() || fusion.is_scatter() || fusion.contents().is_flat ||
      !lane)
    return false;
  const Expr& length = lane->as_atom()->extent;
  return wastes_lanes(facts.own_cost, length) || (facts.own_cost >= kLeastCost && estimate(length) < kLanes);
}

/// Whether the node gathers from beyond a core's own cache, between functions. A processor only looks so far
/// ahead, so their instructions would leave it few of those loads to wait for at once.
bool stalls_on_gather(PlanBuilder& plan, const Node& node, const FusionBuilder& fusion) {
  constexpr int kFewestBytes = 1 << 20;
  if (!fusion.contents().has_function || !node.is<graph::Gather>()) return false;
  // The shortest rows share a vector, and so are loaded lane by lane too.
  if (!gathers_by_lane(plan.graph(), node) && estimate(node.shape.back()) >= kNarrowestTile) return false;
  const Expr bytes = symbolic::product(plan.graph()[node.inputs[0]].shape) *
                     static_cast<std::int64_t>(item_size(node.dtype));
  return plan.assumptions().at_most(kFewestBytes, bytes);
}

/// Whether a map of costly functions would become the end of each short row, and so be worked out in scalars.
bool leaves_scalars(PlanBuilder& plan, NodeId id, const FusionBuilder& fusion, const Use& use) {
  constexpr int kLeastCost = 30;
  constexpr int kLeastWork = 1 << 20;
  // In the time of one scalar instruction, a cheap reduction takes this many elements.
  constexpr int kElementsToInstruction = 8;
  const Node& node = plan.graph()[id];
  const int cost = fusion.contents().cost;
  if (node.role() != graph::Role::Reduction || fusion.has_columns() || plan.facts(id).reduces_across ||
      fusion.split_rows(use.index).second != 1 || cost < kLeastCost)
    return false;
  const int rounded = power_of_two_below(cost);  // so that few functions differ in their guards
  // A longer product is likely to have tiles, whose epilogue takes vectors.
  const int long_enough = node.is<graph::Product>() ? kLanes : rounded * kElementsToInstruction;
  return plan.assumptions().at_most(kLeastWork / Recomputation::kScalarSlowdown / rounded, fusion.points()) &&
         plan.assumptions().less(plan.graph()[node.inputs[0]].shape.back(), long_enough);
}

/// Whether a large reduction would run along memory in a fusion whose others run across it, or the reverse.
bool turns_against_others(PlanBuilder& plan, NodeId id, const FusionBuilder& fusion) {
  const Contents& contents = fusion.contents();
  return plan.graph()[id].is<graph::Reduce>() && contents.reductions > 0 &&
         plan.facts(id).reduces_across != (contents.reductions_across > 0) &&
         plan.assumptions().at_most(kFewestElements, fusion.points());
}

/// Whether the view turns a product's operand, which would be stored in any case, to lie along its columns.
bool turns_operand(const PlanBuilder& plan, const Node& permute, const FusionBuilder& fusion,
                   const Use& use) {
  const NodeFacts& source = plan.facts(permute.inputs[0]);
  return permute.as<graph::Permute>()->axes.back() + 1 != std::ssize(permute.shape) && source.users == 1 &&
         plan.graph()[permute.inputs[0]].role() == graph::Role::Computed &&
         source.own_cost > Recomputation::kMostCostInMatmul && use.index.back() == fusion.column() &&
         fusion.repeats_across_rows(use.index);
}

/// Whether one loop runs over both the rows and the columns of a large product, which then has no tiles.
bool mixes_sides(const graph::Graph& graph, const Node& product, const Exprs& index) {
  constexpr std::int64_t kLeastWork = 1 << 19;
  const Expr work = symbolic::product(product.shape) * graph[product.inputs[0]].shape.back();
  if (index.empty() || work.constant().value_or(0) < kLeastWork) return false;
  return std::ranges::any_of(index.back().variables(), [&](int loop) {
    return std::any_of(index.begin(), index.end() - 1, [&](const Expr& other) { return other.uses(loop); });
  });
}

const char* layout_obstacle(const PlanBuilder& plan, NodeId id, const FusionBuilder& fusion, const Use& use) {
  const graph::Graph& graph = plan.graph();
  const Node& node = graph[id];
  const NodeFacts& facts = plan.facts(id);
  if (node.is<graph::Elementwise>() && starves(fusion, facts))
    return "the kernel that needs it has rows too short for it";
  if (facts.starves_user && !fusion.has_columns())
    return "its rows are too short for the function that needs it";
  if (facts.mixes_walks && fusion.has_columns())
    return "it reads along and across memory, which a reduction cannot do at once";
  if (node.is<graph::Gather>() && facts.walk == Walk::Transposed && fusion.has_columns())
    return "it gathers across memory, which a reduction would do for each sweep";
  // The index of a tile or a repeat has a quotient, which hides that it runs along memory.
  if (node.is<graph::Reshape>() && graph[node.inputs[0]].is<graph::Broadcast>() &&
      crosses(fusion, fusion.innermost_loop(), use.index, node.shape))
    return "the kernel that needs it would run across its repeated rows";
  // Its parts are loaded under masks, and at random positions each lane's load is a mispredicted branch.
  if (node.is<graph::Concat>() &&
      (fusion.is_gathered_by_lane(use.index) || spreads_over_lanes(fusion, use.index)))
    return "the kernel that needs it would choose a part for each lane";
  // Only plain loads go through transposed tiles.
  if ((node.is<graph::Concat, graph::Gather>() || facts.follows_row) &&
      crosses(fusion, use.index, node.shape))
    return "the kernel that needs it would run across its rows";
  if (node.is<graph::Permute>()) {
    const Exprs source = source_index(graph, node, use.index);
    const bool is_plain =
        use.mask == kNoTerm && !fusion.is_gathered({source.back()}) &&
        std::ranges::all_of(use.index, [](const Expr& e) { return !e.has_variables() || e.depth() == 0; });
    // Only a map has tiles. A reduction can still follow its columns, if the source runs along those.
    const bool swaps_rows =
        fusion.has_columns() && fusion.stored_loop() != fusion.column() && source.back() != fusion.column();
    if ((!is_plain || swaps_rows) && crosses(fusion, source, graph[node.inputs[0]].shape))
      return "the kernel that needs it could not transpose it in tiles";
    if (turns_operand(plan, node, fusion, use)) return "every row of a reduction needs it";
    if (fusion.contents().reductions_across > 0) return nullptr;  // its lanes do not lie along the columns
  }
  if (facts.walk == Walk::Flat || node.is<graph::Reshape>() || !wraps(fusion, use.index, node.shape))
    return nullptr;
  const std::size_t last = innermost_axis(node.shape).value();
  const bool has_whole_vectors = facts.walk == Walk::ByRows && node.shape[last].is_multiple_of(kLanes) &&
                                 use.index[last].constant_term() % kLanes == 0;
  return has_whole_vectors ? nullptr : "the kernel that needs it would run over the ends of its rows";
}

}  // namespace

const char* vector_obstacle(PlanBuilder& plan, NodeId id, const Use& use) {
  const FusionBuilder& fusion = plan.fusion(use.step);
  const NodeFacts& facts = plan.facts(id);
  if (const Node& node = plan.graph()[id];
      node.is<graph::Product>() && mixes_sides(plan.graph(), node, use.index))
    return "the kernel that needs it runs over its rows and columns as one";
  if (leaves_scalars(plan, id, fusion, use))
    return "the functions that follow it would take one row at a time";
  if (turns_against_others(plan, id, fusion)) return "the other reductions of its kernel run the other way";
  if (stalls_on_gather(plan, plan.graph()[id], fusion) && is_worth_storing(plan, id, fusion))
    return "the functions beside it would keep its loads from overlapping";
  const char* reason = facts.ends_chain ? "a longer chain of functions would leave the processor waiting"
                                        : layout_obstacle(plan, id, fusion, use);
  return reason != nullptr && is_worth_storing(plan, id, fusion) ? reason : nullptr;
}

bool scatters_stores(PlanBuilder& plan, NodeId id, const Use& use) {
  const FusionBuilder& fusion = plan.fusion(use.step);
  const Exprs& shape = plan.graph()[id].shape;
  // A sum down the columns jumps about among the rows, which is slow to store if they are short.
  constexpr int kShortRow = 64;
  const bool jumps = fusion.contents().reductions_across > 0 && !plan.facts(id).follows_row &&
                     !shape.empty() && fusion.invariant_run(use.index) == 1 &&
                     estimate(shape.back()) <= kShortRow;
  return (jumps || crosses(fusion, use.index, shape)) && is_worth_storing(plan, id, fusion);
}

}  // namespace samebits::fusion
