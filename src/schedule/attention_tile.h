#pragma once

#include <array>
#include <functional>
#include <vector>

#include "kernel/staged.h"
#include "math/attention.h"
#include "schedule/evaluator.h"
#include "schedule/planner.h"

/// What the schedules for attention share.
///
/// A row is one head of one query. A workgroup takes a tile of rows that have one sequence and one key head,
/// and so share their keys: the heads of a query's group, and then those of the next query. A key's slot is
/// its number plus the place of the sequence's first key in its segment, so segments start at multiples of
/// kSegment.
namespace samebits::schedule {

using fusion::AttentionStep;

/// How attention is divided among workgroups.
struct AttentionGrid {
  int rows = 1;
  /// The workgroups that take turns at a tile's segments.
  Expr splits = 1;

  /// For all sequences and one key head. Ragged sequences leave some empty.
  [[nodiscard]] Expr tiles(const AttentionStep& step) const;
  [[nodiscard]] Expr workgroups(const AttentionStep& step) const {
    return tiles(step) * splits * step.rules.sizes.key_heads;
  }
};

/// A power of two of rows, from `fewest` to `most`, that holds an average sequence's if it can.
int rows_for_a_sequence(const AttentionStep& step, int fewest, int most, Planner& p);
/// Gives a grid about this many workgroups, if its step leaves the segments to be merged.
void choose_splits(AttentionGrid& grid, const AttentionStep& step, int workgroups, Planner& p);

/// The rows and keys of this workgroup.
class AttentionTile {
 public:
  using Int = kernel::Staged<std::int32_t>;
  using Float = kernel::Staged<float>;
  /// Indexes what `locate` gives.
  enum Side : std::uint8_t { kKey, kValue };

  /// A row's sums over some keys, less those of the values.
  struct Totals {
    Value exponent;
    Value weights;
  };

  /// Emits the search for the tile's sequence.
  AttentionTile(Writer& w, const AttentionStep& step, const AttentionGrid& grid);

  /// The workgroup must do nothing else unless this holds.
  [[nodiscard]] Value has_rows() const { return (rows_ > 0).value(); }
  /// The tile's rows that belong to its sequence. Those after them stand for the last.
  [[nodiscard]] Expr rows() const { return w_.bind(rows_.value(), grid_.rows + 1); }

  /// Calls `body` for this workgroup's share of the segments that some row may see.
  void for_each_segment(const std::function<void(const Expr& segment)>& body) const;
  /// The same for the runs of `length` keys in one segment. `body` gets the first one's place in the segment.
  void for_each_run(const Expr& segment, int length,
                    const std::function<void(const Expr& first)>& body) const;
  /// The first of those segments, and the one after the last.
  [[nodiscard]] std::pair<Int, Int> segments() const {
    return runs(0, kEverySlot, math::attention::kSegment);
  }

  /// Where the key and the value at a place in a segment start in their buffers. For a place that no row may
  /// see, it is the nearest that one may, so no junk is ever read.
  [[nodiscard]] std::array<Expr, 2> locate(const Expr& segment, const Expr& place) const;

  // These give flushed float32, with as many lanes as `column` has, and zeros past the last column.
  [[nodiscard]] Value query(const Expr& row, const Expr& column) const;
  [[nodiscard]] Value stored(Side side, const Expr& start, const Expr& column) const;

  void prefetch(Side side, const Expr& start) const;

  /// Turns a row's scores at these places of a segment into weights. The places come in the order of the
  /// segment's halving tree, whose last steps `finish` takes for its Op: over lanes, or over threads.
  Totals weigh(const Expr& row, const Expr& segment, std::span<const Expr> places, std::vector<Value>& scores,
               const std::function<Value(Op, Value)>& finish) const;

  /// A segment's sums of weights times values, one key at a time, leaving out those of weight 0. The usual
  /// loops multiply those too, which differs only if such a value is not finite, and so only if they give
  /// NaN.
  [[nodiscard]] Value sum_values_with_care(const Expr& segment, const Expr& column,
                                           const std::function<Value(const Expr& place)>& weight) const;

  /// Divides, rounds and stores.
  void finish(const Expr& row, const Expr& column, Value values, Value weights) const;
  /// For the merge to read. Only where `holds_totals` does a thread store those.
  void store_partial(const Expr& row, const Expr& segment, const Expr& column, Value values) const;
  void store_partial(const Expr& row, const Expr& segment, Totals totals, Value holds_totals) const;
  [[nodiscard]] Value load_partial(const Expr& segment, const Expr& column) const;

  /// Ends the kernel. `how` is for `explain`.
  [[nodiscard]] Scheduled finish_kernel(std::string_view how) const;

 private:
  using Operand = graph::Attention::Operand;

  static constexpr std::int32_t kEverySlot = (1 << 30) + math::attention::kSegment;

  struct Range {
    Int first;
    Int end;
  };

  [[nodiscard]] Int as_int(const Expr& expr) const { return Int(w_.cast(w_.index(expr), DType::Int32)); }
  [[nodiscard]] Float factor(const symbolic::Number& number) const {
    return Float(w_.argument({DType::Float32, number}));
  }
  [[nodiscard]] Evaluator at(const AttentionStep::Access& access, const Exprs& index) const;
  [[nodiscard]] Value load(Operand operand, const Exprs& index, Value mask = {}) const;
  void store(const AttentionStep::Access& access, const Exprs& index, Value value, Value mask) const;
  [[nodiscard]] Value is_column(const Expr& column, int size) const;
  [[nodiscard]] Value padded(const AttentionStep::Access& access, Value columns, Value mask) const;
  [[nodiscard]] Int checked(Int value, Int extent) const;
  void check_length() const;

  void find_even_sequence(const Expr& tile);
  void find_ragged_sequence(const Expr& tile);
  [[nodiscard]] Int end_of_queries(Int sequence) const;

  /// Among the sequence's queries.
  [[nodiscard]] Int query_of(Int row) const;
  /// The row's batch, head and position, as the queries and the result have them.
  [[nodiscard]] Exprs index_of(const Expr& row) const;
  [[nodiscard]] Expr key_at(const Expr& segment, const Expr& place) const;
  [[nodiscard]] const AttentionStep::Access& access_of(Side side) const {
    return step_.operands[static_cast<int>(side == kKey ? Operand::Keys : Operand::Values)];
  }
  [[nodiscard]] Expr address_of(Side side, const Expr& start, const Expr& column) const;
  /// The stored keys that a query may see, but for the mask.
  [[nodiscard]] Range keys_of(Int query) const;
  /// The runs of `length` slots, counted from `origin`, that hold a key of the tile before `origin + span`.
  [[nodiscard]] std::pair<Int, Int> runs(Int origin, std::int32_t span, int length) const;

  Writer& w_;
  kernel::Staging staging_{w_};
  const AttentionStep& step_;
  const graph::Attention::Sizes& sizes_;
  AttentionGrid grid_;
  int group_;

  Expr key_head_;
  Expr split_;
  Expr sequence_;
  /// Whether the tile's queries are those after the last sequence, which see no key.
  kernel::Staged<bool> is_padding_ = false;
  Int first_token_;
  Int queries_;
  Int first_row_;
  Int rows_;
  /// As the caller gave it, which may be out of range.
  Int given_length_;
  Int length_;
  Int phase_;
  Range keys_;
};

}  // namespace samebits::schedule
