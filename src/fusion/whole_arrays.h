#pragma once

#include "fusion/plan_builder.h"

/// Meeting the needs for the nodes that always live in memory, and that fusions can only load.
namespace samebits::fusion {

void place_stored(PlanBuilder& plan, graph::NodeId id, const graph::Input& input);
void place_stored(PlanBuilder& plan, graph::NodeId id, const graph::Update& update);
void place_stored(PlanBuilder& plan, graph::NodeId id, const graph::Scatter& scatter);
void place_stored(PlanBuilder& plan, graph::NodeId id, const graph::Scan& scan);
void place_stored(PlanBuilder& plan, graph::NodeId id, const graph::Sort& sort);
void place_stored(PlanBuilder& plan, graph::NodeId id, const graph::Result& result);
void place_stored(PlanBuilder& plan, graph::NodeId id, const graph::Call& call);
void place_stored(PlanBuilder& plan, graph::NodeId id, const graph::Loop& loop);
void place_stored(PlanBuilder& plan, graph::NodeId id, const graph::Attention& attention);

}  // namespace samebits::fusion
