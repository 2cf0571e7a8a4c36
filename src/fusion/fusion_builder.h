#pragma once

#include <optional>
#include <unordered_set>
#include <utility>
#include <vector>

#include "fusion/plan.h"
#include "symbolic/guards.h"

namespace samebits::fusion {

/// A fusion's need for one element of a node. `term` stands for the value until the node is reached.
struct Use {
  int step = 0;
  Exprs index{};
  /// Where this is false the index may be out of range, and the value goes unused.
  TermId mask = kNoTerm;
  TermId term = kNoTerm;
};

/// A fusion's loops, as `Fusion::x_loops` and `Fusion::w_loops` divide them.
struct ProductLoops {
  std::vector<int> x;
  std::vector<int> w;
};

/// What the nodes that a fusion has taken so far say about its schedule.
struct Contents {
  bool has_matmul = false;
  int reductions = 0;
  /// Those of them that seem to run across memory, so that a vector's lanes will be different rows.
  int reductions_across = 0;
  /// Whether its loops seem to run as one.
  bool is_flat = true;
  bool transposes = false;
  bool has_function = false;
  /// The greatest `own_cost` of those nodes, which also counts inputs that the fusion has yet to take.
  int cost = 0;
};

/// Grows a fusion backwards, from its stores to its loads.
class FusionBuilder {
 public:
  /// Starts with a loop for each axis of `shape`.
  FusionBuilder(const Exprs& shape, const symbolic::Assumptions& assumptions);

  /// An index that visits each element of `shape` once as the loops run, or once as the rows do.
  [[nodiscard]] std::optional<Exprs> index_over(const Exprs& shape, bool by_rows) const;

  /// Whether a reduction of this shape and length, needed at `index`, is one that happens once for each row.
  [[nodiscard]] bool fits_reduction(const Exprs& index, const Exprs& shape, const Expr& length) const;
  /// The same, but the first to be accepted decides which loops are the columns.
  bool accept_reduction(const Exprs& index, const Exprs& shape, const Expr& length);
  /// Whether `index` visits each element of `shape` once, as the loops run or as the rows do. If the value
  /// comes from a reduction of `row_length`, this too may decide the columns.
  bool accept_store(const Exprs& index, const Exprs& shape, const std::optional<Expr>& row_length);
  /// The position in the row.
  [[nodiscard]] Expr column() const;
  /// The variable of the last column, or else of the last row.
  [[nodiscard]] std::optional<Expr> innermost_loop() const;
  /// The variable along which a map's stores run, or the stores that a reduction makes for each element.
  [[nodiscard]] std::optional<Expr> stored_loop() const;

  // How often a value at `index` would be worked out.
  /// The points that the loops visit.
  [[nodiscard]] Expr points() const { return count(fusion_.rows) * count(fusion_.columns); }
  /// Whether the index depends on values in memory.
  [[nodiscard]] bool is_gathered(const Exprs& index) const;
  /// The same, where those values differ from one element of a row to the next.
  [[nodiscard]] bool is_gathered_by_lane(const Exprs& index) const;
  /// False only if no two points have the same index.
  [[nodiscard]] bool may_revisit(const Exprs& index) const;
  /// Over how many points in a row of the innermost loops the index stays the same.
  [[nodiscard]] Expr invariant_run(const Exprs& index) const;
  /// The rows that differ in the index, and for each of those the rows that share it.
  [[nodiscard]] std::pair<Expr, Expr> split_rows(const Exprs& index) const;
  /// Whether a value at `index` would be worked out again in many rows of a reduction.
  [[nodiscard]] bool repeats_across_rows(const Exprs& index) const;
  /// How many times the loops around a value at `index` would work it out.
  [[nodiscard]] Expr outer_repeats(const Exprs& index) const;

  [[nodiscard]] bool has_columns() const { return !fusion_.columns.empty(); }
  [[nodiscard]] bool is_scatter() const { return fusion_.scatter.has_value(); }
  Contents& contents() { return contents_; }
  [[nodiscard]] const Contents& contents() const { return contents_; }

  /// The division of the loops with which `index` visits each element of a product of this shape once. None
  /// if there is no such division, or if an earlier product needs another.
  [[nodiscard]] std::optional<ProductLoops> product_loops(const Exprs& index, const Exprs& shape) const;
  void add_product(graph::NodeId node, const QuantizedProduct& product, ProductLoops loops);
  [[nodiscard]] const std::vector<graph::NodeId>& product_nodes() const { return product_nodes_; }

  /// Makes the fusion the updates of a scatter. Its schedule visits them in an order of its own, so it
  /// accepts no reduction, product or other store from here on.
  void set_scatter(Scatter scatter) { fusion_.scatter = std::move(scatter); }

  TermId reserve();
  void define(TermId id, Term term);
  /// Makes `id` another name for `original`.
  void alias(TermId id, TermId original);
  TermId add(Term term);
  /// A variable whose value is that of a Bound term.
  Expr add_variable(TermId bound, const Expr& extent, bool varies_by_lane);
  /// The id of a new variable that the schedule will set.
  int add_free_variable(const Expr& extent);
  void add_store(TermId term, const Placement& placement, const Exprs& index);
  void add_check(TermId bound) { fusion_.checks.push_back(bound); }
  void add_magnitude(const Expr& magnitude);

  // The budget. A kernel is cut where it would take too long to compile, or bind too many buffers.
  [[nodiscard]] bool has_room(int cost, int new_buffers, int max_buffers) const;
  void spend(int cost) { cost_ += cost; }
  /// A node that will be loaded, unless it is fused first.
  void await(graph::NodeId node) { awaited_.insert(node); }
  void stop_awaiting(graph::NodeId node) { awaited_.erase(node); }
  [[nodiscard]] bool awaits(graph::NodeId node) const { return awaited_.contains(node); }

  /// A temporary that no later step loads, so that only this one keeps it in memory.
  void keep_alive(graph::NodeId node) { kept_alive_.push_back(node); }
  [[nodiscard]] const std::vector<graph::NodeId>& kept_alive() const { return kept_alive_; }

  Fusion finish();

 private:
  [[nodiscard]] Exprs index_of(std::span<const int> loops) const;
  [[nodiscard]] Expr count(std::span<const int> loops) const;
  [[nodiscard]] std::vector<int> loops_outside(std::span<const int> used) const;
  [[nodiscard]] std::optional<std::vector<int>> digits_of(Expr position, const Expr& size) const;
  void make_columns(std::vector<int> loops);
  void drop_columns();
  [[nodiscard]] TermId resolve(TermId id) const;

  const symbolic::Assumptions* assumptions_;
  Fusion fusion_;
  std::vector<TermId> originals_;  // by term; itself unless it is an alias
  std::unordered_set<graph::NodeId> awaited_;
  std::vector<graph::NodeId> product_nodes_;
  std::vector<graph::NodeId> kept_alive_;
  std::vector<int> lane_variables_;
  int cost_ = 0;
  Contents contents_;
};

}  // namespace samebits::fusion
