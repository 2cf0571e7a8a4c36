// Reductions on a CPU over rows of a few vectors. A row is unrolled and stays in registers, since a trip
// through memory for each pass would cost more than its arithmetic.

#include <algorithm>

#include "core/integers.h"
#include "core/text.h"
#include "schedule/cpu_vectors.h"
#include "schedule/passes.h"
#include "schedule/strategies.h"

namespace samebits::schedule {
namespace {

constexpr int kMostRegisters = 16;
/// In operations on one register; past this, compiling takes too long.
constexpr int kUnrollBudget = 1024;

/// One vector of the row. The last is moved back to end with the row, so its first lanes may repeat columns.
struct Chunk {
  Evaluator point;
  int lanes;
  int repeated;
};

class ShortRows {
 public:
  ShortRows(Writer& w, Group group, int length)
      : w_(w),
        group_(std::move(group)),
        length_(length),
        widest_(cpu_lanes(group_, length, w)),
        width_(std::min(widest_, register_lanes(group_, w.target()))) {}

  Scheduled run() {
    const bool streams = length_ % widest_ == 0 && should_stream(group_, group_.columns.back(), widest_, w_);
    const Expr rows = count_of(group_, group_.rows);
    Evaluator row = Evaluator(w_, group_).at(group_.rows, w_.group(rows));
    for (int first = 0; first < length_; first += chunks_.back().lanes) {
      const int left = length_ - first;
      const int lanes = left >= width_
                            ? std::min(power_of_two_below(left), widest_)
                            : std::max(power_of_two_above(left), std::min(kShortestInRegisters, width_));
      const int repeated = std::max(lanes - left, 0);
      chunks_.push_back({row.at(group_.columns, Writer::lane(lanes) + (first - repeated)), lanes, repeated});
    }
    for (const Pass& pass : plan_passes(w_, group_, group_.columns)) {
      pass.once.run(row);
      for (Chunk& chunk : chunks_) chunk.point.catch_up(row);
      for (const Reduction& reduction : pass.reductions) row.set(reduction.term, reduce(reduction));
      for (Chunk& chunk : chunks_) pass.each.run(chunk.point, {}, streams);
    }
    return w_.finish(rows, cat("row by row, held in registers, ", widest_, " lanes at a time"));
  }

 private:
  Value reduce(const Reduction& reduction) {
    const Fold& fold = reduction.fold;
    std::vector<Value> tile;
    for (auto& [point, lanes, repeated] : chunks_) {
      const Value partial = w_.splat(fold.enter(point.get(reduction.operand)), lanes);
      if (lanes < width_ || repeated > 0) {
        tile.push_back(padded(fold, partial, repeated));
      } else {
        for (int lane = 0; lane < lanes; lane += width_) tile.push_back(w_.slice(partial, lane, width_));
      }
    }
    tile.resize(power_of_two_above(length_) / width_);
    return fold.leave(fold.lanes(fold.halves(std::move(tile))));
  }

  /// One register of the lanes that are not repeats, and then the identity.
  Value padded(const Fold& fold, Value partial, int repeated) {
    const int lanes = w_.type(partial).lanes;
    std::vector<int> selection(width_);
    for (int lane = 0; lane < width_; ++lane) selection[lane] = std::min(lane + repeated, lanes);
    return w_.permute(w_.concat({partial, fold.identity(lanes)}), std::move(selection));
  }

  Writer& w_;
  Group group_;
  int length_;
  int widest_;
  /// The lanes in which the tile is folded.
  int width_;
  std::vector<Chunk> chunks_;
};

}  // namespace

std::optional<Scheduled> cpu_short_rows(Writer& w, const Group& group) {
  const auto length = count_of(group, group.columns).constant();
  if (!length || *length < kShortestInRegisters) return std::nullopt;
  const std::int64_t registers = divide_up(*length, register_lanes(group, w.target()));
  if (registers > kMostRegisters || registers * cost_of(group) > kUnrollBudget) return std::nullopt;
  return ShortRows(w, group, static_cast<int>(*length)).run();
}

}  // namespace samebits::schedule
