#pragma once

#include <utility>

#include "samebits/array.h"
#include "samebits/export.h"

/// # Sorting and searching
///
/// Each function has one right answer, since equal elements keep their order.
/// @param stable Is there for the array API standard, and changes nothing: equal elements always keep their
///   order, descending too.
namespace samebits {

/// ## By order
///
/// The order is NumPy's: -0 equals +0, and every NaN is equal to the others and greater than any number.

/// The elements in ascending or descending order along `axis`.
SAMEBITS_API Array sort(const Array& x, int axis = -1, bool descending = false, bool stable = true);

/// The int64 positions from which `sort` takes its elements.
/// >>> sb.argsort(sb.asarray([3, 1, 3]), descending=True).tolist()
/// [0, 2, 1]
SAMEBITS_API Array argsort(const Array& x, int axis = -1, bool descending = false, bool stable = true);

/// The `k` greatest values, greatest first, and their int64 positions: how a descending sort begins. A tie
/// goes to the lower position.
/// @python top_k(x, /, k, *, axis=-1)
/// >>> values, positions = sb.top_k(sb.asarray([1, 7, 5]), 2)
/// >>> values.tolist(), positions.tolist()
/// ([7, 5], [1, 2])
SAMEBITS_API std::pair<Array, Array> top_k(const Array& x, const Dim& k, int axis = -1);

/// For each of `values`, the int64 position in the ascending vector `sorted` at which it could be inserted.
/// @param right Whether that is after its equals, and not before them.
/// @python searchsorted(x1, x2, /, *, side="left", sorter=None) adapted
/// @pyparam side "left" for the position before its equals, or "right" for the one after them.
/// @pyparam sorter The positions that put `x1` in ascending order, if it is not.
/// >>> sb.searchsorted(sb.asarray([1, 2, 2, 5]), 2, side="right").item()
/// 3
SAMEBITS_API Array searchsorted(const Array& sorted, const Operand& values, bool right = false);

/// ## By equality

/// Whether each of `elements` equals any of `candidates`, as by `==`.
/// @param invert Whether to ask instead that it equals none of them.
/// @python isin(x1, x2, /, *, invert=False)
/// >>> sb.isin(sb.arange(3), sb.asarray([2, 0])).tolist()
/// [True, False, True]
SAMEBITS_API Array isin(const Operand& elements, const Operand& candidates, bool invert = false);

/// ## Distinct elements
///
/// The values come in ascending order. Every NaN is distinct, and of -0 and +0 the first stands for both.
/// The shapes depend on the elements, so it waits for the device, and a traced value is a TraceError.

struct UniqueCounts {
  Array values;
  Array counts;
};

struct UniqueInverse {
  Array values;
  Array inverse_indices;
};

struct UniqueAll {
  Array values;
  Array indices;
  Array inverse_indices;
  Array counts;
};

/// The distinct elements, as a vector.
/// >>> sb.unique_values(sb.asarray([[3, 1], [3, 2]])).tolist()
/// [1, 2, 3]
SAMEBITS_API Array unique_values(const Array& x);

/// The distinct `values`, and their int64 `counts`.
/// >>> sb.unique_counts(sb.asarray([3, 1, 3])).counts.tolist()
/// [1, 2]
SAMEBITS_API UniqueCounts unique_counts(const Array& x);

/// The distinct `values`, and the int64 `inverse_indices`, for which `values[inverse_indices]` is `x`.
/// >>> sb.unique_inverse(sb.asarray([3, 1, 3])).inverse_indices.tolist()
/// [1, 0, 1]
SAMEBITS_API UniqueInverse unique_inverse(const Array& x);

/// The distinct `values`, the `indices` at which each first occurs in the flattened array, the
/// `inverse_indices` and the `counts`.
/// >>> sb.unique_all(sb.asarray([3, 1, 3])).indices.tolist()
/// [1, 0]
SAMEBITS_API UniqueAll unique_all(const Array& x);

}  // namespace samebits
