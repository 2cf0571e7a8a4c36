// Cheap sums on a CPU whose rows share their operands, as those of a matrix product do.
//
// A group takes one row of the largest operand, and with it every row that reads it, so that operand comes
// from memory once. A tile's first three halvings happen in registers, and its padding is never visited.

#include <algorithm>

#include "core/integers.h"
#include "core/text.h"
#include "schedule/cpu_vectors.h"
#include "schedule/passes.h"
#include "schedule/strategies.h"

namespace samebits::schedule {
namespace {

constexpr int kWays = 8;
/// An element's code is repeated up to four times `kWays`.
constexpr int kMostCost = 16;
constexpr int kCacheLine = 64;
constexpr int kPrefetchBytes = 3072;

/// The length of a row. Only its last tile's is built into the kernel.
struct Length {
  Expr whole_tiles;
  int rest;

  [[nodiscard]] Expr tiles() const { return whole_tiles + (rest != 0 ? 1 : 0); }
};

class SharedRows {
 public:
  SharedRows(Writer& w, const Fusion& group, std::vector<Pass> passes, const Access& largest,
             const Length& length)
      : w_(w), group_(group), passes_(std::move(passes)), largest_(largest), length_(length) {
    const int one = register_lanes(group, w.target());
    const bool is_long = length.whole_tiles != 0 || length.rest > kWays * one;
    lanes_ = is_long && length.rest % (2 * one) == 0 ? 2 * one : one;
    for (const int loop : group.rows) (largest.index.uses(loop) ? outer_ : inner_).push_back(loop);
    for (const Reduction& reduction : reductions()) {
      buffers_.push_back(w.declare({kernel::Space::Private, reduction.fold.dtype(), kTile / kWays}));
      if (length.tiles() == 1) continue;
      const MemoryId levels =
          w.declare({kernel::Space::Private, reduction.fold.dtype(), NeighbourStack::kLevels});
      stacks_.emplace_back(w, reduction.fold, levels, 1);
    }
  }

  Scheduled run() {
    const Expr groups = count_of(group_, outer_);
    run_rows(Evaluator(w_, group_).at(outer_, w_.group(groups)), inner_);
    return w_.finish(groups, cat("rows that share an operand, ", lanes_, " lanes"));
  }

 private:
  using Partials = std::vector<Value>;  // one for each reduction

  [[nodiscard]] const std::vector<Reduction>& reductions() const { return passes_.front().reductions; }

  void run_rows(Evaluator row, std::span<const int> loops) {
    if (!loops.empty()) {
      return w_.loop(count_of(group_, loops.first(1)), [&](const Expr& position) {
        run_rows(row.at(loops.first(1), position), loops.subspan(1));
      });
    }
    passes_.front().once.run(row);
    const Partials totals =
        length_.tiles() == 1 ? fold_tile(row, 0, length_.rest != 0 ? length_.rest : kTile) : fold_tiles(row);
    for (std::size_t i = 0; i < totals.size(); ++i) row.set(reductions()[i].term, totals[i]);
    passes_.back().once.run(row);
  }

  Partials fold_tiles(const Evaluator& row) {
    const auto push = [&](const Expr& tile, int length) {
      const Partials partials = fold_tile(row, tile * kTile, length);
      for (std::size_t i = 0; i < partials.size(); ++i) stacks_[i].push(tile, partials[i]);
    };
    w_.loop(length_.whole_tiles, [&](const Expr& tile) { push(tile, kTile); });
    if (length_.rest != 0) push(length_.whole_tiles, length_.rest);
    Partials totals;
    for (const NeighbourStack& stack : stacks_) totals.push_back(stack.total(length_.tiles(), 1));
    return totals;
  }

  Partials fold_tile(const Evaluator& row, const Expr& start, int length) {
    const int spacing = std::max(power_of_two_above(length) / kWays, lanes_);
    // Places before `edge` have one more element than the others.
    const int edge = length % spacing;
    const auto fill = [&](int from, int to, int ways) {
      if (from == to) return;
      w_.loop((to - from) / lanes_, [&](const Expr& vector) {
        const Expr place = from + vector * lanes_;
        const Expr done = (from == 0 ? 0 : edge * (ways + 1)) + vector * ways * lanes_;
        prefetch(row.at(group_.columns, start + done), ways * lanes_);
        const Partials partials = fold_spaced(row, start + place, spacing, ways);
        for (std::size_t i = 0; i < partials.size(); ++i) w_.store(buffers_[i], w_.index(place), partials[i]);
      });
    };
    fill(0, edge, length / spacing + 1);
    fill(edge, spacing, length / spacing);

    Partials totals;
    for (std::size_t i = 0; i < buffers_.size(); ++i) {
      std::vector<Value> parts;
      for (int place = 0; place < spacing; place += lanes_)
        parts.push_back(w_.load(buffers_[i], w_.index(place), lanes_));
      totals.push_back(reductions()[i].fold.lanes(reductions()[i].fold.halves(std::move(parts))));
    }
    return totals;
  }

  /// Halving `count` vectors ends by combining the even ones with the odd. Depth first, it needs few
  /// registers.
  Partials fold_spaced(const Evaluator& row, const Expr& first, int spacing, int count) {
    if (count == 1) return evaluate(row.at(group_.columns, first + Writer::lane(lanes_)));
    Partials even = fold_spaced(row, first, 2 * spacing, (count + 1) / 2);
    const Partials odd = fold_spaced(row, first + spacing, 2 * spacing, count / 2);
    for (std::size_t i = 0; i < even.size(); ++i) even[i] = reductions()[i].fold.combine(even[i], odd[i]);
    return even;
  }

  Partials evaluate(Evaluator point) {
    Partials elements;
    for (const Reduction& reduction : reductions())
      elements.push_back(w_.splat(point.get(reduction.operand), lanes_));
    return elements;
  }

  /// Loads in a tile's order defeat the processor's prefetcher, so this runs ahead of them in memory's order.
  void prefetch(const Evaluator& point, int count) {
    for (const Access& access : accesses_of(group_)) {
      if (access.load == fusion::kNoTerm || access.index.variables() != largest_.index.variables() ||
          access.index.stride_in(group_.columns.back()) != Expr(1)) {
        continue;
      }
      const Expr first = point.locate(access.index) + kPrefetchBytes / access.bytes;
      for (int i = 0; i < count; i += kCacheLine / access.bytes) {
        w_.prefetch(w_.memory_of(group_.terms[access.load].buffer), w_.index(first + i));
      }
    }
  }

  Writer& w_;
  const Fusion& group_;
  std::vector<Pass> passes_;
  Access largest_;
  Length length_;
  int lanes_ = 1;
  std::vector<int> outer_;
  std::vector<int> inner_;
  std::vector<MemoryId> buffers_;
  std::vector<NeighbourStack> stacks_;
};

/// Among the loads along the row, the one with the most rows of its own. None unless rows share one of them.
std::optional<Access> largest_operand(Writer& w, const Fusion& group) {
  std::vector<Access> loads = accesses_of(group);
  std::erase_if(loads, [&](const Access& load) { return !load.index.uses(group.columns.back()); });
  const auto rows_of = [&](const Access& load) {
    std::vector<int> loops = group.rows;
    std::erase_if(loops, [&](int loop) { return !load.index.uses(loop); });
    return loops;
  };
  if (std::ranges::all_of(loads, [&](const Access& load) { return rows_of(load) == group.rows; }))
    return std::nullopt;
  return std::ranges::max(loads, [&](const Access& a, const Access& b) {
    return w.assumptions().less(count_of(group, rows_of(a)), count_of(group, rows_of(b)));
  });
}

}  // namespace

std::optional<Scheduled> cpu_shared_rows(Writer& w, const Fusion& group) {
  if (!group.checks.empty() || mergeable_loops(group, group.columns) < group.columns.size())
    return std::nullopt;

  const std::vector<bool> varies = varying_terms(group, group.columns);
  int cost = 0;
  for (TermId id = 0; id < std::ssize(varies); ++id) {
    if (varies[id])
      cost += group.terms[id].kind == Term::Kind::Elementwise ? info(group.terms[id].op).cost : 1;
  }
  if (cost > kMostCost) return std::nullopt;

  std::vector<Pass> passes = plan_passes(w, group, group.columns);
  const auto is_ordered = [](const Reduction& reduction) { return reduction.fold.is_ordered(); };
  if (passes.size() != 2 || !passes.front().each.stores.empty() || passes.back().visits_elements() ||
      !std::ranges::all_of(passes.front().reductions, is_ordered)) {
    return std::nullopt;
  }

  // The coarser step leaves a symbolic length only a few last tiles.
  const Expr length = count_of(group, group.columns);
  const int step = length.constant() ? register_lanes(group, w.target()) : kTile / 8;
  if (!length.constant() && !is_worth_specialising(group, w)) return std::nullopt;
  const auto largest = largest_operand(w, group);
  if (!largest || !w.assumptions().divides(step, length)) return std::nullopt;
  const auto rest = static_cast<int>(w.assumptions().value(length % kTile));
  return SharedRows(w, group, std::move(passes), *largest, {length / kTile, rest}).run();
}

}  // namespace samebits::schedule
