#pragma once

#include "samebits/array.h"

namespace samebits::sampling {

/// For each row of a matrix of int32 or int64 keys, the int32 positions of its `k` greatest: greatest first,
/// and equal keys by position. The matrix is not empty, and `k` is from 1 to the length of a row.
Array leading_positions(const Array& keys, const Dim& k);

}  // namespace samebits::sampling
