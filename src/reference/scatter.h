#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "graph/nodes.h"
#include "host/tensor.h"

/// graph::Scatter. The inputs are those of the node.
namespace samebits::reference {

host::Tensor scatter(const graph::Scatter& scatter, std::span<const host::Tensor* const> inputs,
                     symbolic::Bindings bindings);

/// Calls `visit` for each element that has updates, with its row-major position and the work that gives its
/// new bits.
using ScatterVisit = std::function<void(std::int64_t position, const std::function<std::uint64_t()>& work)>;
void for_each_scattered(const graph::Scatter& scatter, std::span<const host::Tensor* const> inputs,
                        symbolic::Bindings bindings, const ScatterVisit& visit);

}  // namespace samebits::reference
