#pragma once

#include <optional>
#include <vector>

#include "samebits/array.h"
#include "samebits/export.h"

/// # Creation
///
/// An array made without a device goes along to the device of whichever array it meets.
/// @param device Where the array lives. Without one, it goes along to the device of whichever array it meets.
namespace samebits {

/// ## From a shape

/// An array that holds `value` throughout.
/// @param dtype By default bool, int64 or float32, after the kind of `value`.
/// @python full(shape, fill_value, *, dtype=None, device=None)
SAMEBITS_API Array full(const Shape& shape, const Scalar& value, std::optional<DType> dtype = {},
                        std::optional<Device> device = {});

/// An array of zeros, by default in float32.
/// @python zeros(shape, *, dtype=None, device=None)
SAMEBITS_API Array zeros(const Shape& shape, DType dtype = DType::Float32, std::optional<Device> device = {});

/// An array of ones, by default in float32.
/// @python ones(shape, *, dtype=None, device=None)
SAMEBITS_API Array ones(const Shape& shape, DType dtype = DType::Float32, std::optional<Device> device = {});

/// The same as `zeros`, since no result may depend on what memory held before.
/// @python empty(shape, *, dtype=None, device=None)
SAMEBITS_API Array empty(const Shape& shape, DType dtype = DType::Float32, std::optional<Device> device = {});

/// ## Like another array
/// @param dtype By default that of `x`.
/// @param device By default that of `x`.

/// An array in the shape of `x` that holds `value` throughout.
/// @python full_like(x, /, fill_value, *, dtype=None, device=None)
SAMEBITS_API Array full_like(const Array& x, const Scalar& value, std::optional<DType> dtype = {},
                             std::optional<Device> device = {});
/// Zeros in the shape of `x`.
SAMEBITS_API Array zeros_like(const Array& x, std::optional<DType> dtype = {},
                              std::optional<Device> device = {});
/// Ones in the shape of `x`.
SAMEBITS_API Array ones_like(const Array& x, std::optional<DType> dtype = {},
                             std::optional<Device> device = {});
/// The same as `zeros_like`, since no result may depend on what memory held before.
SAMEBITS_API Array empty_like(const Array& x, std::optional<DType> dtype = {},
                              std::optional<Device> device = {});

/// ## Sequences and grids

/// `start + i * step` for i = 0, 1, ... while that is short of `stop`. Integer bounds may be symbolic.
/// @param dtype By default int64, or float32 if any of the three numbers is real.
/// @python arange(start, /, stop=None, step=1, *, dtype=None, device=None) adapted
/// @pyparam stop Without it, the values run from 0 and `start` is their bound.
/// >>> sb.arange(3).tolist(), sb.arange(1, 0, -0.5).tolist()
/// ([0, 1, 2], [1.0, 0.5])
SAMEBITS_API Array arange(const Scalar& start, const Scalar& stop, const Scalar& step = 1,
                          std::optional<DType> dtype = {}, std::optional<Device> device = {});
/// The same from 0, in steps of 1.
/// @python none
SAMEBITS_API Array arange(const Scalar& stop, std::optional<DType> dtype = {},
                          std::optional<Device> device = {});

/// `count` evenly spaced floats from `start`, by default in float32.
/// @param endpoint Whether `stop` is the last of them, or the one that would come next.
/// @python linspace(start, stop, /, num, *, dtype=None, device=None, endpoint=True)
/// >>> sb.linspace(0, 1, 3).tolist(), sb.linspace(0, 1, 2, endpoint=False).tolist()
/// ([0.0, 0.5, 1.0], [0.0, 0.5])
SAMEBITS_API Array linspace(const Scalar& start, const Scalar& stop, const Dim& count,
                            DType dtype = DType::Float32, std::optional<Device> device = {},
                            bool endpoint = true);

/// One grid for each vector, which runs along its own axis.
/// @param cartesian Whether the first two axes are swapped, as by the standard's "xy".
/// @python meshgrid(*arrays, indexing="xy") adapted
/// @pyparam indexing With "ij" the axes have the vectors' order. With "xy" the first two are swapped.
/// >>> [grid.tolist() for grid in sb.meshgrid(sb.arange(3), sb.arange(2))]
/// [[[0, 1, 2], [0, 1, 2]], [[0, 0, 0], [1, 1, 1]]]
SAMEBITS_API std::vector<Array> meshgrid(const std::vector<Array>& vectors, bool cartesian = true);

/// ## Diagonals
/// @param k Diagonal 0 is the main one, and a positive one is above it.

/// Ones on diagonal `k` and zeros elsewhere, by default in float32. It is square unless `columns` is given.
/// @python eye(n_rows, n_cols=None, /, *, k=0, dtype=None, device=None)
/// >>> sb.eye(2, 3, k=1, dtype=sb.int32).tolist()
/// [[0, 1, 0], [0, 0, 1]]
SAMEBITS_API Array eye(const Dim& rows, const std::optional<Dim>& columns = {}, const Dim& k = 0,
                       DType dtype = DType::Float32, std::optional<Device> device = {});

/// `x` with zeros above diagonal `k` of its last two axes.
/// >>> sb.tril(sb.full((2, 3), 7)).tolist()
/// [[7, 0, 0], [7, 7, 0]]
SAMEBITS_API Array tril(const Array& x, const Dim& k = 0);

/// `x` with zeros below diagonal `k` of its last two axes.
SAMEBITS_API Array triu(const Array& x, const Dim& k = 0);

}  // namespace samebits
