#pragma once

#include "fusion/plan_builder.h"

namespace samebits::fusion {

/// Adds the one or two steps that carry out the write of a graph::Attention.
void add_attention_steps(PlanBuilder& plan, graph::NodeId id, const Write& write);

}  // namespace samebits::fusion
