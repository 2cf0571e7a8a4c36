// Reductions on a GPU. Each thread reduces its own part of a tile in registers, and `Subwarps` does the rest.

#include <algorithm>
#include <utility>

#include "core/integers.h"
#include "schedule/accesses.h"
#include "schedule/gpu_subwarps.h"
#include "schedule/schedules.h"
#include "symbolic/indexing.h"

namespace samebits::schedule {
namespace {

/// A vector of a thread's elements.
struct Chunk {
  Evaluator point;
  Value is_inside;
  /// See RowLayout::spread.
  int spread;
};

/// A carried value that waits in shared memory.
struct Spill {
  const Carried* value;
  MemoryId memory;
};

class GpuRows {
 public:
  GpuRows(Writer& w, const Fusion& fusion, const RowLayout& layout)
      : w_(w),
        fusion_(fusion),
        layout_(layout),
        column_vectors_(count_of(fusion, fusion.columns) / layout.column_lanes()) {}

  Scheduled run() {
    w_.kernel().group_size = layout_.workgroup_size();
    w_.kernel().cluster_size = layout_.cluster;
    w_.kernel().resident_groups = layout_.occupancy;
    const Expr row_vectors = count_of(fusion_, fusion_.rows) / layout_.row_lanes();
    const Expr row_sets =
        symbolic::divide_up(row_vectors, std::int64_t{layout_.stacked} * layout_.side_by_side);
    const Expr workgroups = row_sets * layout_.cluster;

    const Exprs thread =
        digits(w_.thread(), {layout_.stacked, layout_.subwarps, layout_.subwarp_size, layout_.side_by_side});
    const Exprs workgroup = digits(w_.workgroup(workgroups), {row_sets, layout_.cluster});
    thread_ = {.subwarp = workgroup[1] * layout_.subwarps + thread[1], .lane = thread[2], .side = thread[3]};
    Subwarps subwarps(w_, layout_, thread_);
    const Expr row_vector = w_.clamp(
        (workgroup[0] * layout_.stacked + thread[0]) * layout_.side_by_side + thread_.side, row_vectors);
    Evaluator row =
        Evaluator(w_, fusion_)
            .at(fusion_.rows, row_vector * layout_.row_lanes() + Writer::lane(layout_.row_lanes()));

    if (layout_.tail > 0) {
      const Expr first = thread_.lane + layout_.subwarps * kTile / layout_.lanes;
      tail_ = open_chunks(row, first, layout_.subwarp_size,
                          layout_.tail / (layout_.subwarp_size * layout_.lanes));
    }

    const std::int64_t spill_size = std::int64_t{layout_.unrolled} * layout_.lanes * layout_.workgroup_size();
    for (const Carried& value : layout_.spilled)
      spills_.push_back(
          {&value, w_.declare({kernel::Space::Shared, fusion_.terms[value.term].dtype, spill_size})});

    for (std::size_t number = 0; number < layout_.stages.size(); ++number) {
      const Stage& stage = layout_.stages[number];
      stage.once.run(row, w_.below(thread_.subwarp + thread_.lane, 1));
      reload_spills(number);
      if (!stage.visits_elements()) continue;
      run_stage(stage, row, subwarps, [&] {
        spill(number);
        if (number == 0 && layout_.rows_ahead > 0) prefetch_row(row_vector + layout_.rows_ahead, row_vectors);
      });
    }
    return w_.finish(workgroups, to_string(layout_));
  }

 private:
  /// Each digit as a variable of its own, so that the algebra knows its range.
  Exprs digits(const Expr& number, const Exprs& bases) {
    Exprs result = symbolic::unflatten(number, bases);
    for (std::size_t i = 0; i < result.size(); ++i) result[i] = w_.bind(w_.index(result[i]), bases[i]);
    return result;
  }

  Value spill_address(std::size_t chunk) {
    return w_.index((w_.thread() + static_cast<std::int64_t>(chunk) * layout_.workgroup_size()) *
                    layout_.lanes);
  }

  void spill(std::size_t stage) {
    for (const auto& [value, memory] : spills_) {
      for (std::size_t i = 0; value->made_in == stage && i < chunks_.size(); ++i) {
        w_.store(memory, spill_address(i), w_.splat(chunks_[i].point.get(value->term), layout_.lanes));
      }
    }
  }

  void reload_spills(std::size_t stage) {
    for (const auto& [value, memory] : spills_) {
      if (stage == value->made_in + 1 || std::ranges::count(value->read_in, stage) == 0) continue;
      for (std::size_t i = 0; i < chunks_.size(); ++i) {
        chunks_[i].point.set(value->term, w_.load(memory, spill_address(i), layout_.lanes));
      }
    }
  }

  /// Brings into the cache a row that another cluster is soon to start.
  void prefetch_row(const Expr& next, const Expr& rows) {
    w_.only_if(w_.below(next, rows), [&] {
      for (const Chunk& chunk : chunks_) chunk.point.at(fusion_.rows, next).prefetch(fusion_.rows.back());
    });
  }

  /// `before_waiting` emits work that can overlap with the wait for the other sub-warps.
  template <class Callback>
  void run_stage(const Stage& stage, Evaluator& row, Subwarps& subwarps, const Callback& before_waiting) {
    const int lanes = layout_.row_lanes();
    std::vector<NeighbourStack> stacks;
    for (const Reduction& reduction : stage.reductions) {
      const Reducer reducer = reduction.reducer(w_);
      if (layout_.rounds == 1) continue;
      const std::int64_t size = std::int64_t{NeighbourStack::levels_for(layout_.rounds)} * lanes;
      stacks.emplace_back(w_, reducer, w_.declare({kernel::Space::Private, reducer.dtype(), size}), lanes);
    }

    start_loads(stage, row, tail_);
    const auto is_ordered = [&](const Reduction& reduction) { return reduction.reducer(w_).is_ordered(); };
    runs_backwards_ =
        layout_.zigzags && !runs_backwards_ && std::ranges::none_of(stage.reductions, is_ordered);
    Partials results;
    w_.loop(layout_.rounds, [&](const Expr& turn) {
      const Expr round =
          runs_backwards_ ? w_.bind(w_.index(layout_.rounds - 1 - turn), layout_.rounds) : turn;
      const int tile_vectors = layout_.tile / layout_.column_lanes();
      const Expr first =
          layout_.shares_tile
              ? thread_.subwarp + thread_.lane * layout_.subwarps
              : (round * layout_.subwarp_count() + thread_.subwarp) * tile_vectors + thread_.lane;
      results = reduce_chunks(stage, row, first, tile_vectors / layout_.chunks(), layout_.chunks());
      Partials last = tail_.empty() ? Partials() : reduce_unrolled(stage, tail_);
      subwarps.reduce_within(stage.reductions, results);
      subwarps.reduce_within(stage.reductions, last);
      before_waiting();
      subwarps.reduce_across(stage.reductions, results, last);
      for (std::size_t i = 0; i < stacks.size(); ++i) stacks[i].push(turn, results[i]);
    });
    for (std::size_t i = 0; i < results.size(); ++i) {
      const Reducer reducer = stage.reductions[i].reducer(w_);
      row.set(stage.reductions[i].term,
              reducer.leave(stacks.empty() ? results[i] : stacks[i].total(layout_.rounds, lanes)));
    }
  }

  /// Masked accesses along a row share one address, where clamped ones would each need their own.
  [[nodiscard]] bool is_masked() const { return !layout_.is_across; }
  /// Where the order is free, a vector along the row is reduced at once.
  [[nodiscard]] int partial_lanes(const Reducer& reducer) const {
    return reducer.is_ordered() ? layout_.lanes : layout_.row_lanes();
  }

  /// Halves the `count` vectors that lie `spacing` apart from `first`. The last halving joins the
  /// even ones to the odd ones, so what is not unrolled is a nest of loops that each run twice.
  Partials reduce_chunks(const Stage& stage, const Evaluator& row, const Expr& first, int spacing,
                         int count) {
    if (count == layout_.unrolled) {
      if (chunks_.empty() || !layout_.is_in_registers()) chunks_ = open_chunks(row, first, spacing, count);
      start_loads(stage, row, chunks_);
      return reduce_unrolled(stage, chunks_);
    }
    Partials sums;
    for (const Reduction& reduction : stage.reductions)
      sums.push_back(w_.variable(reduction.reducer(w_).identity(partial_lanes(reduction.reducer(w_)))));
    const auto body = [&](const Expr& parity) {
      const Partials half = reduce_chunks(stage, row, first + parity * spacing, 2 * spacing, count / 2);
      for (std::size_t i = 0; i < sums.size(); ++i)
        w_.write(sums[i], stage.reductions[i].reducer(w_).combine(w_.read(sums[i]), half[i]));
    };
    if (layout_.may_unroll_loops) {
      w_.loop(2, body);
    } else {
      w_.rolled_loop(2, body);
    }
    for (Value& sum : sums) sum = w_.read(sum);
    return sums;
  }

  /// The thread's `count` vectors that lie `spacing` apart from `first`, less those that no thread needs.
  std::vector<Chunk> open_chunks(const Evaluator& row, const Expr& first, int spacing, int count) {
    while (count > 1 && (first + (count - 1) * spacing - column_vectors_).is_non_negative()) --count;
    const int lanes = layout_.column_lanes();
    std::vector<Chunk> chunks;
    for (int i = 0; i < count; i += chunks.back().spread) {
      const int left = count - i;
      const int spread = std::min(layout_.spread, left == 1 ? 1 : power_of_two_below(left + 1));
      const Expr vector = first + (Writer::lane(spread) + i) * spacing;
      const Value is_inside = w_.below(vector, column_vectors_);
      const Expr first_column = (is_masked() ? vector : w_.clamp(vector, column_vectors_)) * lanes;
      chunks.push_back({row.at(fusion_.columns, first_column + Writer::lane(lanes)), is_inside, spread});
      if (is_masked()) chunks.back().point.restrict_to(is_inside);
    }
    return chunks;
  }

  /// Issues all the loads before any arithmetic, so that their latencies overlap.
  static void start_loads(const Stage& stage, const Evaluator& row, std::vector<Chunk>& chunks) {
    for (Chunk& chunk : chunks) chunk.point.catch_up(row);
    for (Chunk& chunk : chunks) chunk.point.load_for(stage.targets());
  }

  Partials reduce_unrolled(const Stage& stage, std::vector<Chunk>& chunks) {
    Partials partials;
    for (const Reduction& reduction : stage.reductions) {
      const Reducer reducer = reduction.reducer(w_);
      std::vector<Value> values;
      for (auto& [point, is_inside, spread] : chunks) {
        Value partial = w_.splat(reducer.enter(point.get(reduction.operand)), layout_.lanes * spread);
        if (spread == 1 && partial_lanes(reducer) == 1) partial = reducer.lanes(partial);
        if (is_masked() || !reducer.is_idempotent()) partial = reducer.or_identity(is_inside, partial);
        for (int k = 0; k < spread; ++k)
          values.push_back(w_.slice(partial, k, w_.type(partial).lanes / spread));
      }
      partials.push_back(reducer.halves(std::move(values)));
    }
    for (Chunk& chunk : chunks) stage.each.run(chunk.point, is_masked() ? Value() : chunk.is_inside);
    return partials;
  }

  Writer& w_;
  const Fusion& fusion_;
  const RowLayout& layout_;
  Expr column_vectors_;
  ThreadCoordinates thread_;
  std::vector<Chunk> chunks_;
  std::vector<Chunk> tail_;
  std::vector<Spill> spills_;
  /// Of the latest sweep.
  bool runs_backwards_ = false;
};

Emitter rows_emitter(Fusion fusion, std::optional<RowLayout> layout) {
  if (!layout) return {};
  return [fusion = std::move(fusion), layout = std::move(*layout)](Writer& w) {
    return GpuRows(w, fusion, layout).run();
  };
}

}  // namespace

Emitter gpu_along_rows(Fusion fusion, Planner& p) {
  std::optional<RowLayout> layout = choose_layout_along_rows(fusion, p);
  return rows_emitter(std::move(fusion), std::move(layout));
}

Emitter gpu_across_rows(Fusion fusion, Planner& p) {
  std::optional<RowLayout> layout = choose_layout_across_rows(fusion, p);
  return rows_emitter(std::move(fusion), std::move(layout));
}

}  // namespace samebits::schedule
