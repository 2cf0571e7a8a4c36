#pragma once

#include "fusion/plan_builder.h"

/// A CPU runs a fusion in vectors along one of its loops. Some fusions would load or store those lane by
/// lane, or wait on one long chain of functions, and so be slower than their parts. These rules cut them, if
/// their arrays are large enough to repay a launch.
namespace samebits::fusion {

/// Why the use's fusion would work the node out in bad vectors, or null.
const char* vector_obstacle(PlanBuilder& plan, graph::NodeId id, const Use& use);

/// Whether the use's fusion would write the node across memory.
bool scatters_stores(PlanBuilder& plan, graph::NodeId id, const Use& use);

}  // namespace samebits::fusion
