#pragma once

#include "transform/transform.h"

/// The derivative of each kind of node. docs/numerics.md states these; changing one changes results.
namespace samebits::transform {

/// Whether its output has no derivative but zero, as `floor`'s does.
bool is_piecewise_constant(const graph::Operation& operation);

/// `change` times the derivative of the result with respect to input `i`.
Array times_partial(Op op, std::size_t i, const Array& change, const Arrays& inputs, const Array& result);

/// For a node with no rule of its own: a composition whose derivative is the node's. Otherwise empty.
ArrayFunction surrogate_of(const Site& site, const Array& result);

Changes node_tangents(const Site& site, const Arrays& outputs, const Changes& tangents);
/// Those of the inputs that are `active`.
Changes node_cotangents(const Site& site, const Arrays& outputs, const Flags& active,
                        const Changes& cotangents);

/// The cotangent of the input of a Reshape or a Broadcast.
Array through_view(const graph::Graph& graph, const graph::Node& view, const Array& cotangent);

}  // namespace samebits::transform
