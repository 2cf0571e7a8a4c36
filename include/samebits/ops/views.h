#pragma once

#include <optional>
#include <vector>

#include "samebits/array.h"
#include "samebits/export.h"
#include "samebits/ops/axes.h"

/// # Views
///
/// Operations that only move elements. Inside `compile` they are index arithmetic, and fuse like any other.
namespace samebits {

/// ## Shapes

/// The elements of `x`, in row-major order, in another shape.
/// @param shape One size may be -1, and then follows from the others.
/// @python reshape(x, /, shape, *, copy=None) adapted
/// @python Array.reshape(*shape)
/// @pyparam copy If true, the result has memory of its own. If false, it is a ValueError when it must have.
/// >>> sb.reshape(sb.arange(6), (2, -1)).tolist(), sb.arange(6).reshape(3, 2).shape
/// ([[0, 1, 2], [3, 4, 5]], (3, 2))
SAMEBITS_API Array reshape(const Array& x, const Shape& shape);

/// Inserts axes of size 1.
/// @param axes Their positions in the result.
/// @python expand_dims(x, /, axis=0)
/// >>> sb.expand_dims(sb.ones(3), (0, -1)).shape
/// (1, 3, 1)
SAMEBITS_API Array expand_dims(const Array& x, const Axes& axes = 0);

/// Removes axes of size 1.
/// @param axes The axis or axes to remove; by default all that have size 1.
/// @python squeeze(x, /, axis=None)
/// @python Array.squeeze(axis=None)
SAMEBITS_API Array squeeze(const Array& x, const Axes& axes = {});

/// ## Order

/// Reorders the axes: axis i of the result is axis `axes[i]` of `x`.
/// @python permute_dims(x, /, axes)
/// >>> sb.permute_dims(sb.ones((2, 3, 4)), (2, 0, 1)).shape
/// (4, 2, 3)
SAMEBITS_API Array permute_dims(const Array& x, const std::vector<int>& axes);

/// Swaps the last two axes.
SAMEBITS_API Array matrix_transpose(const Array& x);

/// Moves the axis or axes at `source` to `destination`. The others keep their order.
/// >>> sb.moveaxis(sb.ones((2, 3, 4)), 0, -1).shape
/// (3, 4, 2)
SAMEBITS_API Array moveaxis(const Array& x, const Axes& source, const Axes& destination);

/// Reverses the order of the elements along an axis or several; by default along all.
SAMEBITS_API Array flip(const Array& x, const Axes& axes = {});

/// Shifts cyclically toward higher indices; without an axis, in row-major order.
/// @python none
/// @c none
SAMEBITS_API Array roll(const Array& x, const Dim& shift, std::optional<int> axis = {});
/// Shifts cyclically toward higher indices along each of `axes`.
/// @param shifts One for each axis.
/// @python roll(x, /, shift, *, axis=None) adapted
/// @pyparam shift One for each axis, or one for all.
/// @pyparam axis Without one, the elements shift in row-major order.
/// >>> sb.roll(sb.arange(4), 1).tolist()
/// [3, 0, 1, 2]
SAMEBITS_API Array roll(const Array& x, const std::vector<Dim>& shifts, const std::vector<int>& axes);

/// ## Repetition

/// Repeats `x` along its axes of size 1, and along new leading axes, to fill `shape`.
/// @python broadcast_to(x, /, shape)
SAMEBITS_API Array broadcast_to(const Array& x, const Shape& shape);

/// The shape to which all of these broadcast.
/// @python broadcast_shapes(*shapes)
/// >>> sb.broadcast_shapes((2, 1), (3,))
/// (2, 3)
SAMEBITS_API Shape broadcast_shapes(const std::vector<Shape>& shapes);

/// Each array, broadcast to the shape that they have in common.
/// @python broadcast_arrays(*arrays)
SAMEBITS_API std::vector<Array> broadcast_arrays(const std::vector<Array>& arrays);

/// Repeats the whole array along each axis.
/// @param repetitions The counts for the last axes. If there are more than `x` has axes, it gains leading
///   ones.
/// >>> sb.tile(sb.asarray([1, 2]), (2, 2)).tolist()
/// [[1, 2, 1, 2], [1, 2, 1, 2]]
SAMEBITS_API Array tile(const Array& x, const std::vector<Dim>& repetitions);

/// Repeats each element `count` times.
/// @param axis Without one, the array is flattened first.
/// @python repeat(x, repeats, /, *, axis=None) adapted
/// @pyparam repeats One count, or a vector with a count for each element, which must not be traced.
/// >>> sb.repeat(sb.asarray([1, 2]), 2).tolist()
/// [1, 1, 2, 2]
SAMEBITS_API Array repeat(const Array& x, const Dim& count, std::optional<int> axis = {});

/// Repeats each element as often as the vector `counts` says. One count may stand for all.
///
/// Its shape depends on the counts, so it waits for the device, and traced counts are a TraceError.
/// @param axis Without one, the array is flattened first.
/// @python none
SAMEBITS_API Array repeat_each(const Array& x, const Array& counts, std::optional<int> axis = {});

/// ## Joining and cutting

/// Joins arrays along an axis, in their common type.
/// @param axis With none for it, each array is flattened first.
/// >>> sb.concat([sb.arange(2), sb.arange(3)]).tolist()
/// [0, 1, 0, 1, 2]
SAMEBITS_API Array concat(const std::vector<Array>& arrays, std::optional<int> axis = 0);

/// Joins arrays of one shape along a new axis, in their common type.
/// @param axis Its position in the result.
SAMEBITS_API Array stack(const std::vector<Array>& arrays, int axis = 0);

/// The slices of `x` along `axis`, each without that axis.
SAMEBITS_API std::vector<Array> unstack(const Array& x, int axis = 0);

/// Cuts `x` into parts along `axis`.
/// @param count The number of equal parts.
/// @python split(x, indices_or_sections, /, *, axis=0) adapted
/// @pyparam indices_or_sections The number of equal parts, or a list of the positions before which to cut.
/// >>> [part.tolist() for part in sb.split(sb.arange(4), [1, 3])]
/// [[0], [1, 2], [3]]
SAMEBITS_API std::vector<Array> split(const Array& x, int count, int axis = 0);

/// Cuts `x` along `axis` before each of `positions`.
/// @python none
SAMEBITS_API std::vector<Array> split_at(const Array& x, const std::vector<Dim>& positions, int axis = 0);

struct Padding {
  Dim before = 0;
  Dim after = 0;
};

/// Surrounds `x` with `value`.
/// @param widths The widths before and after: one pair for each axis, or one for all. In Python, one number
///   may stand for a pair.
/// @python pad(x, /, pad_width, *, constant_values=0)
/// >>> sb.pad(sb.asarray([1, 2]), (1, 2), constant_values=9).tolist()
/// [9, 1, 2, 9, 9]
SAMEBITS_API Array pad(const Array& x, const std::vector<Padding>& widths, const Scalar& value = 0);

}  // namespace samebits
