#pragma once

#include <vector>

#include "graph/graph.h"
#include "module/convention.h"
#include "samebits/array.h"
#include "symbolic/guards.h"

namespace samebits::trace {

/// A finished trace. It stands for the function in every call that fits `arguments` and passes the guards.
struct Recording {
  ArgumentConvention arguments{};
  symbolic::Assumptions assumptions = symbolic::Assumptions(symbolic::Bindings());
  /// As it was recorded: the reference interpreter runs it with no rewrite at all.
  graph::Graph graph{};
  /// The inputs after the arguments.
  std::vector<Array> captures{};
  /// For each output, whether it depends on an array that was given a device.
  std::vector<bool> placed_outputs{};
};

}  // namespace samebits::trace
