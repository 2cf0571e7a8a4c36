// Reductions on a GPU. A thread folds its own part of a tile in registers, its team finishes the tile with
// shuffles, and the teams of a row meet in shared memory: their group's, or that of every group in a cluster.

#include <algorithm>
#include <utility>

#include "core/integers.h"
#include "graph/indexing.h"
#include "schedule/accesses.h"
#include "schedule/gpu_row_layout.h"
#include "schedule/passes.h"
#include "schedule/strategies.h"

namespace samebits::schedule {
namespace {

/// One partial result for each reduction of a pass.
using Partials = std::vector<Value>;

class GpuRows {
 public:
  GpuRows(Writer& w, Group group)
      : w_(w), group_(std::move(group)), passes_(plan_passes(w, group_, group_.columns)) {
    layout_ = choose_row_layout(w, group_,
                                static_cast<int>(std::ranges::count_if(passes_, &Pass::visits_elements)));
    passes_ = plan_passes(w, group_, group_.columns);  // again, with the sizes as the layout rewrote them
    column_vectors_ = count_of(group_, group_.columns) / layout_.column_lanes();
  }

  Scheduled run() {
    w_.kernel().group_size = layout_.group_size();
    w_.kernel().cluster_size = layout_.cluster;
    const Expr row_vectors = count_of(group_, group_.rows) / layout_.row_lanes();
    const Expr row_sets = graph::divide_up(row_vectors, std::int64_t{layout_.stacked} * layout_.side_by_side);
    const Expr groups = row_sets * layout_.cluster;

    const Exprs thread =
        digits(w_.thread(), {layout_.stacked, layout_.teams, layout_.team_size, layout_.side_by_side});
    const Exprs group = digits(w_.group(groups), {row_sets, layout_.cluster});
    team_ = group[1] * layout_.teams + thread[1];
    place_ = thread[2];
    side_ = thread[3];
    const Expr row_vector =
        w_.clamp((group[0] * layout_.stacked + thread[0]) * layout_.side_by_side + side_, row_vectors);
    Evaluator row =
        Evaluator(w_, group_)
            .at(group_.rows, row_vector * layout_.row_lanes() + Writer::lane(layout_.row_lanes()));

    // Small groups crowd a processor by themselves, and narrow accesses need their registers for addresses.
    if (layout_.cluster > 1 && layout_.is_resident() && layout_.group_size() >= 256 && layout_.lanes > 1)
      plan_residence();
    for (std::size_t number = 0; number < passes_.size(); ++number) {
      const Pass& pass = passes_[number];
      pass.once.run(row, w_.below(team_ + place_, 1));
      fetch_parked(number);
      if (pass.visits_elements())
        run_pass(pass, row, [&] {
          park(number);
          if (number == 0 && w_.kernel().resident_groups > 0) prefetch_for_successor(row_vector, row_vectors);
        });
    }
    return w_.finish(groups, to_string(layout_));
  }

 private:
  /// Each digit as a variable of its own, so that the algebra knows its range.
  Exprs digits(const Expr& number, const Exprs& bases) {
    Exprs result = graph::unflatten(number, bases);
    for (std::size_t i = 0; i < result.size(); ++i) result[i] = w_.bind(w_.index(result[i]), bases[i]);
    return result;
  }

  /// A cluster's groups all wait together, so memory stays busy only if each processor holds several groups.
  /// To that end a value that lies idle for a pass waits in shared memory, and the registers are capped.
  void plan_residence() {
    constexpr int kRegisterFile = 65536;
    constexpr int kSpareRegisters = 32;
    const int elements = layout_.unrolled * layout_.lanes;
    const std::int64_t size = std::int64_t{elements} * layout_.group_size();
    std::int64_t shared_left = w_.target().max_shared_bytes / 4;
    std::vector<int> words(passes_.size());  // in registers for each element, as a pass begins
    for (Carried& value : carried_values(group_, passes_)) {
      const Term& term = group_.terms[value.term];
      const auto bytes = static_cast<int>(item_size(term.dtype));
      if (value.lies_idle() && term.kind != Term::Kind::Bound && size * bytes <= shared_left) {
        shared_left -= size * bytes;
        parked_.push_back({std::move(value), w_.declare({kernel::Space::Shared, term.dtype, size})});
        continue;
      }
      for (std::size_t pass = value.made_in + 1; pass <= value.read_in.back(); ++pass)
        words[pass] += bytes > 4 ? 2 : 1;
    }
    const int registers = std::max(std::ranges::max(words), 1) * elements + kSpareRegisters;
    w_.kernel().resident_groups = std::max(kRegisterFile / (registers * layout_.group_size()), 1);
  }

  Value parking_place(std::size_t chunk) {
    return w_.index((w_.thread() + static_cast<std::int64_t>(chunk) * layout_.group_size()) * layout_.lanes);
  }

  void park(std::size_t pass) {
    for (const auto& [value, memory] : parked_) {
      for (std::size_t i = 0; value.made_in == pass && i < chunks_.size(); ++i) {
        w_.store(memory, parking_place(i), w_.splat(chunks_[i].point.get(value.term), layout_.lanes));
      }
    }
  }

  void fetch_parked(std::size_t pass) {
    for (const auto& [value, memory] : parked_) {
      if (pass == value.made_in + 1 || std::ranges::count(value.read_in, pass) == 0) continue;
      for (std::size_t i = 0; i < chunks_.size(); ++i) {
        chunks_[i].point.set(value.term, w_.load(memory, parking_place(i), layout_.lanes));
      }
    }
  }

  /// Brings into the cache a row that is soon to start. Any farther ahead, it is evicted before its turn.
  void prefetch_for_successor(const Expr& row, const Expr& rows) {
    if (group_.rows.empty()) return;
    const int rows_in_flight = w_.target().processor_count * w_.kernel().resident_groups / layout_.cluster;
    const Expr next = row + std::max(rows_in_flight / 2, 1);
    w_.only_if(w_.below(next, rows), [&] {
      for (const Chunk& chunk : chunks_) chunk.point.at(group_.rows, next).prefetch(group_.rows.back());
    });
  }

  template <class Errand>
  void run_pass(const Pass& pass, Evaluator& row, const Errand& before_waiting) {
    std::vector<MemoryId> slots;
    std::vector<NeighbourStack> stacks;
    const int lanes = layout_.row_lanes();
    for (const auto& [term, operand, fold] : pass.reductions) {
      if (team_count() > 1)
        slots.push_back(w_.declare({kernel::Space::Shared, fold.dtype(),
                                    std::int64_t{team_count()} * layout_.side_by_side * lanes}));
      if (layout_.rounds == 1) continue;
      stacks.emplace_back(
          w_, fold,
          w_.declare({kernel::Space::Private, fold.dtype(), std::int64_t{NeighbourStack::kLevels} * lanes}),
          lanes);
    }

    Partials results;
    w_.loop(layout_.rounds, [&](const Expr& round) {
      const int tile_vectors = layout_.tile / layout_.column_lanes();
      const Expr first = layout_.shares_tile ? team_ + place_ * layout_.teams
                                             : (round * team_count() + team_) * tile_vectors + place_;
      results = fold_chunks(pass, row, first, tile_vectors / layout_.chunks(), layout_.chunks());
      for (std::size_t i = 0; i < results.size(); ++i)
        results[i] = fold_team(pass.reductions[i].fold, results[i]);
      before_waiting();
      if (!slots.empty()) fold_teams(pass, slots, results);
      for (std::size_t i = 0; i < stacks.size(); ++i) stacks[i].push(round, results[i]);
      if (!slots.empty() && !stacks.empty()) w_.barrier();  // before the slots are used again
    });
    for (std::size_t i = 0; i < results.size(); ++i) {
      const auto& [term, operand, fold] = pass.reductions[i];
      row.set(term, fold.leave(stacks.empty() ? results[i] : stacks[i].total(layout_.rounds, lanes)));
    }
  }

  /// Masked accesses along a row share one address, where clamped ones would each need their own.
  [[nodiscard]] bool is_masked() const { return !layout_.is_across; }
  /// Where the order is free, a vector along the row is folded at once.
  [[nodiscard]] int partial_lanes(const Fold& fold) const {
    return fold.is_ordered() ? layout_.lanes : layout_.row_lanes();
  }
  [[nodiscard]] int team_count() const { return layout_.teams * layout_.cluster; }

  /// Folds in halves the `count` vectors that lie `spacing` apart from `first`. The last halving joins the
  /// even ones to the odd ones, so what is not unrolled is a nest of loops that each run twice.
  Partials fold_chunks(const Pass& pass, const Evaluator& row, const Expr& first, int spacing, int count) {
    if (count == layout_.unrolled) return fold_unrolled(pass, row, first, spacing);
    Partials sums;
    for (const Reduction& reduction : pass.reductions)
      sums.push_back(w_.variable(reduction.fold.identity(partial_lanes(reduction.fold))));
    w_.loop(2, [&](const Expr& parity) {
      const Partials half = fold_chunks(pass, row, first + parity * spacing, 2 * spacing, count / 2);
      for (std::size_t i = 0; i < sums.size(); ++i)
        w_.write(sums[i], pass.reductions[i].fold.combine(w_.read(sums[i]), half[i]));
    });
    for (Value& sum : sums) sum = w_.read(sum);
    return sums;
  }

  /// Finds the thread's vectors, unless it still holds them from the pass before.
  void open_chunks(const Evaluator& row, const Expr& first, int spacing) {
    if (!layout_.is_resident()) chunks_.clear();
    if (!chunks_.empty()) return;
    const int lanes = layout_.column_lanes();
    const int count = layout_.unrolled / layout_.spread;
    for (int i = 0; i < count; ++i) {
      const Expr vector = first + (Writer::lane(layout_.spread) * count + i) * spacing;
      if (i > 0 && (vector - column_vectors_).is_non_negative()) break;
      const Value is_inside = w_.below(vector, column_vectors_);
      const Expr first_column = (is_masked() ? vector : w_.clamp(vector, column_vectors_)) * lanes;
      chunks_.push_back({row.at(group_.columns, first_column + Writer::lane(lanes)), is_inside});
      if (is_masked()) chunks_.back().point.restrict_to(is_inside);
    }
  }

  Partials fold_unrolled(const Pass& pass, const Evaluator& row, const Expr& first, int spacing) {
    open_chunks(row, first, spacing);
    for (auto& [point, is_inside] : chunks_) point.catch_up(row);
    // Every load is on its way before anything waits for one.
    for (auto& [point, is_inside] : chunks_) point.load_for(pass.targets());

    Partials partials;
    for (const auto& [term, operand, fold] : pass.reductions) {
      std::vector<Value> values(layout_.unrolled / layout_.spread);
      for (std::size_t i = 0; i < chunks_.size(); ++i) {
        const Value mask = fold.is_idempotent() && !is_masked() ? Value() : chunks_[i].is_inside;
        const Value partial =
            w_.splat(fold.enter(chunks_[i].point.get(operand)), layout_.lanes * layout_.spread);
        if (layout_.spread > 1) {
          values[i] = fold.lanes(fold.or_identity(mask, partial));
        } else {
          values[i] = fold.or_identity(mask, partial_lanes(fold) == 1 ? fold.lanes(partial) : partial);
        }
      }
      partials.push_back(fold.halves(std::move(values)));
    }
    for (auto& [point, is_inside] : chunks_) pass.each.run(point, is_masked() ? Value() : is_inside);
    return partials;
  }

  Value exchange(const Fold& fold, Value partial, int places) {
    return fold.combine(partial, w_.warp_shuffle_xor(partial, places * layout_.side_by_side));
  }

  /// Finishes a tile, for every thread of the team. The order folds across the threads before it folds a
  /// vector's lanes; so at each step a thread keeps half of its lanes and hands over the other half.
  Value fold_team(const Fold& fold, Value partial) {
    std::vector<int> halving_steps;
    for (int step = layout_.team_size / 2; step > 0; step /= 2) {
      const int half = w_.type(partial).lanes / 2;
      if (layout_.is_across || half == 0) {
        partial = exchange(fold, partial, step);
        continue;
      }
      const Value is_lower = w_.below(place_ / step % 2, 1);
      const Value low = w_.slice(partial, 0, half);
      const Value high = w_.slice(partial, half, half);
      const Value received = w_.warp_shuffle_xor(w_.map(Op::Where, {is_lower, high, low}), step);
      partial = fold.combine(w_.map(Op::Where, {is_lower, low, high}), received);
      halving_steps.push_back(step);
    }
    for (const int step : halving_steps) partial = exchange(fold, partial, step);
    return layout_.is_across ? partial : fold.lanes(partial);
  }

  Value slot_of(const Expr& team) {
    return w_.index((team * layout_.side_by_side + side_) * layout_.row_lanes());
  }

  /// Gives every thread the result over all of the row's teams.
  void fold_teams(const Pass& pass, const std::vector<MemoryId>& slots, Partials& partials) {
    if (layout_.cluster > 1 && !std::exchange(has_met_cluster_, true)) w_.cluster_barrier();
    w_.only_if(w_.below(place_, layout_.cluster), [&] {
      for (std::size_t i = 0; i < slots.size(); ++i) {
        layout_.cluster > 1
            ? w_.cluster_store(slots[i], slot_of(team_), partials[i], w_.cast(w_.index(place_), DType::Int32))
            : w_.store(slots[i], slot_of(team_), partials[i]);
      }
    });
    if (layout_.cluster == 1) {
      w_.barrier();
    } else {
      for (const MemoryId inbox : slots) w_.cluster_wait(inbox);
    }

    // A few slots are read by every thread; many are shared out, and the team finishes with shuffles.
    const int padded = power_of_two_above(team_count());
    const int readers = padded <= 4 || layout_.shares_tile ? 1 : std::min(padded, layout_.team_size);
    const Expr reader = w_.bind(w_.index(place_ % readers), readers);
    for (std::size_t i = 0; i < slots.size(); ++i) {
      const Fold& fold = pass.reductions[i].fold;
      partials[i] = fold_slots(fold, slots[i], reader, padded / readers);
      for (int step = 1; step < readers; step *= 2) partials[i] = exchange(fold, partials[i], step);
    }
  }

  /// Folds run number `run` of `count` slots each.
  Value fold_slots(const Fold& fold, MemoryId slots, const Expr& run, int count) {
    std::vector<Value> values(count);
    if (!layout_.is_across && team_count() % count == 0) {
      const Value all = w_.load(slots, w_.index(w_.clamp(run, team_count() / count) * count), count);
      for (int k = 0; k < count; ++k) values[k] = w_.extract(all, k);
      return fold.or_identity(w_.below(run, team_count() / count), fold.neighbours(std::move(values)));
    }
    for (int k = 0; k < count && k < team_count(); ++k) {
      const Expr team = run * count + k;
      const Value value = w_.load(slots, slot_of(w_.clamp(team, team_count())), layout_.row_lanes());
      values[k] = fold.or_identity(w_.below(team, team_count()), value);
    }
    return layout_.shares_tile ? fold.halves(std::move(values)) : fold.neighbours(std::move(values));
  }

  struct Parked {
    Carried value;
    MemoryId memory;
  };

  struct Chunk {
    Evaluator point;
    Value is_inside;
  };

  Writer& w_;
  Group group_;
  std::vector<Pass> passes_;
  RowLayout layout_;
  Expr column_vectors_;
  Expr team_;
  Expr place_;
  Expr side_;
  std::vector<Chunk> chunks_;
  std::vector<Parked> parked_;
  bool has_met_cluster_ = false;
};

}  // namespace

Scheduled gpu_rows(Writer& w, Group group) { return GpuRows(w, std::move(group)).run(); }

}  // namespace samebits::schedule
