#pragma once

#include "fusion/plan_builder.h"

/// Meeting the needs for the nodes that always live in memory, and that fusions can only load.
namespace samebits::fusion {

void place_input(PlanBuilder& plan, graph::NodeId id);
void place_update(PlanBuilder& plan, graph::NodeId id);
void place_scan(PlanBuilder& plan, graph::NodeId id);
void place_result(PlanBuilder& plan, graph::NodeId id);
void place_call(PlanBuilder& plan, graph::NodeId id);

}  // namespace samebits::fusion
