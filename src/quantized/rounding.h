#pragma once

#include "samebits/array.h"

/// The one rule by which a product rounds the blocks of x to int8, and `quantize` makes the native formats.
namespace samebits::quantization {

/// The float32 scale of each block along the last axis, which is kept with size 1.
Array int8_scales(const Array& blocks);
/// The int8 codes of elements that have these scales.
Array int8_codes(const Array& elements, const Array& scales);

}  // namespace samebits::quantization
