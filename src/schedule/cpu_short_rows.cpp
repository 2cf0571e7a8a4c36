// Reductions on a CPU over short rows of a known length. A row is unrolled and stays in registers, since a
// trip through memory for each pass would cost more than its arithmetic. The shortest rows go side by side,
// one to a lane; the others are cut into vectors.

#include <algorithm>

#include "core/integers.h"
#include "core/text.h"
#include "schedule/cpu_vectors.h"
#include "schedule/passes.h"
#include "schedule/strategies.h"

namespace samebits::schedule {
namespace {

constexpr int kNarrowestVector = 4;
constexpr int kMostRegisters = 16;
/// In operations on one register; past this, compiling takes too long.
constexpr int kUnrollBudget = 1024;

/// Runs every pass. `reduce(fold, partials)` folds one partial result from each of the points.
template <class Reduce>
void run_unrolled(std::span<const Pass> passes, Evaluator& row, std::span<Evaluator> points, bool streams,
                  const Reduce& reduce) {
  for (const Pass& pass : passes) {
    pass.once.run(row);
    for (Evaluator& point : points) point.catch_up(row);
    for (const auto& [term, operand, fold] : pass.reductions) {
      std::vector<Value> partials;
      for (Evaluator& point : points) partials.push_back(fold.enter(point.get(operand)));
      row.set(term, fold.leave(reduce(fold, std::move(partials))));
    }
    for (Evaluator& point : points) pass.each.run(point, {}, streams);
  }
}

Scheduled side_by_side(Writer& w, const Fusion& group, int length) {
  const int lanes = register_lanes(group, w.target());
  const Expr rows = count_of(group, group.rows);
  const Expr groups = symbolic::divide_up(rows, lanes);
  const Expr first = w.clamp(w.group(groups) * lanes, rows - (lanes - 1));
  Evaluator row = Evaluator(w, group).at(group.rows, first + Writer::lane(lanes));
  std::vector<Evaluator> points;
  points.reserve(length);
  for (int column = 0; column < length; ++column) points.push_back(row.at(group.columns, column));

  const auto reduce = [](const Fold& fold, std::vector<Value> partials) {
    return fold.halves(std::move(partials));
  };
  run_unrolled(plan_passes(w, group, group.columns), row, points, false, reduce);
  return w.finish(groups, cat(lanes, " rows at a time, held in registers"));
}

/// One vector of a row. The last is moved back to end with the row, so its first lanes may repeat columns.
struct Cut {
  int first;
  int lanes;
  int repeated;
};

/// Vectors of up to `widest` lanes, all but the last a whole number of registers of `width`.
std::vector<Cut> cut_row(int length, int width, int widest) {
  std::vector<Cut> cuts;
  for (int first = 0; first < length; first += cuts.back().lanes) {
    const int left = length - first;
    const int lanes = left >= width
                          ? std::min(power_of_two_below(left), widest)
                          : std::clamp(power_of_two_above(left), std::min(kNarrowestVector, width), width);
    const int repeated = std::max(lanes - left, 0);
    cuts.push_back({first - repeated, lanes, repeated});
  }
  return cuts;
}

/// Appends the vector to the tile as registers of `width` lanes, without its repeats and padded with the
/// identity.
void append_to_tile(Writer& w, const Fold& fold, Value vector, const Cut& cut, int width,
                    std::vector<Value>& tile) {
  if (cut.lanes >= width && cut.repeated == 0) {
    for (int lane = 0; lane < cut.lanes; lane += width) tile.push_back(w.slice(vector, lane, width));
    return;
  }
  std::vector<int> selection(width);
  for (int lane = 0; lane < width; ++lane) selection[lane] = std::min(lane + cut.repeated, cut.lanes);
  tile.push_back(w.permute(w.concat({vector, fold.identity(cut.lanes)}), std::move(selection)));
}

Scheduled row_by_row(Writer& w, Fusion group, int length) {
  const int widest = cpu_lanes(group, length, w);
  const int width = std::min(widest, register_lanes(group, w.target()));
  // Streaming only a part of a cache line is very slow.
  const bool streams = length % widest == 0 && should_stream(group, group.columns.back(), widest, w);
  const Expr rows = count_of(group, group.rows);
  Evaluator row = Evaluator(w, group).at(group.rows, w.group(rows));
  const std::vector<Cut> cuts = cut_row(length, width, widest);
  std::vector<Evaluator> points;
  points.reserve(cuts.size());
  for (const Cut& cut : cuts) points.push_back(row.at(group.columns, Writer::lane(cut.lanes) + cut.first));

  const auto reduce = [&](const Fold& fold, const std::vector<Value>& partials) {
    std::vector<Value> tile;
    for (std::size_t i = 0; i < cuts.size(); ++i)
      append_to_tile(w, fold, w.splat(partials[i], cuts[i].lanes), cuts[i], width, tile);
    return fold.lanes(fold.halves(std::move(tile)));
  };
  run_unrolled(plan_passes(w, group, group.columns), row, points, streams, reduce);
  return w.finish(rows, cat("row by row, held in registers, ", widest, " lanes at a time"));
}

}  // namespace

std::optional<Scheduled> cpu_short_rows(Writer& w, Fusion group) {
  // A loop is at its worst below a vector's length, and the heads of attention are mostly powers of two.
  if (group.columns.size() == 1)
    specialise_extent(group, group.columns.front(), {1, 2, 3, 4, 5, 6, 7, 8, 16, 32, 64, 128}, w);
  const auto known = count_of(group, group.columns).constant();
  const int lanes = register_lanes(group, w.target());
  if (!known || *known == 0 || *known > std::int64_t{kMostRegisters} * lanes) return std::nullopt;
  const int length = static_cast<int>(*known);
  const auto fits = [&](std::int64_t registers) { return registers * cost_of(group) <= kUnrollBudget; };

  const bool is_tiny = length < kNarrowestVector || (length < 2 * kNarrowestVector && fits(length));
  if (is_tiny && w.assumptions().at_most(lanes, count_of(group, group.rows)))
    return side_by_side(w, group, length);
  return fits(divide_up(length, lanes)) ? std::optional(row_by_row(w, group, length)) : std::nullopt;
}

}  // namespace samebits::schedule
