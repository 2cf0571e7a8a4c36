#pragma once

#include <optional>
#include <string>
#include <vector>

#include "samebits/array.h"
#include "samebits/export.h"
#include "samebits/ops/axes.h"

/// # Reductions
///
/// The order of a sum or product depends on the number of reduced elements alone, so a row gives the same
/// bits in any batch and layout. Narrow floats are computed in float32 and rounded once. docs/numerics.md has
/// each formula.
///
/// The methods also take what `numpy.sum(x)` and its kin pass on: `out`, which must be None, a `dtype` to
/// cast to first, and `ddof`, which is `correction`.
/// @param axes The axis or axes to reduce; by default all.
/// @param keepdims Whether the reduced axes stay in place, with size 1.
namespace samebits {

/// ## Sums and products
/// @param dtype If given, `x` is cast to it first and the result has it. Otherwise integers and bools give
///   64-bit integers.

/// The sum of the elements, in an order that depends only on their number.
/// @python Array.sum(axis=None, *, keepdims=False, dtype=None, out=None) adapted
/// >>> x = sb.asarray([[1, 2], [3, 4]])
/// >>> x.sum().item(), sb.sum(x, axis=1, keepdims=True).tolist()
/// (10, [[3], [7]])
SAMEBITS_API Array sum(const Array& x, const Axes& axes = {}, bool keepdims = false,
                       std::optional<DType> dtype = {});

/// The product of the elements, in an order that depends only on their number.
/// @python Array.prod(axis=None, *, keepdims=False, dtype=None, out=None) adapted
SAMEBITS_API Array prod(const Array& x, const Axes& axes = {}, bool keepdims = false,
                        std::optional<DType> dtype = {});

/// The running sums along an axis. The last may differ from `sum` in its low bits.
/// @param axis May be left out for a vector.
/// @param include_initial Whether a zero comes first.
/// >>> sb.cumulative_sum(sb.asarray([1, 2, 3]), include_initial=True).tolist()
/// [0, 1, 3, 6]
SAMEBITS_API Array cumulative_sum(const Array& x, std::optional<int> axis = {},
                                  std::optional<DType> dtype = {}, bool include_initial = false);

/// The running products along an axis. Each depends only on the elements up to it.
/// @param axis May be left out for a vector.
/// @param include_initial Whether a one comes first.
/// >>> sb.cumulative_prod(sb.asarray([2, 3, 4]), include_initial=True).tolist()
/// [1, 2, 6, 24]
SAMEBITS_API Array cumulative_prod(const Array& x, std::optional<int> axis = {},
                                   std::optional<DType> dtype = {}, bool include_initial = false);

/// Each element less the one before it along `axis`, in the same dtype.
/// @param order How many times over.
/// @param prepend Joined to the start of `x` first.
/// @param append Joined to the end of `x` first.
/// @python diff(x, /, *, axis=-1, n=1, prepend=None, append=None)
/// >>> sb.diff(sb.asarray([1, 4, 9])).tolist()
/// [3, 5]
SAMEBITS_API Array diff(const Array& x, int axis = -1, int order = 1,
                        const std::optional<Array>& prepend = {}, const std::optional<Array>& append = {});

/// ## Least and greatest
///
/// It is a ValueError if there is nothing to reduce.
/// @param axis Without one, the position is in the flattened array.

/// The least element. NaN propagates, and -0 is below +0.
/// @python Array.min(axis=None, *, keepdims=False, out=None) adapted
SAMEBITS_API Array min(const Array& x, const Axes& axes = {}, bool keepdims = false);

/// The greatest element. NaN propagates, and -0 is below +0.
/// @python Array.max(axis=None, *, keepdims=False, out=None) adapted
SAMEBITS_API Array max(const Array& x, const Axes& axes = {}, bool keepdims = false);

/// The int64 position of the first NaN, or else of the first of the least elements.
/// @python Array.argmin(axis=None, *, keepdims=False)
SAMEBITS_API Array argmin(const Array& x, std::optional<int> axis = {}, bool keepdims = false);

/// The int64 position of the first NaN, or else of the first of the greatest elements.
/// @python Array.argmax(axis=None, *, keepdims=False)
/// >>> sb.argmax(sb.asarray([[1, 5, 5], [7, 0, 2]]), axis=1).tolist()
/// [1, 0]
SAMEBITS_API Array argmax(const Array& x, std::optional<int> axis = {}, bool keepdims = false);

/// ## Truth
///
/// Any value but zero counts as true.

/// Whether any element is true. With no elements, the result is false.
/// @python Array.any(axis=None, *, keepdims=False, out=None) adapted
SAMEBITS_API Array any(const Array& x, const Axes& axes = {}, bool keepdims = false);

/// Whether every element is true. With no elements, the result is true.
/// @python Array.all(axis=None, *, keepdims=False, out=None) adapted
SAMEBITS_API Array all(const Array& x, const Axes& axes = {}, bool keepdims = false);

/// The number of true elements, as int64.
SAMEBITS_API Array count_nonzero(const Array& x, const Axes& axes = {}, bool keepdims = false);

/// ## Statistics
///
/// Integers and bools give float32.
/// @param correction The divisor is the number of elements less this, so 1 gives the unbiased variance. The
///   result is NaN unless the divisor is positive.

/// The sum of the elements divided by their number.
/// @python Array.mean(axis=None, *, keepdims=False, dtype=None, out=None) adapted
SAMEBITS_API Array mean(const Array& x, const Axes& axes = {}, bool keepdims = false);

/// The variance: the mean of the squared distances from the mean.
/// @python var(x, /, *, axis=None, keepdims=False, correction=0.0)
/// @python Array.var(axis=None, *, keepdims=False, correction=0.0, dtype=None, out=None, ddof=0) adapted
/// >>> x = sb.asarray([1, 3])
/// >>> x.var().item(), sb.var(x, correction=1).item()
/// (1.0, 2.0)
SAMEBITS_API Array var(const Array& x, const Axes& axes = {}, bool keepdims = false,
                       const Scalar& correction = 0);

/// The standard deviation, which is the square root of `var`. In C++ the name `std` is taken.
/// @python std(x, /, *, axis=None, keepdims=False, correction=0.0)
/// @python Array.std(axis=None, *, keepdims=False, correction=0.0, dtype=None, out=None, ddof=0) adapted
SAMEBITS_API Array stddev(const Array& x, const Axes& axes = {}, bool keepdims = false,
                          const Scalar& correction = 0);

/// `log(sum(exp(x)))`, with the greatest element taken out first so that nothing overflows.
SAMEBITS_API Array logsumexp(const Array& x, const Axes& axes = {}, bool keepdims = false);

/// `exp(x) / sum(exp(x))`, with the greatest element subtracted first so that nothing overflows.
/// @param axes The axis or axes over which the results add up to 1; by default the last.
/// @python softmax(x, /, *, axis: ... | None = -1)
/// >>> sb.softmax(sb.asarray([1000, 1000, -sb.inf])).tolist()
/// [0.5, 0.5, 0.0]
SAMEBITS_API Array softmax(const Array& x, const Axes& axes = -1);

/// The logarithm of `softmax`, which stays finite where that underflows to 0.
/// @param axes As in `softmax`.
/// @python log_softmax(x, /, *, axis: ... | None = -1)
SAMEBITS_API Array log_softmax(const Array& x, const Axes& axes = -1);

/// ## Contractions
///
/// It works in the common type. Narrow floats are multiplied and added in float32, and rounded once.
/// @param dtype If given, both operands are cast to it first, and the result has it. Integers wrap, so int8
///   operands usually want int32.

/// NumPy's matrix product. A row of the result has the same bits in any batch.
/// @param experts For a mixture of experts: `b` is then a stack of matrices, and this holds the index of the
///   one for each row of `a`. It broadcasts with all but the last axis of `a`.
/// >>> sb.matmul(sb.asarray([[1, 2], [3, 4]]), sb.asarray([1, 10])).tolist()
/// [21, 43]
SAMEBITS_API Array matmul(const Array& a, const Array& b, std::optional<DType> dtype = {},
                          const std::optional<Array>& experts = {});

/// The dot product along one axis. The others broadcast.
/// @param axis Must be negative if the ranks differ.
SAMEBITS_API Array vecdot(const Array& a, const Array& b, int axis = -1, std::optional<DType> dtype = {});

/// Sums the products over pairs of axes. The other axes of `a` and then of `b` remain.
/// @param b_axes The partner in `b` of each of `a_axes`.
/// @python tensordot(x1, x2, /, *, axes=2, dtype=None) adapted
/// @pyparam axes A list of the axes of `x1` and a list of their partners in `x2`. A count pairs that many
///   last axes of `x1` with the first of `x2`.
/// >>> sb.tensordot(sb.ones((2, 3, 4)), sb.ones((3, 5)), axes=([1], [0])).shape
/// (2, 4, 5)
SAMEBITS_API Array tensordot(const Array& a, const Array& b, const std::vector<int>& a_axes,
                             const std::vector<int>& b_axes, std::optional<DType> dtype = {});
/// The same over the last `count` axes of `a` and the first of `b`.
/// @python none
/// @c none
SAMEBITS_API Array tensordot(const Array& a, const Array& b, int count = 2, std::optional<DType> dtype = {});

/// Sums of products in Einstein's notation, as in NumPy. The order of the contractions follows from the
/// subscripts, and never from the sizes.
/// @param subscripts A letter for each axis of each operand, with commas between the operands, and `...` for
///   axes that broadcast. Those of the result follow `->`; without it they are the letters that occur once,
///   sorted.
/// @python einsum(subscripts, /, *operands, dtype=None)
/// >>> x = sb.asarray([[1, 2], [3, 4]])
/// >>> sb.einsum("ij,kj->ik", x, x).tolist(), sb.einsum("ii", x).item()
/// ([[5, 11], [11, 25]], 5)
SAMEBITS_API Array einsum(const std::string& subscripts, const std::vector<Array>& operands,
                          std::optional<DType> dtype = {});

}  // namespace samebits
