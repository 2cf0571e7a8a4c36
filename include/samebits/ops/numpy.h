#pragma once

#include <optional>
#include <vector>

#include "samebits/array.h"
#include "samebits/export.h"
#include "samebits/ops/axes.h"

/// # NumPy's habits
///
/// Familiar functions that the array API standard renames or leaves out. They take axes by position too.
namespace samebits {

/// The same as `concat`.
/// @python concatenate(arrays, /, axis=0)
/// >>> sb.concatenate([sb.ones((2, 1)), sb.ones((2, 3))], 1).shape
/// (2, 4)
SAMEBITS_API Array concatenate(const std::vector<Array>& arrays, std::optional<int> axis = 0);

/// The same as `permute_dims`, but by default it reverses the axes.
/// @python transpose(x, /, axes=None)
/// @python Array.transpose(*axes) adapted
/// >>> x = sb.ones((2, 3, 4))
/// >>> sb.transpose(x).shape, x.transpose(0, 2, 1).shape
/// ((4, 3, 2), (2, 4, 3))
SAMEBITS_API Array transpose(const Array& x, const Axes& axes = {});

/// Merges the axes from `start_axis` to `end_axis`, both included, into one. A 0-d array becomes a vector.
/// @python flatten(x, /, start_axis=0, end_axis=-1)
/// @python Array.flatten(start_axis=0, end_axis=-1)
/// >>> x = sb.ones((2, 3, 4))
/// >>> x.flatten().shape, sb.flatten(x, 1).shape
/// ((24,), (2, 12))
SAMEBITS_API Array flatten(const Array& x, int start_axis = 0, int end_axis = -1);

/// The same as `cumulative_sum`, but without an axis it flattens the array first.
/// @python cumsum(x, /, axis=None, *, dtype=None)
/// @python Array.cumsum(axis=None, *, dtype=None)
/// >>> sb.cumsum(sb.asarray([[1, 2], [3, 4]])).tolist()
/// [1, 3, 6, 10]
SAMEBITS_API Array cumsum(const Array& x, std::optional<int> axis = {}, std::optional<DType> dtype = {});

/// Whether `abs(a - b) <= atol + rtol * abs(b)` everywhere, as a 0-d array. An infinity is close only to
/// itself.
/// @param equal_nan Whether one NaN is close to another.
/// @python allclose(x1, x2, /, *, rtol=1e-05, atol=1e-08, equal_nan=False)
/// >>> bool(sb.allclose(sb.asarray([1.0, 1.000001]), 1))
/// True
SAMEBITS_API Array allclose(const Operand& a, const Operand& b, const Scalar& rtol = 1e-5,
                            const Scalar& atol = 1e-8, bool equal_nan = false);

}  // namespace samebits
