#include "schedule/gpu_row_layout.h"

#include <algorithm>

#include "core/integers.h"
#include "core/text.h"
#include "schedule/accesses.h"
#include "schedule/passes.h"

namespace samebits::schedule {
namespace {

constexpr int kSmallestGroup = 128;
/// Leaves each thread 128 registers.
constexpr int kLargestGroup = 512;

/// The tile for rows of this length.
int tile_for(const Expr& length, symbolic::Assumptions& assumptions) {
  int tile = length.constant() ? 1 : 32;
  while (tile < kTile && !assumptions.at_most(length, tile)) tile *= 2;
  return tile;
}

/// The tiles in a row, or a little more for a symbolic length; none if more than `limit`.
std::optional<int> tile_count(const Expr& length, int limit, symbolic::Assumptions& assumptions) {
  if (!assumptions.at_most(length, std::int64_t{limit} * kTile)) return std::nullopt;
  if (const auto known = length.constant()) return static_cast<int>(divide_up(*known, kTile));
  for (const int tiles : {1, 2, 4, 6, 8, 12, 16, 32, 64, 128, 160}) {
    if (tiles < limit && assumptions.at_most(length, std::int64_t{tiles} * kTile)) return tiles;
  }
  return limit;
}

int unrolled_within_budget(const RowLayout& layout, const Target& target, int cost, int most) {
  return std::min(
      {layout.chunks(), most, power_of_two_below(std::max(target.unroll_budget / (cost * layout.lanes), 1))});
}

/// A thread wants many elements, to spread the cost of its shuffles. But narrow accesses waste memory's
/// sectors unless neighbouring threads fill them.
int team_size_for(const RowLayout& layout, std::int64_t length, const Target& target) {
  const int elements = static_cast<int>(std::min<std::int64_t>(length, kTile));
  const int to_a_thread = layout.lanes >= 4 ? 16 : 4;
  const int wanted = std::clamp(power_of_two_below(std::max(elements / to_a_thread, 1)), 2, 16);
  const int fewest = layout.tile / 32;  // for the thread's part to fit in its registers
  const int most = std::max(layout.tile / std::max(layout.lanes, 4), 1);
  return std::min({std::max(wanted, fewest), most, target.warp_size});
}

/// A team's registers are held for as long as its row is, however few columns it has. So where it is less
/// work, the other teams all take on the last tile.
void hang_last_tile_over(RowLayout& layout, std::int64_t length) {
  const int rest = static_cast<int>(length % kTile);
  if (layout.teams == 1 || rest == 0 || !layout.is_resident()) return;
  const int tile = std::max(power_of_two_above(rest), layout.team_size * layout.lanes);
  if (tile == kTile || tile * (layout.teams - 1) > kTile) return;
  layout.overhang = tile;
  --layout.teams;
}

RowLayout along_rows(Writer& w, Fusion& group) {
  const Target& target = w.target();
  const int cost = cost_of(group);
  RowLayout layout;
  layout.lanes = align_for_vectors(group, group.columns, cost > 300 ? 2 : 8, false, w);
  const Expr length = count_of(group, group.columns);
  layout.tile = tile_for(length, w.assumptions());

  layout.team_size = team_size_for(layout, length.constant().value_or(layout.tile), target);
  layout.unrolled = unrolled_within_budget(layout, target, cost, layout.chunks());
  if (layout.lanes == 1) layout.spread = std::min(layout.unrolled, 8);

  const int most_teams = std::min(kLargestGroup, target.max_group_size) / layout.team_size;
  if (const auto tiles = tile_count(length, most_teams, w.assumptions())) {
    layout.teams = *tiles;
    if (const auto known = length.constant()) hang_last_tile_over(layout, *known);
    return layout;
  }
  // A cluster pays where it saves reading the row again, or where single groups would leave processors idle.
  const auto clustered = tile_count(length, most_teams * target.max_cluster_size, w.assumptions());
  if (clustered && (sweeps_of(plan_passes(w, group, group.columns)) > 1 ||
                    w.assumptions().less(count_of(group, group.rows), 2 * target.processor_count))) {
    layout.cluster = std::min(power_of_two_above(static_cast<int>(divide_up(*clustered, most_teams / 2))),
                              target.max_cluster_size);
    layout.teams = static_cast<int>(divide_up(*clustered, layout.cluster));
    return layout;
  }
  layout.teams = most_teams;
  layout.rounds = symbolic::divide_up(length, std::int64_t{most_teams} * kTile);
  return layout;
}

RowLayout across_rows(Writer& w, Fusion& group) {
  const Target& target = w.target();
  const int cost = cost_of(group);
  RowLayout layout{.is_across = true};
  layout.lanes = align_for_vectors(group, group.rows, cost > 100 ? 2 : 8, false, w);
  const Expr length = count_of(group, group.columns);
  layout.tile = tile_for(length, w.assumptions());

  // A warp reads whole cache lines, and more where that still leaves work for every processor.
  const Expr vectors = count_of(group, group.rows) / layout.lanes;
  const bool has_many_rows =
      w.assumptions().at_most(std::int64_t{target.processor_count} * 8 * target.warp_size, vectors);
  const int side_by_side =
      has_many_rows ? target.warp_size : std::clamp(32 / layout.lanes, 8, target.warp_size / 2);
  layout.team_size = std::min(target.warp_size / side_by_side, layout.tile);
  layout.side_by_side = target.warp_size / layout.team_size;

  // Each team has a slot in shared memory for each reduction.
  const auto reductions = std::ranges::count(group.terms, Term::Kind::Reduce, &Term::kind);
  const auto slot_bytes = static_cast<int>(reductions) * layout.side_by_side * layout.lanes * 8;
  const int most_teams = std::clamp(power_of_two_below(target.max_shared_bytes / 2 / slot_bytes), 1,
                                    std::min(kLargestGroup, target.max_group_size) / target.warp_size);
  if (const auto tiles = tile_count(length, most_teams, w.assumptions()); !tiles) {
    layout.teams = most_teams;
    layout.rounds = symbolic::divide_up(length, std::int64_t{most_teams} * kTile);
  } else if (*tiles > 1) {
    layout.teams = *tiles;
  } else {
    layout.teams = std::clamp(layout.chunks() / 8, 1, std::min(most_teams, 8));
    layout.shares_tile = layout.teams > 1;
  }
  layout.unrolled = unrolled_within_budget(layout, target, cost, 8);
  return layout;
}

}  // namespace

RowLayout choose_row_layout(Writer& w, Fusion& group) {
  const auto across = consecutive_across(group, group.columns.back(), group.rows);
  const bool is_across = across && w.assumptions().at_most(8, group.variables[*across].extent);
  if (is_across) std::ranges::stable_partition(group.rows, [&](int loop) { return loop != *across; });
  RowLayout layout = is_across ? across_rows(w, group) : along_rows(w, group);
  if (layout.teams == 1) layout.stacked = std::max(kSmallestGroup / layout.group_size(), 1);
  return layout;
}

std::string to_string(const RowLayout& layout) {
  return cat(layout.is_across ? "across rows, " : "along rows, ", layout.team_size * layout.teams, " threads",
             layout.cluster > 1 ? cat(" in each of ", layout.cluster, " groups") : "", " to a row, ",
             layout.lanes, layout.lanes == 1 ? " lane" : " lanes",
             layout.is_resident() ? ", the row held in registers" : "");
}

}  // namespace samebits::schedule
