// Reductions on a GPU. Each thread folds its own part of a tile in registers, and `Teams` does the rest.

#include <algorithm>
#include <utility>

#include "core/integers.h"
#include "schedule/accesses.h"
#include "schedule/gpu_teams.h"
#include "schedule/strategies.h"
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
struct Parked {
  Carried value;
  MemoryId memory;
};

class GpuRows {
 public:
  GpuRows(Writer& w, Fusion group)
      : w_(w),
        group_(std::move(group)),
        layout_(choose_row_layout(w, group_)),
        passes_(plan_passes(w, group_, group_.columns)),
        column_vectors_(count_of(group_, group_.columns) / layout_.column_lanes()) {}

  Scheduled run() {
    w_.kernel().group_size = layout_.group_size();
    w_.kernel().cluster_size = layout_.cluster;
    const Expr row_vectors = count_of(group_, group_.rows) / layout_.row_lanes();
    const Expr row_sets =
        symbolic::divide_up(row_vectors, std::int64_t{layout_.stacked} * layout_.side_by_side);
    const Expr groups = row_sets * layout_.cluster;

    const Exprs thread =
        digits(w_.thread(), {layout_.stacked, layout_.teams, layout_.team_size, layout_.side_by_side});
    const Exprs group = digits(w_.group(groups), {row_sets, layout_.cluster});
    seat_ = {.team = group[1] * layout_.teams + thread[1], .place = thread[2], .side = thread[3]};
    Teams teams(w_, layout_, seat_);
    const Expr row_vector =
        w_.clamp((group[0] * layout_.stacked + thread[0]) * layout_.side_by_side + seat_.side, row_vectors);
    Evaluator row =
        Evaluator(w_, group_)
            .at(group_.rows, row_vector * layout_.row_lanes() + Writer::lane(layout_.row_lanes()));

    if (layout_.overhang > 0) {
      const Expr first = seat_.place + layout_.teams * kTile / layout_.lanes;
      overhang_ =
          open_chunks(row, first, layout_.team_size, layout_.overhang / (layout_.team_size * layout_.lanes));
    }

    // Small groups crowd a processor by themselves, and narrow accesses need their registers for addresses.
    if (layout_.cluster > 1 && layout_.is_resident() && layout_.group_size() >= 256 && layout_.lanes > 1)
      plan_residence();
    for (std::size_t number = 0; number < passes_.size(); ++number) {
      const Pass& pass = passes_[number];
      pass.once.run(row, w_.below(seat_.team + seat_.place, 1));
      fetch_parked(number);
      if (pass.visits_elements())
        run_pass(pass, row, teams, [&] {
          park(number);
          if (number == 0 && w_.kernel().resident_groups > 0) prefetch_for_successor(row_vector, row_vectors);
        });
    }
    return w_.finish(groups, to_string(layout_));
  }

 private:
  /// Each digit as a variable of its own, so that the algebra knows its range.
  Exprs digits(const Expr& number, const Exprs& bases) {
    Exprs result = symbolic::unflatten(number, bases);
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
  void run_pass(const Pass& pass, Evaluator& row, Teams& teams, const Errand& before_waiting) {
    const int lanes = layout_.row_lanes();
    std::vector<NeighbourStack> stacks;
    for (const auto& [term, operand, fold] : pass.reductions) {
      if (layout_.rounds == 1) continue;
      const std::int64_t size = std::int64_t{NeighbourStack::levels_for(layout_.rounds)} * lanes;
      stacks.emplace_back(w_, fold, w_.declare({kernel::Space::Private, fold.dtype(), size}), lanes);
    }

    start_loads(pass, row, overhang_);
    Partials results;
    w_.loop(layout_.rounds, [&](const Expr& round) {
      const int tile_vectors = layout_.tile / layout_.column_lanes();
      const Expr first = layout_.shares_tile
                             ? seat_.team + seat_.place * layout_.teams
                             : (round * layout_.team_count() + seat_.team) * tile_vectors + seat_.place;
      results = fold_chunks(pass, row, first, tile_vectors / layout_.chunks(), layout_.chunks());
      Partials last = overhang_.empty() ? Partials() : fold_unrolled(pass, overhang_);
      teams.fold_within(pass.reductions, results);
      teams.fold_within(pass.reductions, last);
      before_waiting();
      teams.fold_across(pass.reductions, results, last);
      for (std::size_t i = 0; i < stacks.size(); ++i) stacks[i].push(round, results[i]);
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

  /// Folds in halves the `count` vectors that lie `spacing` apart from `first`. The last halving joins the
  /// even ones to the odd ones, so what is not unrolled is a nest of loops that each run twice.
  Partials fold_chunks(const Pass& pass, const Evaluator& row, const Expr& first, int spacing, int count) {
    if (count == layout_.unrolled) {
      if (chunks_.empty() || !layout_.is_resident()) chunks_ = open_chunks(row, first, spacing, count);
      start_loads(pass, row, chunks_);
      return fold_unrolled(pass, chunks_);
    }
    Partials sums;
    for (const Reduction& reduction : pass.reductions)
      sums.push_back(w_.variable(reduction.fold.identity(partial_lanes(reduction.fold))));
    const auto body = [&](const Expr& parity) {
      const Partials half = fold_chunks(pass, row, first + parity * spacing, 2 * spacing, count / 2);
      for (std::size_t i = 0; i < sums.size(); ++i)
        w_.write(sums[i], pass.reductions[i].fold.combine(w_.read(sums[i]), half[i]));
    };
    // Unrolling takes time to compile, and pays only where a few threads must keep many loads in flight.
    constexpr int kEnoughThreads = 512;
    if (layout_.is_across && layout_.group_size() < kEnoughThreads) {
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
      chunks.push_back({row.at(group_.columns, first_column + Writer::lane(lanes)), is_inside, spread});
      if (is_masked()) chunks.back().point.restrict_to(is_inside);
    }
    return chunks;
  }

  /// Every load is on its way before anything waits for one.
  static void start_loads(const Pass& pass, const Evaluator& row, std::vector<Chunk>& chunks) {
    for (Chunk& chunk : chunks) chunk.point.catch_up(row);
    for (Chunk& chunk : chunks) chunk.point.load_for(pass.targets());
  }

  Partials fold_unrolled(const Pass& pass, std::vector<Chunk>& chunks) {
    Partials partials;
    for (const auto& [term, operand, fold] : pass.reductions) {
      std::vector<Value> values;
      for (auto& [point, is_inside, spread] : chunks) {
        Value partial = w_.splat(fold.enter(point.get(operand)), layout_.lanes * spread);
        if (spread == 1 && partial_lanes(fold) == 1) partial = fold.lanes(partial);
        if (is_masked() || !fold.is_idempotent()) partial = fold.or_identity(is_inside, partial);
        for (int k = 0; k < spread; ++k)
          values.push_back(w_.slice(partial, k, w_.type(partial).lanes / spread));
      }
      partials.push_back(fold.halves(std::move(values)));
    }
    for (Chunk& chunk : chunks) pass.each.run(chunk.point, is_masked() ? Value() : chunk.is_inside);
    return partials;
  }

  Writer& w_;
  Fusion group_;
  RowLayout layout_;
  std::vector<Pass> passes_;
  Expr column_vectors_;
  Teams::Seat seat_;
  std::vector<Chunk> chunks_;
  std::vector<Chunk> overhang_;
  std::vector<Parked> parked_;
};

}  // namespace

Scheduled gpu_rows(Writer& w, Fusion group) { return GpuRows(w, std::move(group)).run(); }

}  // namespace samebits::schedule
