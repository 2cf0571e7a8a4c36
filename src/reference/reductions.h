#pragma once

#include "graph/nodes.h"
#include "host/tensor.h"

namespace samebits::reference {

// Along the last axis, as graph::Reduce and graph::Scan define them.
host::Tensor reduce(Op op, const host::Tensor& x);
host::Tensor scan(const host::Tensor& x);

/// A graph::Product of this shape. It holds the products of one result at a time.
host::Tensor sum_of_products(const graph::Product& product, const host::Sizes& shape,
                             std::span<const host::Tensor* const> inputs);
/// The same for the one result at this row-major position, as bits.
std::uint64_t sum_of_products_at(const graph::Product& product, const host::Sizes& shape,
                                 std::span<const host::Tensor* const> inputs, std::int64_t position);

}  // namespace samebits::reference
