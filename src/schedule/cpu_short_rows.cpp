// Reductions on a CPU over short rows of a known length. A row is unrolled and stays in registers, since a
// trip through memory for each stage would cost more than its arithmetic. The shortest rows go side by side,
// one to a lane; the others are cut into vectors.

#include <algorithm>

#include "core/integers.h"
#include "core/text.h"
#include "schedule/cpu_vectors.h"
#include "schedule/schedules.h"
#include "schedule/stages.h"

namespace samebits::schedule {
namespace {

/// Rows shorter than this are not worth a vector of their own.
constexpr int kNarrowestVector = 4;
/// What AVX2 has; a longer row would spill.
constexpr int kMostRegisters = 16;
/// In operations on one register; past this, compiling takes too long.
constexpr int kUnrollBudget = 1024;

/// Runs every stage. `reduce(reducer, partials)` combines one partial result from each of the points.
template <class Reduce>
void run_unrolled(Writer& w, std::span<const Stage> stages, Evaluator& row, std::span<Evaluator> points,
                  bool streams, const Reduce& reduce) {
  for (const Stage& stage : stages) {
    stage.once.run(row);
    for (Evaluator& point : points) point.catch_up(row);
    for (const Reduction& reduction : stage.reductions) {
      const Reducer reducer = reduction.reducer(w);
      std::vector<Value> partials;
      for (Evaluator& point : points) partials.push_back(reducer.enter(point.get(reduction.operand)));
      row.set(reduction.term, reducer.leave(reduce(reducer, std::move(partials))));
    }
    for (Evaluator& point : points) stage.each.run(point, {}, streams);
  }
}

Scheduled side_by_side(Writer& w, const Fusion& fusion, int length, int lanes) {
  const Expr rows = count_of(fusion, fusion.rows);
  const Expr workgroups = symbolic::divide_up(rows, lanes);
  const Expr first = w.clamp(w.workgroup(workgroups) * lanes, rows - (lanes - 1));
  Evaluator row = Evaluator(w, fusion).at(fusion.rows, first + Writer::lane(lanes));
  std::vector<Evaluator> points;
  points.reserve(length);
  for (int column = 0; column < length; ++column) points.push_back(row.at(fusion.columns, column));

  const auto reduce = [](const Reducer& reducer, std::vector<Value> partials) {
    return reducer.halves(std::move(partials));
  };
  run_unrolled(w, plan_stages(fusion, fusion.columns), row, points, false, reduce);
  return w.finish(workgroups, cat(lanes, " rows at a time, held in registers"));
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
void append_to_tile(Writer& w, const Reducer& reducer, Value vector, const Cut& cut, int width,
                    std::vector<Value>& tile) {
  if (cut.lanes >= width && cut.repeated == 0) {
    for (int lane = 0; lane < cut.lanes; lane += width) tile.push_back(w.slice(vector, lane, width));
    return;
  }
  std::vector<int> selection(width);
  for (int lane = 0; lane < width; ++lane) selection[lane] = std::min(lane + cut.repeated, cut.lanes);
  tile.push_back(w.permute(w.concat({vector, reducer.identity(cut.lanes)}), std::move(selection)));
}

Scheduled row_by_row(Writer& w, const Fusion& fusion, int length, int widest, bool streams) {
  const int width = std::min(widest, register_lanes(fusion, w.target()));
  const Expr rows = count_of(fusion, fusion.rows);
  Evaluator row = Evaluator(w, fusion).at(fusion.rows, w.workgroup(rows));
  const std::vector<Cut> cuts = cut_row(length, width, widest);
  std::vector<Evaluator> points;
  points.reserve(cuts.size());
  for (const Cut& cut : cuts) points.push_back(row.at(fusion.columns, Writer::lane(cut.lanes) + cut.first));

  const auto reduce = [&](const Reducer& reducer, const std::vector<Value>& partials) {
    std::vector<Value> tile;
    for (std::size_t i = 0; i < cuts.size(); ++i)
      append_to_tile(w, reducer, w.splat(partials[i], cuts[i].lanes), cuts[i], width, tile);
    return reducer.lanes(reducer.halves(std::move(tile)));
  };
  run_unrolled(w, plan_stages(fusion, fusion.columns), row, points, streams, reduce);
  return w.finish(rows, cat("row by row, held in registers, ", widest, " lanes at a time"));
}

}  // namespace

Emitter cpu_short_rows(Fusion fusion, Planner& p) {
  if (fusion.columns.empty()) return {};
  // A loop is at its worst below a vector's length, and the heads of attention are mostly powers of two.
  if (fusion.columns.size() == 1)
    specialise_extent(fusion, fusion.columns.front(), {1, 2, 3, 4, 5, 6, 7, 8, 16, 32, 64, 128}, p);
  const auto known = count_of(fusion, fusion.columns).constant();
  const int one = register_lanes(fusion, p.target());
  if (!known || *known == 0 || *known > std::int64_t{kMostRegisters} * one) return {};
  const int length = static_cast<int>(*known);
  const auto fits = [&](std::int64_t registers) { return registers * cost_of(fusion) <= kUnrollBudget; };

  const Expr rows = count_of(fusion, fusion.rows);
  const bool is_tiny = length < kNarrowestVector || (length < 2 * kNarrowestVector && fits(length));
  if ((is_tiny || (length <= kMostRegisters && fits(length))) &&
      p.choose_whether("side_by_side", is_tiny && p.assumptions().at_most(one, rows))) {
    const int lanes = choose_cpu_lanes(rows, one, p);
    return [fusion = std::move(fusion), length, lanes](Writer& w) {
      return side_by_side(w, fusion, length, lanes);
    };
  }

  if (!fits(divide_up(length, one))) return {};
  const int lanes =
      p.choose("lanes", cpu_lanes(fusion, length, p), powers_of_two(1, std::min(length, kMostCpuLanes)),
               [&](int each) { return divide_up(length, each) <= kMostRegisters; });
  const bool streams = length % lanes == 0 && choose_streaming(fusion, fusion.columns.back(), lanes, p);
  return [fusion = std::move(fusion), length, lanes, streams](Writer& w) {
    return row_by_row(w, fusion, length, lanes, streams);
  };
}

}  // namespace samebits::schedule
