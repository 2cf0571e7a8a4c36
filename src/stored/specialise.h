#pragma once

#include <span>

#include "stored/records.h"

namespace samebits::stored {

/// Restates what a file holds in the terms of a trace, verifying it for all the calls that the trace serves.
class Specialiser {
 public:
  /// `symbols` says what each of the file's stands for.
  Specialiser(std::span<const symbolic::Number> symbols, symbolic::Assumptions& assumptions)
      : symbols_(symbols), assumptions_(assumptions) {}

  /// Records the guards, and gives the first that fails; null if none does.
  [[nodiscard]] const symbolic::Condition* first_failure(std::span<const symbolic::Condition> guards) const;

  /// Throws FileError unless the graph is sound for `inputs`, which are nodes for its Inputs to match.
  [[nodiscard]] graph::Graph graph(const graph::Graph& stored, std::span<const graph::Node> inputs) const;

 private:
  [[nodiscard]] graph::Graph restated(const graph::Graph& stored) const;
  [[nodiscard]] graph::Node restated(graph::Node node) const;
  void restate_shape(symbolic::Exprs& shape) const;
  void add_what_kernels_trust(graph::Graph& graph, graph::Node& node) const;

  std::span<const symbolic::Number> symbols_;
  symbolic::Assumptions& assumptions_;
};

/// Takes out what `Specialiser` works out again.
graph::Graph without_derived_inputs(const graph::Graph& graph);

}  // namespace samebits::stored
