#pragma once

#include <span>

#include "graph/nodes.h"
#include "host/tensor.h"

namespace samebits::reference {

/// The node's value, given those of its inputs.
host::Tensor attention(const graph::Attention& node, const host::Sizes& shape,
                       std::span<const host::Tensor* const> inputs, symbolic::Bindings bindings);

}  // namespace samebits::reference
