#pragma once

#include "fusion/plan_builder.h"

/// A graph::QuantizedProduct joins the fusion that needs it, which becomes its epilogue. Its inputs never
/// join: a kernel reads each of them many times.
namespace samebits::fusion {

/// Why the product cannot be worked out where it is used, or null if it can.
const char* product_obstacle(PlanBuilder& plan, graph::NodeId id, const Use& use);
/// Meets a use that has no obstacle.
void fuse_product(PlanBuilder& plan, graph::NodeId id, const Use& use);

}  // namespace samebits::fusion
