#pragma once

#include <optional>
#include <vector>

#include "core/target.h"
#include "fusion/plan.h"
#include "graph/graph.h"
#include "symbolic/guards.h"

namespace samebits::fusion {

/// An array that the caller supplies.
struct External {
  Expr offset{};
  Exprs strides{};                    ///< empty if row-major
  std::optional<Expr> buffer_size{};  ///< none if the array fills its buffer
  bool is_donated = false;
};

struct Boundary {
  std::vector<External> inputs{};
  /// Empty if the plan allocates its outputs.
  std::vector<External> outputs{};
};

/// Decides which nodes share a kernel, in time linear in the size of the graph, which has no dead nodes.
Plan fuse(const graph::Graph& graph, const Boundary& boundary, const symbolic::Assumptions& assumptions,
          const Target& target);

}  // namespace samebits::fusion
