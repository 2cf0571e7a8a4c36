// Reductions on a CPU with a vector's lanes across neighbouring rows, for rows that lie side by side in
// memory (a sum down the columns of a matrix). A group takes a strip of rows.
//
// Halving a tile again and again is a tree of neighbours over its elements in bit-reversed order. The whole
// row is therefore one such tree, whose leaves are a few columns folded in registers.

#include <algorithm>

#include "core/integers.h"
#include "core/text.h"
#include "schedule/cpu_vectors.h"
#include "schedule/passes.h"
#include "schedule/strategies.h"

namespace samebits::schedule {
namespace {

constexpr int kWidestLeaf = 8;

class AcrossRows {
 public:
  /// The lanes lie along the last loop of the group's rows.
  AcrossRows(Writer& w, const Fusion& group)
      : w_(w),
        group_(group),
        outer_(std::span(group.rows).first(group.rows.size() - 1)),
        across_(std::span(group.rows).last(1)),
        length_(count_of(group, group.columns)) {
    const int cost = cost_of(group);
    const int one = register_lanes(group, w.target());
    // A leaf's columns can evict each other from the cache, so a cheap one takes whole lines at once.
    const int widest = cost > 16 ? one : std::min(4 * one, 32);
    lanes_ = cpu_lanes_within(group, count_of(group, across_), widest, w);
    if (const auto known = length_.constant(); known && *known <= kTile) {
      tile_ = power_of_two_above(static_cast<int>(*known));
    } else if (!known) {
      for (const int tile : {128, 16}) {
        if (w.assumptions().at_most(length_, tile)) tile_ = tile;
      }
    }
    leaf_ = std::min(tile_, cost <= 16 ? kWidestLeaf : (cost <= 64 ? 2 : 1));
    leaves_ = (tile_ < kTile ? 1 : symbolic::divide_up(length_, kTile)) * (tile_ / leaf_);
  }

  Scheduled run() {
    const Expr rows = count_of(group_, across_);
    const Expr strips = symbolic::divide_up(rows, kStrip);
    const Expr groups = count_of(group_, outer_) * strips;
    const Expr id = w_.group(groups);
    const Expr outer = outer_.empty() ? 0 : id / strips;
    const Piece strip{rows, kStrip, id - outer * strips};
    const Evaluator base = Evaluator(w_, group_).at(outer_, outer);

    for (const Pass& pass : plan_passes(w_, group_, group_.columns)) {
      if (!pass.once.stores.empty() ||
          std::ranges::any_of(pass.once.terms, [&](TermId term) { return is_check(term); })) {
        for_each_rows(base, strip, [&](Evaluator& row, const Expr&) { pass.once.run(row); });
      }
      if (pass.visits_elements()) run_pass(pass, base, strip);
    }
    return w_.finish(groups, cat("strips of rows, ", lanes_, " rows at a time"),
                     NeighbourStack::kLevels * kStrip);
  }

 private:
  static constexpr int kStrip = 2048;

  struct Column {
    Expr number;
    Value is_inside;
  };

  struct Known {
    TermId term;
    MemoryId memory;
  };

  [[nodiscard]] bool is_check(TermId term) const { return group_.terms[term].kind == Term::Kind::Bound; }

  /// Calls `body(row, slot)` for each vector of rows, with the reductions so far at hand.
  template <class Body>
  void for_each_rows(const Evaluator& base, const Piece& strip, const Body& body) {
    for_each_vector(w_, strip, lanes_, [&](const Expr& first, const Expr& number) {
      Evaluator row = base.at(across_, first + Writer::lane(lanes_));
      for (const auto& [term, memory] : known_)
        row.set(term, w_.load(memory, w_.index(number * lanes_), lanes_));
      body(row, number * lanes_);
    });
  }

  /// The first column of a leaf.
  Expr column_of(const Expr& leaf) {
    const int per_tile = tile_ / leaf_;
    Expr column = leaf / per_tile * tile_;
    for (int bit = 1; bit < per_tile; bit *= 2) column = column + leaf / bit % 2 * (per_tile / 2 / bit);
    return w_.bind(w_.index(column), symbolic::divide_up(leaves_, per_tile) * tile_ - (tile_ - per_tile));
  }

  /// One result for each of the pass's reductions.
  std::vector<Value> fold_leaf(const Pass& pass, const Evaluator& row, std::span<const Column> columns) {
    std::vector<std::vector<Value>> elements(pass.reductions.size());
    for (const auto& [column, is_inside] : columns) {
      Evaluator point = row.at(group_.columns, column);
      for (std::size_t i = 0; i < elements.size(); ++i) {
        const auto& [term, operand, fold] = pass.reductions[i];
        elements[i].push_back(w_.splat(fold.or_identity(is_inside, fold.enter(point.get(operand))), lanes_));
      }
      pass.each.run(point);
    }
    std::vector<Value> partials(elements.size());
    for (std::size_t i = 0; i < elements.size(); ++i)
      partials[i] = pass.reductions[i].fold.halves(elements[i]);
    return partials;
  }

  void run_pass(const Pass& pass, const Evaluator& base, const Piece& strip) {
    std::vector<NeighbourStack> stacks;
    stacks.reserve(pass.reductions.size());
    for (const Reduction& reduction : pass.reductions) {
      stacks.emplace_back(w_, reduction.fold, w_.declare({kernel::Space::Scratch, reduction.fold.dtype()}),
                          kStrip);
    }
    if (stacks.empty()) {
      return w_.loop(length_, [&](const Expr& column) {
        for_each_rows(base, strip, [&](Evaluator& row, const Expr&) {
          Evaluator point = row.at(group_.columns, column);
          pass.each.run(point);
        });
      });
    }

    w_.loop(leaves_, [&](const Expr& leaf) {
      const Expr first = column_of(leaf);
      std::vector<Column> whole;
      std::vector<Column> ragged;
      for (int i = 0; i < leaf_; ++i) {
        const Expr column = first + i * (tile_ / leaf_);
        whole.push_back({column, {}});
        ragged.push_back({w_.clamp(column, length_), w_.below(column, length_)});
      }
      const auto fold = [&](std::span<const Column> columns) {
        for_each_rows(base, strip, [&](Evaluator& row, const Expr& slot) {
          const std::vector<Value> partials = fold_leaf(pass, row, columns);
          for (std::size_t i = 0; i < stacks.size(); ++i) stacks[i].push(leaf, partials[i], slot);
        });
      };
      // Only in the last tile can a leaf reach past the end, and masking costs as much as a plain sum.
      const Value is_whole = ragged.back().is_inside;
      if (!is_whole || leaf_ < kWidestLeaf || tile_ < kTile) return fold(ragged);
      w_.begin_if(is_whole);
      fold(whole);
      w_.begin_else();
      fold(ragged);
      w_.end();
    });

    for (std::size_t i = 0; i < stacks.size(); ++i) {
      const Reduction& reduction = pass.reductions[i];
      const MemoryId results =
          w_.declare({kernel::Space::Private, group_.terms[reduction.term].dtype, kStrip});
      w_.loop(strip.length(w_, lanes_), kStrip / lanes_, [&](const Expr& number) {
        const Value result = reduction.fold.leave(stacks[i].total(leaves_, lanes_, number * lanes_));
        w_.store(results, w_.index(number * lanes_), result);
      });
      known_.push_back({reduction.term, results});
    }
  }

  Writer& w_;
  const Fusion& group_;
  std::span<const int> outer_;
  std::span<const int> across_;
  Expr length_;
  int lanes_ = 1;
  int tile_ = kTile;
  int leaf_ = 1;
  Expr leaves_;
  std::vector<Known> known_;
};

}  // namespace

std::optional<Scheduled> cpu_across_rows(Writer& w, Fusion group) {
  std::vector<int>& rows = group.rows;
  const auto across = consecutive_across(group, group.columns.back(), rows);
  // Only what is loaded for each element has to stay consecutive, and that is so of one loop alone.
  if (!across || w.assumptions().less(group.variables[*across].extent, fewest_lanes(group, w.target())))
    return std::nullopt;
  std::ranges::stable_partition(rows, [&](int loop) { return loop != *across; });
  return AcrossRows(w, group).run();
}

}  // namespace samebits::schedule
