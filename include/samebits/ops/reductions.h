#pragma once

#include <optional>
#include <vector>

#include "samebits/array.h"
#include "samebits/export.h"
#include "samebits/ops/axes.h"

// The order of a sum or product depends on the number of reduced elements alone, so a row gives the same bits
// in any batch and layout. Narrow floats are computed in float32 and rounded once. docs/numerics.md has each
// formula. `keepdims` leaves the reduced axes in place, with size 1.
namespace samebits {

// Integers and bools give 64-bit integers. With a `dtype`, `x` is cast to it first and the result has it.
SAMEBITS_API Array sum(const Array& x, const Axes& axes = {}, bool keepdims = false,
                       std::optional<DType> dtype = {});
SAMEBITS_API Array prod(const Array& x, const Axes& axes = {}, bool keepdims = false,
                        std::optional<DType> dtype = {});
/// Running sums. The axis may be left out for a vector. `include_initial` puts a zero first.
SAMEBITS_API Array cumulative_sum(const Array& x, std::optional<int> axis = {},
                                  std::optional<DType> dtype = {}, bool include_initial = false);
/// Each element less the one before it, `order` times over, after joining `prepend` and `append` to `x`.
SAMEBITS_API Array diff(const Array& x, int axis = -1, int order = 1,
                        const std::optional<Array>& prepend = {}, const std::optional<Array>& append = {});

// These four throw ValueError if there is nothing to reduce.
SAMEBITS_API Array min(const Array& x, const Axes& axes = {}, bool keepdims = false);
SAMEBITS_API Array max(const Array& x, const Axes& axes = {}, bool keepdims = false);
/// The int64 position of the first NaN, or else of the first extreme; without an axis, in row-major order.
SAMEBITS_API Array argmin(const Array& x, std::optional<int> axis = {}, bool keepdims = false);
SAMEBITS_API Array argmax(const Array& x, std::optional<int> axis = {}, bool keepdims = false);

// Any value but zero counts as true.
SAMEBITS_API Array any(const Array& x, const Axes& axes = {}, bool keepdims = false);
SAMEBITS_API Array all(const Array& x, const Axes& axes = {}, bool keepdims = false);
SAMEBITS_API Array count_nonzero(const Array& x, const Axes& axes = {}, bool keepdims = false);

// Integers and bools give float32.
SAMEBITS_API Array mean(const Array& x, const Axes& axes = {}, bool keepdims = false);
/// Divides by the count less `correction`.
SAMEBITS_API Array var(const Array& x, const Axes& axes = {}, bool keepdims = false,
                       const Scalar& correction = 0);
/// The standard's `std`, a name that C++ has taken.
SAMEBITS_API Array stddev(const Array& x, const Axes& axes = {}, bool keepdims = false,
                          const Scalar& correction = 0);
SAMEBITS_API Array logsumexp(const Array& x, const Axes& axes = {}, bool keepdims = false);
SAMEBITS_API Array softmax(const Array& x, const Axes& axes = -1);
SAMEBITS_API Array log_softmax(const Array& x, const Axes& axes = -1);

// Sums of products in the common type. Narrow floats are multiplied and added in float32, and rounded once.

/// NumPy's matrix product. It fuses like any reduction, which suits a matrix times a vector; it is not tiled
/// for large matrices.
SAMEBITS_API Array matmul(const Array& a, const Array& b);
/// Along one axis, which must be negative if the ranks differ. The others broadcast.
SAMEBITS_API Array vecdot(const Array& a, const Array& b, int axis = -1);
/// Contracts each of `a_axes` with its partner in `b_axes`. The other axes of `a` and then of `b` remain.
SAMEBITS_API Array tensordot(const Array& a, const Array& b, const std::vector<int>& a_axes,
                             const std::vector<int>& b_axes);
/// Contracts the last `count` axes of `a` with the first of `b`.
SAMEBITS_API Array tensordot(const Array& a, const Array& b, int count = 2);

}  // namespace samebits
