#pragma once

#include "math/narrow.h"
#include "samebits/dtype.h"

namespace samebits::math {

// For the dtype of a narrow float.
constexpr NarrowFormat format_of(DType dtype) {
  switch (dtype) {
    case DType::Float16: return kFloat16;
    case DType::BFloat16: return kBFloat16;
    case DType::Float8E4M3FN: return kFloat8E4M3FN;
    default: return kFloat8E5M2;
  }
}

}  // namespace samebits::math
