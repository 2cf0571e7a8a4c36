#pragma once

#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

#include "samebits/array.h"
#include "samebits/export.h"

/// # Indexing
///
/// A negative index counts from the end. One out of range never touches memory outside the array: it is an
/// IndexError, which a GPU reports at the next synchronisation. A compiled function checks only the indices
/// of the elements that its results need.
namespace samebits {

/// Python's `start:stop:step`. Bounds beyond the axis are clamped to it.
struct Slice {
  std::optional<Dim> start{};
  std::optional<Dim> stop{};
  std::int64_t step = 1;
};

struct NewAxis {};
struct Ellipsis {};
inline constexpr NewAxis newaxis;
inline constexpr Ellipsis ellipsis;

/// What may stand between the brackets of `x[...]` in NumPy. An Array holds integers, or is a mask
/// of bools, which stands for its `nonzero`.
using Index = std::variant<Dim, Slice, NewAxis, Ellipsis, Array>;

/// NumPy's `x[items]`: `x[0, ..., ::-1]` is `slice(x, {0, ellipsis, Slice{.step = -1}})`. Arrays among the
/// items broadcast with each other.
/// @python none
SAMEBITS_API Array slice(const Array& x, const std::vector<Index>& items);

/// `x` with `value`, broadcast and cast, in place of `x[items]`. A compiled function to which `x` is donated
/// writes only the new elements.
/// @param items Integers, slices, new axes and an ellipsis, but no array.
/// @python slice_update(x, index: ... | None, value, /)
/// >>> sb.slice_update(sb.arange(4), slice(1, 3), 9).tolist()
/// [0, 9, 9, 3]
SAMEBITS_API Array slice_update(const Array& x, const std::vector<Index>& items, const Operand& value);

/// The elements at `indices` along `axis`, which the axes of `indices` replace.
/// @param axis Without one, takes from the flattened array.
/// >>> table = sb.asarray([[1, 2], [3, 4], [5, 6]])
/// >>> sb.take(table, sb.asarray([-1, 0]), axis=0).tolist()
/// [[5, 6], [1, 2]]
SAMEBITS_API Array take(const Array& x, const Array& indices, std::optional<int> axis = {});

/// Picks along `axis` at each position of `indices`, which has the rank of `x`. The other axes broadcast.
/// >>> rows = sb.asarray([[1, 2], [3, 4]])
/// >>> sb.take_along_axis(rows, sb.asarray([[1], [0]])).tolist()
/// [[2], [3]]
SAMEBITS_API Array take_along_axis(const Array& x, const Array& indices, int axis = -1);

/// The int64 positions of the elements that are not zero, in row-major order: one vector for each axis.
///
/// Its shapes depend on the elements, so it waits for the device, and a traced value is a TraceError.
/// >>> [axis.tolist() for axis in sb.nonzero(sb.asarray([[0, 5], [7, 0]]))]
/// [[0, 1], [1, 0]]
SAMEBITS_API std::vector<Array> nonzero(const Array& x);

/// ## Scatter
///
/// Each gives `x` with the elements `x[items]` updated by `value`, which is broadcast to them and cast to the
/// dtype of `x`. Updates apply in the row-major order of `x[items]`. A compiled function to which `x` is
/// donated touches only those elements. Python writes `x.at[items].set(value)`, `.add`, `.min` and `.max`.

/// Replaces the elements. Where an index repeats, the last value wins.
/// @python none
SAMEBITS_API Array scatter(const Array& x, const std::vector<Index>& items, const Operand& value);

/// Adds to the elements. Where an index repeats, all its values are added, in a fixed order.
/// @python none
SAMEBITS_API Array scatter_add(const Array& x, const std::vector<Index>& items, const Operand& value);

/// Gives each element the `minimum` of itself and its values.
/// @python none
SAMEBITS_API Array scatter_min(const Array& x, const std::vector<Index>& items, const Operand& value);

/// Gives each element the `maximum` of itself and its values.
/// @python none
SAMEBITS_API Array scatter_max(const Array& x, const std::vector<Index>& items, const Operand& value);

}  // namespace samebits
