#pragma once

#include <span>

#include "graph/nodes.h"
#include "host/tensor.h"

namespace samebits::reference {

/// The node's value, given those of its inputs and the number of rows that its weights have.
host::Tensor quantized_product(const graph::QuantizedProduct& product, std::int64_t rows,
                               std::span<const host::Tensor* const> inputs);

}  // namespace samebits::reference
