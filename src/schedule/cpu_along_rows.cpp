// Reductions on a CPU, one row to a workgroup, with a vector's lanes along the row. The row stays in cache
// from one sweep to the next, and so does any value that costs more to work out again than to keep.

#include <algorithm>

#include "core/text.h"
#include "schedule/cpu_vectors.h"
#include "schedule/schedules.h"
#include "schedule/stages.h"

namespace samebits::schedule {
namespace {

struct AlongRowsLayout {
  int lanes = 1;
  bool streams = false;
  int tile = kTile;
  std::vector<Stage> stages{};
  std::vector<Carried> kept{};
  /// Whether the second sweep fetches the next row.
  bool prefetches = false;
};

/// A value that one stage leaves in a work array for later ones.
struct Kept {
  TermId term;
  std::size_t stage;
  MemoryId memory;
};

/// One reduction during one stage.
class Accumulator {
 public:
  Accumulator(Writer& w, const Reduction& reduction, int lanes, int tile, bool has_many_tiles)
      : w_(w), reduction_(reduction), reducer_(reduction.reducer(w)), lanes_(lanes), tile_(tile) {
    if (reducer_.is_idempotent()) {
      running_ = w.variable(reducer_.identity(lanes));
      return;
    }
    // A row's last vector is moved back to end with the row, and may then start before its tile does. So the
    // buffer has a spare vector in front, as well as one behind for the padding to run into.
    buffer_ = w.declare({kernel::Space::Private, reducer_.dtype(), tile + 2 * lanes});
    if (!has_many_tiles) return;
    stack_.emplace(w, reducer_,
                   w.declare({kernel::Space::Private, reducer_.dtype(), NeighbourStack::kLevels}), 1);
  }

  void take(Evaluator& point, const Expr& position_in_tile) {
    const Value partial = w_.splat(reducer_.enter(point.get(reduction_.operand)), lanes_);
    if (running_) return w_.write(running_, reducer_.combine(w_.read(running_), partial));
    w_.store(buffer_, w_.index(position_in_tile + lanes_), partial);
  }

  void close_tile(const Expr& number, const Expr& length) {
    if (running_) return;
    if (length != tile_) {
      w_.repeat(w_.index(length + lanes_), w_.index(tile_ + lanes_), w_.index(lanes_),
                [&](Value position) { w_.store(buffer_, position, reducer_.identity(lanes_)); });
    }
    result_ = reduce_tile();
    if (stack_) stack_->push(number, result_);
  }

  void finish(Evaluator& row, const Expr& tiles) {
    if (running_) result_ = reducer_.lanes(w_.read(running_));
    if (stack_) result_ = stack_->total(tiles, 1);
    row.set(reduction_.term, reducer_.leave(result_));
  }

 private:
  /// Three halvings at a time, in place, until what is left fits in registers.
  Value reduce_tile() {
    constexpr int kWays = 8;
    const int width =
        std::min(w_.target().vector_bytes / static_cast<int>(item_size(reducer_.dtype())), tile_);
    const auto reduce_from = [&](const Expr& first, int ways, int spacing) {
      std::vector<Value> parts;
      parts.reserve(ways);
      for (int i = 0; i < ways; ++i)
        parts.push_back(w_.load(buffer_, w_.index(first + i * spacing + lanes_), width));
      return reducer_.halves(std::move(parts));
    };
    int length = tile_;
    for (; length > 2 * kWays * width; length /= kWays) {
      w_.loop(length / kWays / width, [&](const Expr& vector) {
        const Value partial = reduce_from(vector * width, kWays, length / kWays);
        w_.store(buffer_, w_.index(vector * width + lanes_), partial);
      });
    }
    return reducer_.lanes(reduce_from(0, length / width, width));
  }

  Writer& w_;
  const Reduction& reduction_;
  Reducer reducer_;
  int lanes_;
  int tile_;
  Value running_;
  MemoryId buffer_;
  std::optional<NeighbourStack> stack_;
  Value result_;
};

class AlongRows {
 public:
  AlongRows(Writer& w, const Fusion& fusion, const AlongRowsLayout& layout)
      : w_(w),
        fusion_(fusion),
        layout_(layout),
        length_(count_of(fusion, fusion.columns)),
        tiles_(layout.tile < kTile ? 1 : symbolic::divide_up(length_, kTile)) {
    for (const Carried& value : layout.kept) {
      const MemoryId memory = w.declare({kernel::Space::Scratch, fusion.terms[value.term].dtype});
      kept_.push_back({value.term, value.made_in, memory});
    }
  }

  Scheduled run() {
    const Expr rows = count_of(fusion_, fusion_.rows);
    const Expr id = w_.workgroup(rows);
    Evaluator row = Evaluator(w_, fusion_).at(fusion_.rows, id);
    const Expr next = w_.clamp(id + 1, rows);  // prefetching unmapped memory is harmless, but slow
    for (std::size_t stage = 0; stage < layout_.stages.size(); ++stage) {
      layout_.stages[stage].once.run(row);
      if (layout_.stages[stage].visits_elements()) run_stage(stage, row, next);
    }
    const int sweeps = sweep_count(layout_.stages);
    return w_.finish(
        rows,
        cat("row by row, in ", sweeps, sweeps == 1 ? " pass of " : " passes of ", layout_.lanes, " lanes"),
        kept_.empty() ? 0 : length_);
  }

 private:
  void run_stage(std::size_t number, Evaluator& row, const Expr& next) {
    const Stage& stage = layout_.stages[number];
    std::vector<Accumulator> accumulators;
    accumulators.reserve(stage.reductions.size());
    for (const Reduction& reduction : stage.reductions)
      accumulators.emplace_back(w_, reduction, layout_.lanes, layout_.tile, tiles_ != 1);

    w_.loop(tiles_, [&](const Expr& tile) {
      const Piece piece{length_, layout_.tile, tile};
      for_each_vector(w_, piece, layout_.lanes, [&](const Expr& first, const Expr&) {
        Evaluator point = row.at(fusion_.columns, first + Writer::lane(layout_.lanes));
        if (number == 1 && layout_.prefetches) point.at(fusion_.rows, next).prefetch(fusion_.rows.back());
        for (const Kept& kept : kept_) {
          if (kept.stage < number) point.set(kept.term, w_.load(kept.memory, w_.index(first), layout_.lanes));
        }
        for (Accumulator& accumulator : accumulators) accumulator.take(point, first - piece.start());
        for (const Kept& kept : kept_) {
          if (kept.stage == number)
            w_.store(kept.memory, w_.index(first), w_.splat(point.get(kept.term), layout_.lanes));
        }
        stage.each.run(point, {}, layout_.streams);
      });
      for (Accumulator& accumulator : accumulators) accumulator.close_tile(tile, piece.length(w_));
    });
    for (Accumulator& accumulator : accumulators) accumulator.finish(row, tiles_);
  }

  Writer& w_;
  const Fusion& fusion_;
  const AlongRowsLayout& layout_;
  Expr length_;
  Expr tiles_;
  std::vector<Kept> kept_;
};

/// The smaller tiles for which a symbolic length gets a kernel of its own.
std::vector<int> tile_classes(const Fusion& fusion, int lanes, Planner& p) {
  const Expr length = count_of(fusion, fusion.columns);
  if (length.constant()) return {};
  // A row that is too short for wide vectors has a kernel of its own anyway.
  if (lanes < kLineLanes && p.assumptions().at_most(length, 2 * kLineLanes)) return {2 * kLineLanes};
  // Past this, a row is more work than the padding of a whole tile.
  constexpr int kLongestShortRow = kTile / 4;
  if (p.assumptions().less(kLongestShortRow, length) || !is_worth_specialising(fusion, p)) return {};
  return powers_of_two(4 * kLineLanes, kLongestShortRow);
}

}  // namespace

Emitter cpu_along_rows(Fusion fusion, Planner& p) {
  // The operations that a store and a load are worth.
  constexpr int kWorthKeeping = 8;
  constexpr int kNeverKeep = 1 << 20;

  if (fusion.columns.empty()) return {};
  const auto length = [&] { return count_of(fusion, fusion.columns); };
  AlongRowsLayout layout;
  layout.lanes = choose_cpu_lanes(length(), cpu_lanes(fusion, fusion.columns, p), p);
  layout.streams = choose_streaming(fusion, fusion.columns.back(), layout.lanes, p);
  // Where the columns are several loops, whole vectors of the innermost keep the accesses consecutive.
  if (mergeable_loops(fusion, fusion.columns) < fusion.columns.size())
    expose_multiples(fusion, fusion.columns.back(), layout.lanes, p.assumptions());
  layout.tile = choose_tile(length(), layout.lanes, tile_classes(fusion, layout.lanes, p), p);
  layout.stages = plan_stages(fusion, fusion.columns);
  if (sweep_count(layout.stages) > 1) {
    layout.kept =
        carried_values(fusion, layout.stages, p.choose("keeps_from", kWorthKeeping, {1, kNeverKeep}));
    // Only the first sweep waits for memory, so the second can fetch the next row meanwhile.
    layout.prefetches = !fusion.rows.empty() && p.choose_whether("prefetches", layout.lanes >= kLineLanes);
  }
  return [fusion = std::move(fusion), layout = std::move(layout)](Writer& w) {
    return AlongRows(w, fusion, layout).run();
  };
}

}  // namespace samebits::schedule
