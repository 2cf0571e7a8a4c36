#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "graph/graph.h"

/// What fusion makes of a graph: a list of steps, one kernel each, over a set of buffers. Views are gone by
/// then; they have become the index arithmetic of loads and stores.
namespace samebits::fusion {

using symbolic::Expr;
using symbolic::Exprs;

using BufferId = int;
using TermId = int;
inline constexpr TermId kNoTerm = -1;

/// The cost of a load whose lanes are not side by side in memory.
inline constexpr int kScatteredLoadCost = 24;

/// Where the elements of an array lie in its buffer.
struct Layout {
  Expr offset{};
  Exprs strides{};

  [[nodiscard]] Expr address(std::span<const Expr> index) const {
    Expr sum = offset;
    for (std::size_t axis = 0; axis < index.size(); ++axis) sum = sum + index[axis] * strides[axis];
    return sum;
  }
  friend bool operator==(const Layout&, const Layout&) = default;
};

struct Buffer {
  /// The caller supplies the first two; the plan allocates the last.
  enum class Kind : std::uint8_t { Input, Output, Fresh };

  Kind kind = Kind::Fresh;
  int index = 0;  ///< among the caller's inputs or outputs
  DType dtype = DType::Float32;
  Expr size{};  ///< in elements
};

struct Placement {
  BufferId buffer = 0;
  Layout layout{};
};

/// One scalar computation at a point of a fusion's loops.
struct Term {
  enum class Kind : std::uint8_t {
    Constant,   ///< `bits`
    Parameter,  ///< `number`, worked out on the host
    Index,      ///< the value of `index`
    InRange,    ///< whether 0 <= `index` < `extent`
    Load,       ///< from `buffer` at `index`, if `mask` holds
    Bound,  ///< its operand as a safe index below `extent`; a fault if it is out of range and `mask` holds
    Elementwise,  ///< `op` on its operands
    Reduce,       ///< its operand, reduced by `op` over the fusion's columns
    Product,      ///< an element of one of the fusion's products, which the schedule supplies
  };

  Kind kind = Kind::Constant;
  DType dtype = DType::Bool;
  Op op = Op::Add;
  std::vector<TermId> operands{};
  TermId mask = kNoTerm;
  std::uint64_t bits = 0;
  std::optional<symbolic::Number> number{};
  BufferId buffer = 0;
  Expr index{};
  Expr extent{};
};

struct Store {
  TermId term = kNoTerm;
  BufferId buffer = 0;
  Expr index{};
};

/// A variable of a fusion's index expressions, whose id is its position.
struct Variable {
  Expr extent{};
  /// The Bound term that gives its value, or none for one that the schedule sets, such as a loop.
  TermId source = kNoTerm;
};

/// A graph::QuantizedProduct on dense buffers.
struct QuantizedProduct {
  TermId term = kNoTerm;
  quantization::Format format{};
  /// The length of a row, and the rows of one matrix of weights without their padding.
  std::int64_t k = 0;
  std::int64_t n = 0;
  BufferId x_codes = 0;
  BufferId x_scales = 0;
  BufferId x_sums = 0;
  BufferId codes = 0;
  BufferId scales = 0;
  std::optional<BufferId> experts{};
};

/// A graph::Scatter, or the step before it that totals each key's runs after the first. The fusion's terms
/// give the updates, and its one store puts a value in its place.
struct Scatter {
  std::optional<Op> op{};
  /// Taken as row-major axes, the first of these count the updates and the second the values of each.
  /// Together they are the fusion's `rows`.
  std::vector<int> update_loops{};
  std::vector<int> value_loops{};
  /// The variables that a key sets, in the same way.
  std::vector<int> key_variables{};
  TermId key = kNoTerm;
  /// With `op`, a load of the element that the store replaces.
  TermId old = kNoTerm;

  /// The dense buffer of the updates' order, if they have one.
  std::optional<BufferId> order{};
  /// No two later runs start in the same `kScatterRun` positions of the order. This variable counts those
  /// blocks, and so says where a run's total is kept.
  int block_variable = 0;
  /// A load of that total, if there may be any.
  TermId run_total = kNoTerm;
  /// Whether this is the step that stores them.
  bool totals_runs = false;
};

/// Fused operations: for every row, some reductions over the columns, and some stores. A store or term that
/// uses no column happens once for the row.
struct Fusion {
  std::vector<Variable> variables{};
  /// The loops, outermost first.
  std::vector<int> rows{};
  std::vector<int> columns{};
  /// A term comes after all that it needs.
  std::vector<Term> terms{};
  std::vector<Store> stores{};
  /// The Bound terms, which run for the sake of their faults even if no store needs them.
  std::vector<TermId> checks{};
  /// No index arithmetic exceeds the largest of these.
  Exprs magnitudes{};

  /// A fusion without columns may have a product, or two that differ only in their weights' values. The other
  /// terms are then their epilogue.
  std::vector<QuantizedProduct> products{};
  /// With products, each of `rows` is in one of these. Taken as row-major axes, the first count the rows of x
  /// and the second those of the weights.
  std::vector<int> x_loops{};
  std::vector<int> w_loops{};

  /// A fusion with neither columns nor products may be the updates of a scatter.
  std::optional<Scatter> scatter{};

  [[nodiscard]] bool is_map() const { return columns.empty() && products.empty() && !scatter; }
  /// Whether it loads from a buffer that it stores to. No point of such a map may be worked out twice.
  [[nodiscard]] bool is_in_place() const;
  [[nodiscard]] Exprs extents(std::span<const int> loops) const;
  /// The terms that this one needs: its operands, its mask and the sources of its index.
  [[nodiscard]] std::vector<TermId> needs(const Term& term) const;
};

/// A graph::Scan between dense buffers, or one of the three kernels of a split one.
struct ScanStep {
  enum class Part : std::uint8_t {
    Whole,
    Totals,   ///< writes only each tile's last inner sum
    Carries,  ///< replaces each of those totals by the left-to-right sum of the ones before it
    Tiles,    ///< like Whole, but any tile can start from its element of `carries`
  };
  static constexpr int kTileLength = graph::kScanRun * graph::kScanRun;

  BufferId source = 0;
  BufferId destination = 0;
  /// The shape of the source.
  Expr rows{};
  Expr length{};
  Part part = Part::Whole;
  BufferId carries = 0;
  /// Unless this is 1, the source has a third axis of this size, and its sums run side by side.
  Expr columns = 1;

  /// Of a row.
  [[nodiscard]] Expr tiles() const { return divide_up(length, kTileLength); }
};

/// A graph::Attention, or one of the two kernels of a split one.
struct AttentionStep {
  enum class Part : std::uint8_t { Whole, Segments, Merge };

  /// Where an array lies: a Load of `accesses`, and the variables that are its axes.
  struct Access {
    TermId term = kNoTerm;
    std::vector<int> loops{};
  };

  graph::Attention rules{};
  Part part = Part::Whole;
  Expr sequences{};
  /// Of each sequence, or in the paged form of all.
  Expr queries{};
  /// The most keys of a sequence, and the most segments that they can touch.
  Expr capacity{};
  Expr segments{};
  /// In the pools. Without pages, each sequence counts as one.
  Expr pages{};

  /// Holds only variables and loads, so that schedules can read them as they do any fusion's.
  Fusion accesses{};
  /// The variables of the last axes, which queries and keys share, and so do values and the result.
  int key_column = 0;
  int value_column = 0;
  /// By graph::Attention::Operand. In either form, queries, keys and values have the axes (batch or page,
  /// head, position, column), and so has the result.
  std::array<Access, graph::Attention::kOperands> operands{};
  Access result{};
  /// By (batch, head, position, segment, column): the sums of values, and at `partial_weights` the sum of the
  /// weights and their exponent.
  Access partials{};

  [[nodiscard]] int partial_weights() const { return (rules.sizes.value + 3) / 4 * 4; }
};

/// A graph::Call on dense buffers.
struct CallStep {
  graph::Call call;
  std::vector<BufferId> inputs{};
  std::vector<BufferId> outputs{};
};

/// A graph::Loop on dense buffers. Those of the carries are its own, and start with their first values.
struct LoopStep {
  graph::Loop loop;
  std::vector<BufferId> buffers{};
};

struct Step {
  std::variant<Fusion, ScanStep, AttentionStep, CallStep, LoopStep> work;
  // For `explain`.
  std::vector<std::string> operations{};
  std::vector<std::string> boundaries{};

  /// The points that it visits, or the workgroups of a hand-written kernel.
  [[nodiscard]] Expr elements() const;
  /// Those that it may read or write, each once.
  [[nodiscard]] std::vector<BufferId> buffers() const;
};

struct Plan {
  struct Output {
    DType dtype = DType::Float32;
    Exprs shape{};
    /// A fresh buffer holds it densely. Otherwise the output is that array of the caller's.
    BufferId buffer = 0;
  };

  std::vector<Buffer> buffers;
  std::vector<Step> steps;
  std::vector<Output> outputs;
};

}  // namespace samebits::fusion
