#pragma once

#include "fusion/plan_builder.h"

/// The steps of a graph::Scatter. Each is a fusion, in which the keys and values can be worked out.
namespace samebits::fusion {

/// Returns the number of the step that writes to `window`, which is where the node's window lies.
int add_scatter_steps(PlanBuilder& plan, graph::NodeId id, const Write& window);

}  // namespace samebits::fusion
