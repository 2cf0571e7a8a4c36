#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "samebits/ops/indexing.h"

namespace samebits::ops {

/// What a list of index items picks: a window of the array, and the arrays that then index some of its axes.
/// No item is a mask.
struct Selection {
  Selection(const Shape& shape, const std::vector<Index>& items);

  // The window. It holds all of an axis that an array indexes.
  Shape starts;
  std::vector<std::int64_t> steps;
  Shape lengths;
  /// The shape in which the window is seen: without the axes of integers, and with the new ones.
  Shape seen;

  /// As int32 or int64, broadcast with each other.
  std::vector<Array> indices;
  /// The axis of the array that each indexes, and the same axis in `seen`.
  std::vector<int> axes;
  std::vector<int> seen_axes;
  /// Their shape, and the axis of the result at which that starts.
  Shape index_shape;
  int index_axis = 0;

  /// The shape of `x[items]`.
  [[nodiscard]] Shape result_shape() const;

 private:
  void add_position(const Shape& whole, const Dim& position);
  void add_slice(const Shape& whole, const Slice& slice);
  void add_array(const Shape& whole, const Array& array);
  void add_axis(const Dim& start, std::int64_t step, const Dim& length);
};

/// NumPy puts the index arrays' axes first if anything stands between two of the arrays and integers.
bool moves_to_front(const std::vector<Index>& items);

/// What is assigned to a part of `x` with this rank, in its dtype. As in NumPy, the value may have further
/// leading axes of size 1, and loses them.
Array assigned_values(const Array& x, const Operand& value, std::size_t rank);

/// The sizes of the axes that are not among these.
Shape without_axes(const Shape& shape, const std::vector<int>& axes);

/// The row-major positions that the indices have in an array of shape `extents`. Each index is checked
/// against its own axis, and counts as 0 if it is out of range.
Array flat_positions(std::span<const Array> indices, const Shape& extents);

}  // namespace samebits::ops
