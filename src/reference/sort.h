#pragma once

#include "graph/nodes.h"
#include "host/tensor.h"

namespace samebits::reference {

/// A graph::Sort of this shape.
host::Tensor sort(const graph::Sort& order, const host::Tensor& x, const host::Sizes& shape);

}  // namespace samebits::reference
