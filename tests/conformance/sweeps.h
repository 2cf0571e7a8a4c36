#pragma once

#include <vector>

#include "conformance/suite.h"

namespace samebits::test {

/// Some operations on fixed inputs. Each output is named after its operation.
struct Sweep {
  Operands operands;
  Body body;
};

// Each covers the operations that take `dtype` and whose result `device` can hold.
Sweep unary_sweep(DType dtype, Device device);
Sweep binary_sweep(DType dtype, Device device);
/// The elementary functions of floats.
Sweep function_sweep(DType dtype, Device device);
Sweep reduction_sweep(DType dtype, Device device);
/// `cumulative_prod` and `einsum`; and for integers, `randint` and `permutation`.
Sweep composite_sweep(DType dtype, Device device);
/// The normalisations, activations and rotary embeddings.
Sweep neural_sweep(DType dtype, Device device);
/// Sampling with settings by row, and its log-probabilities and penalties.
Sweep sampling_sweep(DType dtype, Device device);
/// Each scatter, with few enough updates to go unsorted.
Sweep scatter_sweep(DType dtype, Device device);
/// Sums of several runs to an index, in float32 and bfloat16.
Sweep long_scatter_sweep(DType dtype, Device device);
/// With each of its options.
Sweep attention_sweep(DType dtype, Device device);
/// Products with quantised weights: every format for float32, and one for the narrow floats.
Sweep quantized_sweep(DType dtype, Device device);
/// The same weights unpacked, which counts as an operation on float32.
Sweep dequantize_sweep(DType dtype, Device device);

}  // namespace samebits::test
