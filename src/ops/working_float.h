#pragma once

#include "core/dtypes.h"
#include "samebits/ops/elementwise.h"

/// A formula over floats works in one wide type, and rounds once at the end.
namespace samebits::ops {

inline DType working_float(DType dtype) { return dtype == DType::Float64 ? dtype : DType::Float32; }

inline Array to_working_float(const Array& x) { return astype(x, working_float(x.dtype())); }

/// The one rounding of a narrow float's result.
inline Array round_like(const Array& x, const Array& result) {
  return is_float(x.dtype()) ? astype(result, x.dtype()) : result;
}

}  // namespace samebits::ops
