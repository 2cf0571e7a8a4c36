// Reductions on a CPU with a vector's lanes across neighbouring rows, for rows that lie side by side in
// memory (a sum down the columns of a matrix). A workgroup takes a strip of rows.
//
// Halving a tile again and again is a tree of neighbours over its elements in bit-reversed order. The whole
// row is therefore one such tree, whose leaves are a few columns reduced in registers.

#include <algorithm>
#include <array>

#include "core/text.h"
#include "schedule/cpu_vectors.h"
#include "schedule/schedules.h"
#include "schedule/stages.h"

namespace samebits::schedule {
namespace {

struct AcrossRowsLayout {
  int lanes = 1;
  int tile = kTile;
  /// The columns of a leaf.
  int leaf = 1;
  /// Whether leaves that lie wholly inside the row get a second copy of the code, without masks.
  bool peels = false;
  /// The rows that a workgroup takes.
  int strip = 0;
  /// Whether a sweep in the order of the tree fetches each tile during the one before.
  bool prefetches = false;
};

class AcrossRows {
 public:
  /// The lanes lie along the last loop of the fusion's rows.
  AcrossRows(Writer& w, const Fusion& fusion, const AcrossRowsLayout& layout)
      : w_(w),
        fusion_(fusion),
        outer_(std::span(fusion.rows).first(fusion.rows.size() - 1)),
        across_(std::span(fusion.rows).last(1)),
        length_(count_of(fusion, fusion.columns)),
        layout_(layout),
        leaves_((layout.tile < kTile ? 1 : symbolic::divide_up(length_, kTile)) *
                (layout.tile / layout.leaf)) {}

  Scheduled run() {
    const Expr rows = count_of(fusion_, across_);
    const Expr strips = symbolic::divide_up(rows, layout_.strip);
    const Expr workgroups = count_of(fusion_, outer_) * strips;
    const Expr id = w_.workgroup(workgroups);
    const Expr outer = outer_.empty() ? 0 : id / strips;
    const Piece strip{rows, layout_.strip, id - outer * strips};
    const Evaluator base = Evaluator(w_, fusion_).at(outer_, outer);

    for (const Stage& stage : plan_stages(fusion_, fusion_.columns)) {
      if (!stage.once.stores.empty() ||
          std::ranges::any_of(stage.once.terms, [&](TermId term) { return is_check(term); })) {
        for_each_rows(base, strip, [&](Evaluator& row, const Expr&) { stage.once.run(row); });
      }
      if (stage.visits_elements()) run_stage(stage, base, strip);
    }
    return w_.finish(workgroups, cat("strips of rows, ", layout_.lanes, " rows at a time"),
                     std::int64_t{NeighbourStack::kLevels} * layout_.strip);
  }

 private:
  struct Column {
    Expr number;
    Value is_inside;
  };

  struct Known {
    TermId term;
    MemoryId memory;
  };

  [[nodiscard]] bool is_check(TermId term) const { return fusion_.terms[term].kind == Term::Kind::Bound; }

  /// Calls `body(row, slot)` for each vector of rows, with the reductions so far at hand.
  template <class Body>
  void for_each_rows(const Evaluator& base, const Piece& strip, const Body& body) {
    for_each_vector(w_, strip, layout_.lanes, [&](const Expr& first, const Expr& number) {
      Evaluator row = base.at(across_, first + Writer::lane(layout_.lanes));
      for (const auto& [term, memory] : known_)
        row.set(term, w_.load(memory, w_.index(number * layout_.lanes), layout_.lanes));
      body(row, number * layout_.lanes);
    });
  }

  /// The first column of a leaf: its tile's start, plus its number within the tile with the bits reversed.
  Expr column_of(const Expr& leaf) {
    const int per_tile = layout_.tile / layout_.leaf;
    Expr column = leaf / per_tile * layout_.tile;
    for (int bit = 1; bit < per_tile; bit *= 2) column = column + leaf / bit % 2 * (per_tile / 2 / bit);
    return w_.bind(w_.index(column),
                   symbolic::divide_up(leaves_, per_tile) * layout_.tile - (layout_.tile - per_tile));
  }

  /// A tile's leaves share out the columns of the next, in the order of memory.
  void prefetch_share(const Evaluator& row, const Expr& leaf) {
    for (int i = 0; i < layout_.leaf; ++i)
      row.at(fusion_.columns, w_.clamp(leaf * layout_.leaf + kTile + i, length_)).prefetch(across_.front());
  }

  /// One result for each of the stage's reductions.
  std::vector<Value> reduce_leaf(const Stage& stage, const Evaluator& row, std::span<const Column> columns) {
    std::vector<std::vector<Value>> elements(stage.reductions.size());
    for (const auto& [column, is_inside] : columns) {
      Evaluator point = row.at(fusion_.columns, column);
      for (std::size_t i = 0; i < elements.size(); ++i) {
        const Reducer reducer = stage.reductions[i].reducer(w_);
        elements[i].push_back(
            w_.splat(reducer.or_identity(is_inside, reducer.enter(point.get(stage.reductions[i].operand))),
                     layout_.lanes));
      }
      stage.each.run(point);
    }
    std::vector<Value> partials(elements.size());
    for (std::size_t i = 0; i < elements.size(); ++i)
      partials[i] = stage.reductions[i].reducer(w_).halves(elements[i]);
    return partials;
  }

  void run_stage(const Stage& stage, const Evaluator& base, const Piece& strip) {
    std::vector<NeighbourStack> stacks;
    stacks.reserve(stage.reductions.size());
    for (const Reduction& reduction : stage.reductions) {
      stacks.emplace_back(w_, reduction.reducer(w_),
                          w_.declare({kernel::Space::Scratch, reduction.reducer(w_).dtype()}), layout_.strip);
    }
    if (stacks.empty()) {
      return w_.loop(length_, [&](const Expr& column) {
        for_each_rows(base, strip, [&](Evaluator& row, const Expr&) {
          Evaluator point = row.at(fusion_.columns, column);
          stage.each.run(point);
        });
      });
    }

    // Where the order is free, the leaves follow memory, and none lies past the end.
    const bool is_ordered = std::ranges::any_of(
        stage.reductions, [&](const Reduction& each) { return each.reducer(w_).is_ordered(); });
    const Expr leaves = is_ordered ? leaves_ : symbolic::divide_up(length_, layout_.leaf);
    w_.loop(leaves, [&](const Expr& leaf) {
      const Expr first = is_ordered ? column_of(leaf) : leaf * layout_.leaf;
      std::vector<Column> whole;
      std::vector<Column> ragged;
      for (int i = 0; i < layout_.leaf; ++i) {
        const Expr column = first + std::int64_t{i} * (is_ordered ? layout_.tile / layout_.leaf : 1);
        whole.push_back({column, {}});
        ragged.push_back({w_.clamp(column, length_), w_.below(column, length_)});
      }
      const auto reduce = [&](std::span<const Column> columns) {
        for_each_rows(base, strip, [&](Evaluator& row, const Expr& slot) {
          if (layout_.prefetches && is_ordered) prefetch_share(row, leaf);
          const std::vector<Value> partials = reduce_leaf(stage, row, columns);
          for (std::size_t i = 0; i < stacks.size(); ++i) stacks[i].push(leaf, partials[i], slot);
        });
      };
      const Value is_whole = ragged.back().is_inside;
      if (!is_whole || !layout_.peels) return reduce(ragged);
      w_.begin_if(is_whole);
      reduce(whole);
      w_.begin_else();
      reduce(ragged);
      w_.end();
    });

    for (std::size_t i = 0; i < stacks.size(); ++i) {
      const Reduction& reduction = stage.reductions[i];
      const MemoryId results =
          w_.declare({kernel::Space::Private, fusion_.terms[reduction.term].dtype, layout_.strip});
      w_.loop(strip.length(w_, layout_.lanes), layout_.strip / layout_.lanes, [&](const Expr& number) {
        const Value result =
            reduction.reducer(w_).leave(stacks[i].total(leaves, layout_.lanes, number * layout_.lanes));
        w_.store(results, w_.index(number * layout_.lanes), result);
      });
      known_.push_back({reduction.term, results});
    }
  }

  Writer& w_;
  const Fusion& fusion_;
  std::span<const int> outer_;
  std::span<const int> across_;
  Expr length_;
  AcrossRowsLayout layout_;
  Expr leaves_;
  std::vector<Known> known_;
};

/// Long runs suit the prefetcher, but a large fusion must not be left to one thread.
int choose_strip(const Fusion& fusion, bool is_cheap, Planner& p) {
  // A level of partial results still fits in the first cache.
  constexpr int kWidest = 2048;
  // Cheap work on shorter runs only waits for memory.
  constexpr int kNarrowestIfCheap = 128;
  constexpr int kStep = 4;
  const std::span rows(fusion.rows);
  const bool needs_strips = is_worth_specialising(fusion, p) &&
                            p.assumptions().less(count_of(fusion, rows.first(rows.size() - 1)), 2);
  int strip = kWidest;
  while (needs_strips && strip > (is_cheap ? kNarrowestIfCheap : kMostCpuLanes) &&
         p.assumptions().less(count_of(fusion, rows), 2 * strip)) {
    strip /= kStep;
  }
  return p.choose("strip", strip, {kMostCpuLanes, 256, kWidest});
}

}  // namespace

Emitter cpu_across_rows(Fusion fusion, Planner& p) {
  // A leaf repeats an element's code for each of its columns, so a costlier element gets a narrower leaf.
  constexpr int kWidestLeaf = 8;
  constexpr int kMostCostForWidestLeaf = 16;
  constexpr int kMostCostForLeafOfTwo = 64;
  // The CPU's own prefetcher does not pick up runs this short, in the order of a tile's leaves.
  constexpr int kShortRun = 64;
  constexpr std::array kTileClasses{16, 128};

  if (!choose_loop_across_rows(fusion, fewest_lanes(fusion, p.target()), p)) return {};
  const int cost = cost_of(fusion);
  const bool is_cheap = cost <= kMostCostForWidestLeaf;
  const int one = register_lanes(fusion, p.target());
  // The columns of a wide leaf can evict each other from the cache, so it takes whole lines at once.
  const Expr rows = fusion.variables[fusion.rows.back()].extent;
  int widest = is_cheap ? std::min(4 * one, kMostCpuLanes) : one;
  if (!is_cheap && is_worth_specialising(fusion, p)) widest = cpu_lanes(fusion, rows, p);

  AcrossRowsLayout layout;
  layout.lanes = choose_cpu_lanes(rows, cpu_lanes_within(fusion, rows, widest, p), p);
  layout.tile = choose_tile(count_of(fusion, fusion.columns), 1, kTileClasses, p);
  const int leaf = is_cheap ? kWidestLeaf : (cost <= kMostCostForLeafOfTwo ? 2 : 1);
  layout.leaf =
      p.choose("leaf", std::min(layout.tile, leaf), powers_of_two(1, std::min(layout.tile, kWidestLeaf)));
  // Only in the last tile can a leaf reach past the end, and masking costs as much as a plain sum.
  layout.peels = p.choose_whether("peels", layout.leaf == kWidestLeaf && layout.tile == kTile);
  layout.strip = choose_strip(fusion, is_cheap, p);
  layout.prefetches = p.choose_whether(
      "prefetches", is_worth_specialising(fusion, p) && p.assumptions().at_most(rows, kShortRun) &&
                        p.assumptions().less(kTile, count_of(fusion, fusion.columns)));
  return [fusion = std::move(fusion), layout](Writer& w) { return AcrossRows(w, fusion, layout).run(); };
}

}  // namespace samebits::schedule
