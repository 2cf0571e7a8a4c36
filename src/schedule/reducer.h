#pragma once

#include <vector>

#include "core/reduction_order.h"
#include "schedule/writer.h"

/// The pieces of the contract's reduction order: tiles, each halved again and again, and then a tree
/// of neighbours over the tiles. Padding with the identity changes no bit, so a short row may use a short
/// tile.
namespace samebits::schedule {

/// One reduction's operator. Partial results may be held in another form than the elements: `enter` and
/// `leave` convert.
class Reducer {
 public:
  Reducer(Writer& writer, Op op, DType dtype);

  [[nodiscard]] bool is_ordered() const { return samebits::is_ordered(op_, element_); }
  /// Whether taking an element twice is harmless.
  [[nodiscard]] bool is_idempotent() const { return op_ == Op::Minimum || op_ == Op::Maximum; }
  /// The dtype of partial results.
  [[nodiscard]] DType dtype() const { return carried_; }

  [[nodiscard]] Value enter(Value element) const;
  [[nodiscard]] Value leave(Value partial) const;
  [[nodiscard]] Value identity(int lanes = 1) const;
  /// `partial` where `mask` holds; no mask means everywhere.
  [[nodiscard]] Value or_identity(Value mask, Value partial) const;
  /// A missing value is the identity.
  [[nodiscard]] Value combine(Value a, Value b) const;

  /// Pads to a power of two, n, then combines value i with value i + n/2, and so on.
  [[nodiscard]] Value halves(std::vector<Value> values) const;
  /// The same over `value(i)` for i below `count`, made depth first, so that few are live at once.
  template <class Make>
  [[nodiscard]] Value halves(int count, const Make& value, int first = 0, int step = 1) const {
    if (first + step >= count) return value(first);
    const Value even = halves(count, value, first, 2 * step);
    return combine(even, halves(count, value, first + step, 2 * step));
  }
  /// Takes a power of two of values, and combines value 2i with value 2i + 1, and so on.
  [[nodiscard]] Value neighbours(std::vector<Value> values) const;
  /// `halves`, over a power of two of lanes.
  [[nodiscard]] Value lanes(Value vector) const;

 private:
  [[nodiscard]] Value flip_negatives(Value bits) const;
  [[nodiscard]] Value nan_shift() const;

  Writer* w_;
  Op op_;
  DType element_;
  DType carried_;
};

/// A tree of neighbours over values that arrive one at a time. As in a binary counter, level k holds the
/// result of a finished run of 2^k values. Several such trees can share a memory, each with its own slot.
class NeighbourStack {
 public:
  static constexpr int kLevels = 40;

  /// The levels that `count` values need, which is at most kLevels.
  static int levels_for(const Expr& count);

  /// `memory` has `level_size` elements for each level.
  NeighbourStack(Writer& writer, const Reducer& reducer, MemoryId memory, int level_size);

  /// `number` counts the values pushed before.
  void push(const Expr& number, Value value, const Expr& slot = 0) const;
  [[nodiscard]] Value total(const Expr& count, int lanes, const Expr& slot = 0) const;

 private:
  Writer* w_;
  Reducer reducer_;
  MemoryId memory_;
  int level_size_;
};

}  // namespace samebits::schedule
