#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <iosfwd>
#include <vector>

#include "samebits/array.h"
#include "samebits/function.h"
#include "support/devices.h"
#include "support/values.h"

namespace samebits {

// For GoogleTest's messages.
void PrintTo(const Array& array, std::ostream* stream);
void PrintTo(const Device& device, std::ostream* stream);
void PrintTo(const Dim& dim, std::ostream* stream);
void PrintTo(DType dtype, std::ostream* stream);

}  // namespace samebits

namespace samebits::test {

Array from_bits(const Bits& bits, DType dtype, const Shape& shape, Device device = reference_device());
Array from_bits(const Bits& bits, DType dtype);
/// A vector on the reference device, with each value cast to `dtype`.
Array vector_of(const std::vector<double>& values, DType dtype = DType::Float32);
Array random_array(DType dtype, const Shape& shape, Mix mix, std::uint64_t seed,
                   Device device = reference_device());

Bits bits_of(const Array& array);

/// Whether the dtypes, the shapes and all bits agree, with every NaN alike.
testing::AssertionResult same_bits(const Array& actual, const Array& expected);

}  // namespace samebits::test
