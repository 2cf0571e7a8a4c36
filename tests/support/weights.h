#pragma once

#include <cstdint>
#include <string_view>

#include "samebits/quantized.h"
#include "support/values.h"

namespace samebits::test {

/// Weights in any format of core/quantization.h, with random codes and with scales from `mix`. They have no
/// device, and so go along to that of x. Affine scales are float16, bfloat16 or float32 by the group's size.
Quantized random_weights(std::string_view format, const Shape& shape, std::uint64_t seed = 0,
                         Mix mix = Mix::Ordinary);

}  // namespace samebits::test
