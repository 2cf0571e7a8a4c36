#pragma once

#include <cstdint>
#include <initializer_list>
#include <string_view>
#include <vector>

#include "samebits/array.h"
#include "samebits/ops/axes.h"

/// What the public operations share. `caller` is the operation's name, for errors.
///
/// Comparing a symbolic Dim records a guard, so operations compare only where their result depends on it.
namespace samebits::ops {

/// The axis in [0, rank).
int checked_axis(std::string_view caller, int axis, int rank);
/// Distinct axes in [0, rank), in the order given.
std::vector<int> checked_axes(std::string_view caller, const Axes& axes, int rank);
/// Whether `axes` names each axis in [0, rank).
std::vector<bool> axis_mask(std::string_view caller, const Axes& axes, int rank);

void check_rank(std::string_view caller, std::size_t rank);
/// Checks the rank, and that no size is negative.
void check_shape(std::string_view caller, const Shape& shape);

/// Whether `dim` is `value` in every call. Records no guard.
inline bool is_always(const Dim& dim, std::int64_t value) { return !dim.is_symbolic() && dim == value; }

Dim product(const Shape& shape);
Shape with_size(Shape shape, int axis, const Dim& size);
/// All ones, except for `size` at `axis`.
Shape along(int axis, const Dim& size, int rank);

/// int32 if it holds all of these, since some GPUs lack int64 or emulate it.
DType index_dtype(std::initializer_list<Dim> values);

/// As int32 or int64. An unsigned index that saturates stays out of range.
Array checked_indices(std::string_view caller, const Array& indices, const Dim& extent);

/// Broadcasting aligns at the end, so with fewer axes than the rows, experts could meet the wrong ones
/// unnoticed.
void check_experts(std::string_view caller, const Array& x, const Array& experts);

/// The elements in row-major order, as a vector.
Array flatten(const Array& x);
/// `length` elements along `axis` from `start` on, all in range.
Array narrow_axis(const Array& x, int axis, const Dim& start, const Dim& length);

}  // namespace samebits::ops
