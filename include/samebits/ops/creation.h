#pragma once

#include <optional>
#include <vector>

#include "samebits/array.h"
#include "samebits/export.h"

// An array made without a device goes along to the device of whichever array it meets. Without a dtype, plain
// numbers give bool, int64 or float32.
namespace samebits {

SAMEBITS_API Array full(const Shape& shape, const Scalar& value, std::optional<DType> dtype = {},
                        std::optional<Device> device = {});
SAMEBITS_API Array zeros(const Shape& shape, DType dtype = DType::Float32, std::optional<Device> device = {});
SAMEBITS_API Array ones(const Shape& shape, DType dtype = DType::Float32, std::optional<Device> device = {});
/// Zeros, since no result may depend on what memory held before.
SAMEBITS_API Array empty(const Shape& shape, DType dtype = DType::Float32, std::optional<Device> device = {});

// With the shape of `x`, and by default its dtype and device.
SAMEBITS_API Array full_like(const Array& x, const Scalar& value, std::optional<DType> dtype = {},
                             std::optional<Device> device = {});
SAMEBITS_API Array zeros_like(const Array& x, std::optional<DType> dtype = {},
                              std::optional<Device> device = {});
SAMEBITS_API Array ones_like(const Array& x, std::optional<DType> dtype = {},
                             std::optional<Device> device = {});
SAMEBITS_API Array empty_like(const Array& x, std::optional<DType> dtype = {},
                              std::optional<Device> device = {});

/// `start + i * step` for i = 0, 1, ... while that is short of `stop`. Integer bounds may be symbolic.
SAMEBITS_API Array arange(const Scalar& start, const Scalar& stop, const Scalar& step = 1,
                          std::optional<DType> dtype = {}, std::optional<Device> device = {});
SAMEBITS_API Array arange(const Scalar& stop, std::optional<DType> dtype = {},
                          std::optional<Device> device = {});

/// `count` evenly spaced floats from `start`, with `stop` as the last or, without `endpoint`, as the next.
SAMEBITS_API Array linspace(const Scalar& start, const Scalar& stop, const Dim& count,
                            DType dtype = DType::Float32, std::optional<Device> device = {},
                            bool endpoint = true);

/// One grid for each vector, which runs along its own axis. With `cartesian`, the standard's "xy", the first
/// two axes are swapped.
SAMEBITS_API std::vector<Array> meshgrid(const std::vector<Array>& vectors, bool cartesian = true);

// Diagonal 0 is the main one, and a positive `k` is above it.

/// Ones on diagonal `k` and zeros elsewhere; square unless `columns` is given.
SAMEBITS_API Array eye(const Dim& rows, const std::optional<Dim>& columns = {}, const Dim& k = 0,
                       DType dtype = DType::Float32, std::optional<Device> device = {});
/// Zeroes what is above diagonal `k` of the last two axes.
SAMEBITS_API Array tril(const Array& x, const Dim& k = 0);
/// Zeroes what is below it.
SAMEBITS_API Array triu(const Array& x, const Dim& k = 0);

}  // namespace samebits
