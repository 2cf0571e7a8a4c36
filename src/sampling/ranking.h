#pragma once

#include "samebits/array.h"

namespace samebits::sampling {

/// int32 or int64 in the order of the elements. Floats are never compared, so no device can flush them.
Array order_keys(const Array& x);

/// For each row of a matrix, the int32 positions of its `k` greatest elements: greatest first, and equal ones
/// by position. The matrix is not empty, and `k` is from 1 to the length of a row.
Array leading_positions(const Array& x, const Dim& k);

}  // namespace samebits::sampling
