// Cheap sums on a CPU whose rows share their operands, as those of a matrix product do.
//
// A workgroup takes one row of the largest operand, and with it every row that reads it, so that operand
// comes from memory once. A tile's first three halvings happen in registers, and its padding is never
// visited. If that operand takes work, as scaled integers do, a few rows go together and share the work.

#include <algorithm>

#include "core/integers.h"
#include "core/text.h"
#include "schedule/cpu_vectors.h"
#include "schedule/schedules.h"
#include "schedule/stages.h"

namespace samebits::schedule {
namespace {

/// The vectors that are combined in registers before anything is stored.
constexpr int kWays = 8;

struct SharedRowsLayout {
  std::vector<Stage> stages;
  Access largest;
  /// A row has this many whole tiles, and then a tail, whose length is built into the kernel.
  Expr whole_tiles;
  int tail = 0;
  int lanes = 1;
  /// How far ahead of the loads to prefetch; 0 for not at all.
  int prefetch_bytes = 0;
  /// How many of the rows that share the largest operand are reduced at once.
  int together = 1;

  [[nodiscard]] Expr tiles() const { return whole_tiles + (tail != 0 ? 1 : 0); }
};

class SharedRows {
 public:
  SharedRows(Writer& w, const Fusion& fusion, const SharedRowsLayout& layout)
      : w_(w), fusion_(fusion), layout_(layout) {
    for (const int loop : fusion.rows) (layout.largest.index.uses(loop) ? outer_ : inner_).push_back(loop);
    shared_terms_ = element_terms(fusion, inner_);
    for (int row = 0; row < layout.together; ++row)
      reductions_.insert(reductions_.end(), sweep().reductions.begin(), sweep().reductions.end());
    for (const Reduction& reduction : reductions_) {
      const Reducer reducer = reduction.reducer(w);
      buffers_.push_back(w.declare({kernel::Space::Private, reducer.dtype(), kTile / kWays}));
      if (layout.tiles() == 1) continue;
      const MemoryId levels = w.declare({kernel::Space::Private, reducer.dtype(), NeighbourStack::kLevels});
      stacks_.emplace_back(w, reducer, levels, 1);
    }
  }

  Scheduled run() {
    const Expr workgroups = count_of(fusion_, outer_);
    run_rows(Evaluator(w_, fusion_).at(outer_, w_.workgroup(workgroups)), inner_);
    return w_.finish(workgroups, cat("rows that share an operand, ", layout_.lanes, " lanes"));
  }

 private:
  using Rows = std::vector<Evaluator>;  // those that go together
  using Partials = std::vector<Value>;  // one for each of `reductions_`

  [[nodiscard]] const Stage& sweep() const { return layout_.stages.front(); }

  void run_rows(const Evaluator& row, std::span<const int> loops) {
    if (loops.empty()) return reduce_rows({row});
    if (layout_.together == 1) {
      return w_.loop(count_of(fusion_, loops.first(1)), [&](const Expr& position) {
        run_rows(row.at(loops.first(1), position), loops.subspan(1));
      });
    }
    const Expr count = count_of(fusion_, loops);
    w_.loop(symbolic::divide_up(count, layout_.together), [&](const Expr& number) {
      Rows rows;
      for (int i = 0; i < layout_.together; ++i)
        rows.push_back(row.at(loops, w_.clamp(number * layout_.together + i, count)));
      reduce_rows(std::move(rows));
    });
  }

  void reduce_rows(Rows rows) {
    for (Evaluator& row : rows) sweep().once.run(row);
    const Partials totals = layout_.tiles() == 1
                                ? reduce_tile(rows, 0, layout_.tail != 0 ? layout_.tail : kTile)
                                : reduce_tiles(rows);
    for (std::size_t i = 0; i < totals.size(); ++i)
      rows[i / sweep().reductions.size()].set(reductions_[i].term, totals[i]);
    for (Evaluator& row : rows) layout_.stages.back().once.run(row);
  }

  Partials reduce_tiles(const Rows& rows) {
    const auto push = [&](const Expr& tile, int length) {
      const Partials partials = reduce_tile(rows, tile * kTile, length);
      for (std::size_t i = 0; i < partials.size(); ++i) stacks_[i].push(tile, partials[i]);
    };
    w_.loop(layout_.whole_tiles, [&](const Expr& tile) { push(tile, kTile); });
    if (layout_.tail != 0) push(layout_.whole_tiles, layout_.tail);
    Partials totals;
    for (const NeighbourStack& stack : stacks_) totals.push_back(stack.total(layout_.tiles(), 1));
    return totals;
  }

  /// Picture the tile as up to kWays lines of `spacing` elements. Its first halvings combine the elements of
  /// each column, which happens in registers. The one line that is left goes to a buffer, and is halved
  /// there.
  ///
  ///     0        edge       spacing
  ///     |x x x x  x x x x x x|
  ///     |x x x x  x x x x x x|     x  an element
  ///     |x x x x  . . . . . .|     .  padding, never visited
  ///      v v v v  v v v v v v
  ///     [       buffer       ]
  Partials reduce_tile(const Rows& rows, const Expr& start, int length) {
    const int spacing = std::max(power_of_two_above(length) / kWays, layout_.lanes);
    const int edge = length % spacing;
    const auto fill = [&](int from, int to, int ways) {
      if (from == to) return;
      w_.loop((to - from) / layout_.lanes, [&](const Expr& vector) {
        const Expr column = from + vector * layout_.lanes;
        const Expr done = (from == 0 ? 0 : edge * (ways + 1)) + vector * ways * layout_.lanes;
        prefetch(rows[0].at(fusion_.columns, start + done), ways * layout_.lanes);
        const Partials partials = reduce_spaced(rows, start + column, spacing, ways);
        for (std::size_t i = 0; i < partials.size(); ++i)
          w_.store(buffers_[i], w_.index(column), partials[i]);
      });
    };
    fill(0, edge, length / spacing + 1);
    fill(edge, spacing, length / spacing);

    Partials totals;
    for (std::size_t i = 0; i < buffers_.size(); ++i) {
      std::vector<Value> parts;
      for (int column = 0; column < spacing; column += layout_.lanes)
        parts.push_back(w_.load(buffers_[i], w_.index(column), layout_.lanes));
      totals.push_back(reductions_[i].reducer(w_).lanes(reductions_[i].reducer(w_).halves(std::move(parts))));
    }
    return totals;
  }

  /// Halves `count` vectors that lie `spacing` apart. The last halving combines the result of the even ones
  /// with that of the odd ones, and working in that order, depth first, needs few registers.
  Partials reduce_spaced(const Rows& rows, const Expr& first, int spacing, int count) {
    if (count == 1) return evaluate(rows, first + Writer::lane(layout_.lanes));
    Partials even = reduce_spaced(rows, first, 2 * spacing, (count + 1) / 2);
    const Partials odd = reduce_spaced(rows, first + spacing, 2 * spacing, count / 2);
    for (std::size_t i = 0; i < even.size(); ++i)
      even[i] = reductions_[i].reducer(w_).combine(even[i], odd[i]);
    return even;
  }

  Partials evaluate(const Rows& rows, const Expr& column) {
    Partials elements;
    Evaluator first = rows[0].at(fusion_.columns, column);
    const auto add_elements = [&](Evaluator& point) {
      for (const Reduction& reduction : sweep().reductions)
        elements.push_back(w_.splat(point.get(reduction.operand), layout_.lanes));
    };
    add_elements(first);
    for (const Evaluator& row : std::span(rows).subspan(1)) {
      Evaluator point = row.at(fusion_.columns, column);
      for (const TermId term : shared_terms_) point.set(term, first.get(term));
      add_elements(point);
    }
    return elements;
  }

  /// Loads in a tile's order defeat the CPU's prefetcher, so this runs ahead of them in memory's order.
  void prefetch(const Evaluator& point, int count) {
    if (layout_.prefetch_bytes == 0) return;
    for (const Access& access : accesses_of(fusion_)) {
      if (access.load == fusion::kNoTerm || access.index.variables() != layout_.largest.index.variables() ||
          access.index.stride_in(fusion_.columns.back()) != Expr(1)) {
        continue;
      }
      const Expr first = point.locate(access.index) + layout_.prefetch_bytes / access.bytes;
      for (int i = 0; i < count; i += kCacheLine / access.bytes) {
        w_.prefetch(w_.memory_of(fusion_.terms[access.load].buffer), w_.index(first + i));
      }
    }
  }

  Writer& w_;
  const Fusion& fusion_;
  const SharedRowsLayout& layout_;
  std::vector<int> outer_;
  std::vector<int> inner_;
  std::vector<TermId> shared_terms_;
  /// Those of the sweep, for each of the rows that go together.
  std::vector<Reduction> reductions_;
  std::vector<MemoryId> buffers_;
  std::vector<NeighbourStack> stacks_;
};

/// Among the loads along the row, the one with the most rows of its own. None unless rows share one of them.
std::optional<Access> largest_operand(const Fusion& fusion, Planner& p) {
  std::vector<Access> loads = accesses_of(fusion);
  std::erase_if(loads, [&](const Access& load) { return !load.index.uses(fusion.columns.back()); });
  const auto rows_of = [&](const Access& load) {
    std::vector<int> loops = fusion.rows;
    std::erase_if(loops, [&](int loop) { return !load.index.uses(loop); });
    return loops;
  };
  if (std::ranges::all_of(loads, [&](const Access& load) { return rows_of(load) == fusion.rows; }))
    return std::nullopt;
  return std::ranges::max(loads, [&](const Access& a, const Access& b) {
    return p.assumptions().less(count_of(fusion, rows_of(a)), count_of(fusion, rows_of(b)));
  });
}

int choose_rows_together(const Fusion& fusion, const SharedRowsLayout& layout, Planner& p) {
  // More than a load and a cast for each reduction.
  constexpr int kLeastSharedCost = 3;
  std::vector<int> sharing = fusion.rows;
  std::erase_if(sharing, [&](int loop) { return layout.largest.index.uses(loop); });
  const auto has = [&](int rows) {
    return rows == 1 || p.assumptions().at_most(rows, count_of(fusion, sharing));
  };
  const bool pays =
      element_cost(fusion, sharing) >= kLeastSharedCost * std::ssize(layout.stages.front().reductions);
  return p.choose("together", pays && has(2) ? (has(3) ? 4 : 2) : 1, {1, 2, 4},
                  [&](int rows) { return has(rows / 2 + 1); });
}

/// Whether the elements are visited once, only to be summed or multiplied as floats.
bool is_one_ordered_sweep(std::span<const Stage> stages) {
  return stages.size() == 2 && stages.front().each.stores.empty() && !stages.back().visits_elements() &&
         std::ranges::all_of(stages.front().reductions,
                             [](const Reduction& each) { return is_ordered(each.op, each.dtype); });
}

}  // namespace

Emitter cpu_shared_rows(Fusion fusion, Planner& p) {
  // An element's code is repeated up to four times kWays.
  constexpr int kMostCost = 16;
  // Each length of tail is a kernel, so a symbolic length is taken only in steps of this.
  constexpr int kSymbolicStep = kTile / 8;
  // Most of a tile of float32, since a tile's loads start all over it.
  constexpr int kPrefetchBytes = 3072;
  constexpr int kFewestLanes = 2;

  if (fusion.columns.empty() || !fusion.checks.empty() ||
      mergeable_loops(fusion, fusion.columns) < fusion.columns.size() ||
      p.declines_if([&] { return element_cost(fusion) > kMostCost; })) {
    return {};
  }
  std::vector<Stage> stages = plan_stages(fusion, fusion.columns);
  const Expr length = count_of(fusion, fusion.columns);
  if (!is_one_ordered_sweep(stages) ||
      p.declines_if([&] { return !length.constant() && !is_worth_specialising(fusion, p); })) {
    return {};
  }
  const int one = register_lanes(fusion, p.target());
  const auto largest = largest_operand(fusion, p);
  if (!largest || p.declines_if([&] {
        return !p.assumptions().divides(length.constant() ? one : kSymbolicStep, length);
      })) {
    return {};
  }

  const auto tail = static_cast<int>(p.assumptions().value(length % kTile));
  SharedRowsLayout layout{std::move(stages), *largest, length / kTile, tail};
  const bool is_long = layout.whole_tiles != 0 || tail > kWays * one;
  layout.lanes =
      p.choose("lanes", is_long && tail % (2 * one) == 0 ? 2 * one : one,
               powers_of_two(kFewestLanes, kMostCpuLanes), [&](int lanes) { return tail % lanes == 0; });
  layout.together = choose_rows_together(fusion, layout, p);
  layout.prefetch_bytes = p.choose("prefetch_bytes", kPrefetchBytes, {0, 1024, 8192});
  return [fusion = std::move(fusion), layout = std::move(layout)](Writer& w) {
    return SharedRows(w, fusion, layout).run();
  };
}

}  // namespace samebits::schedule
