#pragma once

#include "core/target.h"
#include "fusion/plan.h"
#include "graph/graph.h"
#include "module/convention.h"
#include "symbolic/guards.h"

namespace samebits::fusion {

/// Decides which nodes share a kernel, in time linear in the size of the graph, which has no dead nodes.
Plan fuse(const graph::Graph& graph, const LayoutConvention& layouts, symbolic::Assumptions& assumptions,
          const Target& target);

}  // namespace samebits::fusion
