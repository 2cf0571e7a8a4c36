// Reductions on a CPU, one row to a group, with a vector's lanes along the row. The row stays in cache from
// one pass to the next, and so does any value that costs more to work out again than to keep.

#include <algorithm>

#include "core/integers.h"
#include "core/text.h"
#include "schedule/cpu_vectors.h"
#include "schedule/passes.h"
#include "schedule/strategies.h"

namespace samebits::schedule {
namespace {

constexpr int kWorthKeeping = 8;

/// A value that one pass leaves in a work array for later ones.
struct Kept {
  TermId term;
  std::size_t pass;
  MemoryId memory;
};

/// One reduction during one pass.
class Accumulator {
 public:
  Accumulator(Writer& w, const Reduction& reduction, int lanes, int tile, bool has_many_tiles)
      : w_(w), reduction_(reduction), fold_(reduction.fold), lanes_(lanes), tile_(tile) {
    if (fold_.is_idempotent()) {
      running_ = w.variable(fold_.identity(lanes));
      return;
    }
    // The spare vector in front takes the overlap of a last vector that was moved back past its tile's start.
    buffer_ = w.declare({kernel::Space::Private, fold_.dtype(), tile + 2 * lanes});
    if (!has_many_tiles) return;
    stack_.emplace(w, fold_, w.declare({kernel::Space::Private, fold_.dtype(), NeighbourStack::kLevels}), 1);
  }

  void take(Evaluator& point, const Expr& place_in_tile) {
    const Value partial = w_.splat(fold_.enter(point.get(reduction_.operand)), lanes_);
    if (running_) return w_.write(running_, fold_.combine(w_.read(running_), partial));
    w_.store(buffer_, w_.index(place_in_tile + lanes_), partial);
  }

  void close_tile(const Expr& number, const Expr& length) {
    if (running_) return;
    if (length != tile_) {
      w_.repeat(w_.index(length + lanes_), w_.index(tile_ + lanes_), w_.index(lanes_),
                [&](Value place) { w_.store(buffer_, place, fold_.identity(lanes_)); });
    }
    result_ = fold_tile();
    if (stack_) stack_->push(number, result_);
  }

  void finish(Evaluator& row, const Expr& tiles) {
    if (running_) result_ = fold_.lanes(w_.read(running_));
    if (stack_) result_ = stack_->total(tiles, 1);
    row.set(reduction_.term, fold_.leave(result_));
  }

 private:
  /// Three halvings at a time, in place, until what is left fits in registers.
  Value fold_tile() {
    constexpr int kWays = 8;
    const int width = std::min(w_.target().vector_bytes / static_cast<int>(item_size(fold_.dtype())), tile_);
    const auto fold_from = [&](const Expr& first, int ways, int spacing) {
      std::vector<Value> parts;
      parts.reserve(ways);
      for (int i = 0; i < ways; ++i)
        parts.push_back(w_.load(buffer_, w_.index(first + i * spacing + lanes_), width));
      return fold_.halves(std::move(parts));
    };
    int length = tile_;
    for (; length > 2 * kWays * width; length /= kWays) {
      w_.loop(length / kWays / width, [&](const Expr& vector) {
        const Value folded = fold_from(vector * width, kWays, length / kWays);
        w_.store(buffer_, w_.index(vector * width + lanes_), folded);
      });
    }
    return fold_.lanes(fold_from(0, length / width, width));
  }

  Writer& w_;
  const Reduction& reduction_;
  const Fold& fold_;
  int lanes_;
  int tile_;
  Value running_;
  MemoryId buffer_;
  std::optional<NeighbourStack> stack_;
  Value result_;
};

class AlongRows {
 public:
  AlongRows(Writer& w, Fusion group) : w_(w), group_(std::move(group)) {
    lanes_ = cpu_lanes(group_, count_of(group_, group_.columns), w);
    streams_ = should_stream(group_, group_.columns.back(), lanes_, w);
    // Where the columns are several loops, whole vectors of the innermost keep the accesses consecutive.
    if (mergeable_loops(group_, group_.columns) < group_.columns.size()) {
      expose_multiples(group_, group_.columns.back(), lanes_, w.assumptions());
    }
    length_ = count_of(group_, group_.columns);
    tile_ = choose_tile();
    tiles_ = tile_ < kTile ? 1 : symbolic::divide_up(length_, kTile);
    passes_ = plan_passes(w, group_, group_.columns);
    for (const Carried& value : carried_values(group_, passes_, kWorthKeeping)) {
      const MemoryId memory = w.declare({kernel::Space::Scratch, group_.terms[value.term].dtype});
      kept_.push_back({value.term, value.made_in, memory});
    }
  }

  Scheduled run() {
    const Expr rows = count_of(group_, group_.rows);
    const Expr id = w_.group(rows);
    Evaluator row = Evaluator(w_, group_).at(group_.rows, id);
    const Expr next = w_.clamp(id + 1, rows);  // prefetching unmapped memory is harmless, but slow
    for (std::size_t pass = 0; pass < passes_.size(); ++pass) {
      passes_[pass].once.run(row);
      if (passes_[pass].visits_elements()) run_pass(pass, row, next);
    }
    const int sweeps = sweeps_of(passes_);
    return w_.finish(
        rows, cat("row by row, in ", sweeps, sweeps == 1 ? " pass of " : " passes of ", lanes_, " lanes"),
        kept_.empty() ? 0 : length_);
  }

 private:
  /// Any power of two that holds the row gives the same bits, and a smaller one has less padding to fold.
  int choose_tile() {
    if (const auto known = length_.constant())
      return power_of_two_above(static_cast<int>(std::min<std::int64_t>(*known, kTile)));
    if (lanes_ < 16 && w_.assumptions().at_most(length_, 32)) return 32;
    int tile = 256;
    if (w_.assumptions().less(tile, length_) || !is_worth_specialising(group_, w_)) return kTile;
    while (tile > 64 && w_.assumptions().at_most(length_, tile / 2)) tile /= 2;
    return tile;
  }

  void run_pass(std::size_t number, Evaluator& row, const Expr& next) {
    const Pass& pass = passes_[number];
    std::vector<Accumulator> accumulators;
    accumulators.reserve(pass.reductions.size());
    for (const Reduction& reduction : pass.reductions)
      accumulators.emplace_back(w_, reduction, lanes_, tile_, tiles_ != 1);

    w_.loop(tiles_, [&](const Expr& tile) {
      const Piece piece{length_, tile_, tile};
      for_each_vector(w_, piece, lanes_, [&](const Expr& first, const Expr&) {
        Evaluator point = row.at(group_.columns, first + Writer::lane(lanes_));
        // Only the first pass waits for memory, so the second fetches the next row meanwhile.
        if (number == 1 && !group_.rows.empty() && lanes_ >= 16)
          point.at(group_.rows, next).prefetch(group_.rows.back());
        for (const Kept& kept : kept_) {
          if (kept.pass < number) point.set(kept.term, w_.load(kept.memory, w_.index(first), lanes_));
        }
        for (Accumulator& accumulator : accumulators) accumulator.take(point, first - piece.start());
        for (const Kept& kept : kept_) {
          if (kept.pass == number)
            w_.store(kept.memory, w_.index(first), w_.splat(point.get(kept.term), lanes_));
        }
        pass.each.run(point, {}, streams_);
      });
      for (Accumulator& accumulator : accumulators) accumulator.close_tile(tile, piece.length(w_));
    });
    for (Accumulator& accumulator : accumulators) accumulator.finish(row, tiles_);
  }

  Writer& w_;
  Fusion group_;
  int lanes_ = 1;
  bool streams_ = false;
  Expr length_;
  int tile_ = kTile;
  Expr tiles_;
  std::vector<Pass> passes_;
  std::vector<Kept> kept_;
};

}  // namespace

Scheduled cpu_along_rows(Writer& w, Fusion group) { return AlongRows(w, std::move(group)).run(); }

}  // namespace samebits::schedule
