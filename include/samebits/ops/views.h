#pragma once

#include <optional>
#include <vector>

#include "samebits/array.h"
#include "samebits/export.h"
#include "samebits/ops/axes.h"

// Operations that only move elements. Inside `compile` they are index arithmetic, and fuse like any other.
namespace samebits {

/// One size may be -1, and then follows from the others.
SAMEBITS_API Array reshape(const Array& x, const Shape& shape);
/// Inserts axes of size 1 at these positions of the result.
SAMEBITS_API Array expand_dims(const Array& x, const Axes& axes = 0);
/// Removes these axes, which must have size 1; by default all that do.
SAMEBITS_API Array squeeze(const Array& x, const Axes& axes = {});

/// Axis i of the result is axis `axes[i]` of `x`.
SAMEBITS_API Array permute_dims(const Array& x, const std::vector<int>& axes);
/// Swaps the last two axes.
SAMEBITS_API Array matrix_transpose(const Array& x);
SAMEBITS_API Array moveaxis(const Array& x, const Axes& source, const Axes& destination);

SAMEBITS_API Array flip(const Array& x, const Axes& axes = {});
/// Shifts cyclically toward higher indices; without an axis, in row-major order.
SAMEBITS_API Array roll(const Array& x, const Dim& shift, std::optional<int> axis = {});
/// One shift for each axis.
SAMEBITS_API Array roll(const Array& x, const std::vector<Dim>& shifts, const std::vector<int>& axes);

SAMEBITS_API Array broadcast_to(const Array& x, const Shape& shape);
SAMEBITS_API Shape broadcast_shapes(const std::vector<Shape>& shapes);
SAMEBITS_API std::vector<Array> broadcast_arrays(const std::vector<Array>& arrays);
/// Repeats the whole array along each axis.
SAMEBITS_API Array tile(const Array& x, const std::vector<Dim>& repetitions);
/// Repeats each element along `axis`; without one, of the flattened array.
SAMEBITS_API Array repeat(const Array& x, const Dim& count, std::optional<int> axis = {});

/// Joins along an axis, in the common type. With `std::nullopt` for the axis, flattens each array first.
SAMEBITS_API Array concat(const std::vector<Array>& arrays, std::optional<int> axis = 0);
/// Joins along a new axis.
SAMEBITS_API Array stack(const std::vector<Array>& arrays, int axis = 0);
SAMEBITS_API std::vector<Array> unstack(const Array& x, int axis = 0);
/// Cuts into `count` equal parts.
SAMEBITS_API std::vector<Array> split(const Array& x, int count, int axis = 0);
/// Cuts before each of these positions.
SAMEBITS_API std::vector<Array> split_at(const Array& x, const std::vector<Dim>& positions, int axis = 0);

struct Padding {
  Dim before = 0;
  Dim after = 0;
};

/// Surrounds `x` with `value`. Takes one Padding for each axis, or one for all.
SAMEBITS_API Array pad(const Array& x, const std::vector<Padding>& widths, const Scalar& value = 0);

}  // namespace samebits
