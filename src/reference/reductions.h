#pragma once

#include "core/op.h"
#include "host/tensor.h"

namespace samebits::reference {

// Along the last axis, as graph::Reduce and graph::Scan define them.
host::Tensor reduce(Op op, const host::Tensor& x);
host::Tensor scan(const host::Tensor& x);

}  // namespace samebits::reference
