#pragma once

#include <utility>

#include "samebits/array.h"
#include "samebits/export.h"

// The order is NumPy's: -0 equals +0, and every NaN is equal to the others and greater than any number. Equal
// elements keep their order, descending too, so each function has one right answer. `stable` is there for
// the array API standard, and changes nothing.
namespace samebits {

SAMEBITS_API Array sort(const Array& x, int axis = -1, bool descending = false, bool stable = true);
/// The int64 positions from which `sort` takes its elements.
SAMEBITS_API Array argsort(const Array& x, int axis = -1, bool descending = false, bool stable = true);

/// The `k` greatest values, greatest first, and their int64 positions: how a descending sort begins.
SAMEBITS_API std::pair<Array, Array> top_k(const Array& x, const Dim& k, int axis = -1);

/// For each of `values`, the int64 position in the ascending vector `sorted` at which it could be inserted:
/// before its equals, or with `right` after them.
SAMEBITS_API Array searchsorted(const Array& sorted, const Operand& values, bool right = false);

/// Whether each of `elements` equals any of `candidates`, as by `==`; with `invert`, none of them.
SAMEBITS_API Array isin(const Operand& elements, const Operand& candidates, bool invert = false);

}  // namespace samebits
