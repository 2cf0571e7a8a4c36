#pragma once

#include "core/target.h"
#include "kernel/ir.h"

namespace samebits::kernel {

/// Rewrites a kernel into the subset that the target's emitter prints one instruction at a time, and verifies
/// it before and after. Throws TypeError for a dtype that the target lacks, KernelError for another feature.
///
/// On every target, what is left has:
///  - no FUNCTION of the table; no FloorDivide, Remainder, Pow, ShiftLeft, ShiftRight, SaturatingCast, IsInf,
///    IsFinite or SignBit; no Abs, Minimum, Maximum or ordering on bool
///  - Cast only between integers, from a 32- or 64-bit integer to float32 or float64, between those two
///    floats, from bool to an integer, and between float32 and a narrow float whose `conversion` is native;
///    RawCast only from float32 or float64 to a 32- or 64-bit integer
///  - Minimum and Maximum on floats only if `has_float_minimum`, and warp operations only if
///    `has_warp_operations` or if they stay within `subgroup_size` threads
///  - comparisons, IsNan, Negative, Abs and rounding of floats only if `has_exact_comparisons`
///  - float arithmetic that means the hardware's: it may flush, and Divide and Sqrt may be only close
///  - Dot only with bytes that the target's `dot_instruction` takes, and on a CPU in 4 to `vector_bytes / 4`
///    lanes, a power of two
///  - no narrow float value unless its `conversion` is native. A native one is
///    only loaded, stored, held in a variable, selected, cast and bitcast, and, if its `arithmetic` is native
///    too, added, subtracted and multiplied. Memories and parameters of the others have become unsigned
///    integers.
///  - no bool memory or parameter: they have become uint8
///  - no 8- or 16-bit integer value where that type's `arithmetic` is emulated. Its memories keep their
///    dtype, but a Load gives the bits zero-extended in a uint32, a Store takes the low bits of one, and its
///    parameters have become uint32.
///
/// On a CPU, a group is one thread: a larger one has become loops over its threads.
///
/// On a GPU, also:
///  - a vector is only loaded or stored (consecutive lanes, at most `vector_bytes`), made by a Concat of
///    scalars, or read by a one-lane Permute. The exception is CUDA's pairs: where `arithmetic` is native,
///    Add, Subtract, Multiply, Cast from float32 and Bitcast to or from a scalar uint32 may work on two
///    lanes, and narrow memory may be accessed as uint32 words, with an index that still counts elements.
///  - no masks: they have become If regions
///  - warp shuffles move one uint32
Kernel legalize(Kernel kernel, const Target& target);

}  // namespace samebits::kernel
