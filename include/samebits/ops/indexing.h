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

/// What may stand between the brackets of `x[...]` in NumPy. An Array holds integers.
using Index = std::variant<Dim, Slice, NewAxis, Ellipsis, Array>;

/// NumPy's `x[items]`, with at most one Array among them: `x[0, ..., ::-1]` is
/// `slice(x, {0, ellipsis, Slice{.step = -1}})`.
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

}  // namespace samebits
