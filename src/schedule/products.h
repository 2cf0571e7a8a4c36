#pragma once

#include <optional>
#include <vector>

#include "schedule/accesses.h"
#include "schedule/stages.h"

/// What the tiled schedules for matrix products share.
namespace samebits::schedule {

/// One operand of a fusion's products: a matrix with the fusion's columns.
struct Factor {
  /// The loops that only this operand depends on, which count its rows.
  std::vector<int> loops{};
  /// For each product, its element.
  std::vector<TermId> terms{};
};

/// A fusion whose reductions are all sums of `left * right`, seen as matrix products and an epilogue.
struct Products {
  Factor left{};
  Factor right{};
  /// The loops that both depend on.
  std::vector<int> batch{};
  /// The Reduce terms.
  std::vector<TermId> sums{};
  DType dtype = DType::Float32;
  std::vector<Stage> stages{};

  /// Runs all that is done for each result, at a point that has been given the sums.
  void finish(Evaluator& point, Value mask = {}) const;
};

/// None unless each factor has rows of its own, so that tiles would reuse its elements.
std::optional<Products> match_products(const Fusion& fusion);

/// Whether the factor is read along memory when `loop` advances.
bool is_consecutive(const Fusion& fusion, const Factor& factor, int loop);

/// The columns, cut into the contract's tiles.
struct ColumnTiles {
  Expr length;
  Expr whole;
  /// A last tile follows the whole ones, with at most this many columns; 0 if there is none.
  int tail = 0;

  [[nodiscard]] Expr count() const { return whole + (tail != 0 ? 1 : 0); }

  /// Calls `body(number, columns, is_tail)` in a loop over the whole tiles, and then for the tail.
  template <class Body>
  void for_each(Writer& w, const Body& body) const {
    if (whole != 0) w.loop(whole, [&](const Expr& number) { body(number, kTile, false); });
    if (tail != 0) body(whole, tail, true);
  }
};

/// A symbolic length guards its tail to one of a few classes, each of which is a kernel.
ColumnTiles cut_into_tiles(const Fusion& fusion, Planner& p);

/// A factor's elements at a point whose columns are `column`. In a tail, those past the end are zeros: -0 on
/// the left and +0 on the right, so that their product is the -0 with which the contract pads.
Value factor_at(Writer& w, const Fusion& fusion, const Evaluator& row, TermId term, const Expr& column,
                bool is_tail, bool is_left);

}  // namespace samebits::schedule
