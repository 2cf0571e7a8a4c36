#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <variant>
#include <vector>

#include "array/array_data.h"
#include "graph/graph.h"
#include "samebits/transforms.h"

// What a transform makes of the function that it is given: a graph whose nodes are listed as equations, among
// which some operations stand whole. Those leave no mark on a graph that is compiled.
namespace samebits::trace {

struct Subgraph;

struct StopGradient {};

/// The body, with a derivative of its own. The inputs after `arguments` are what it captured.
struct Custom {
  std::shared_ptr<const Subgraph> body;
  std::shared_ptr<const DerivativeRules> rules;
  std::size_t arguments = 0;
};

/// Its inputs are the carries, the sequences and then the invariants. The body takes the same, with a slice
/// of each sequence, and gives the next carries and then the outputs, which the loop stacks.
struct Loop {
  std::shared_ptr<const Subgraph> body;
  std::size_t carries = 0;
  std::size_t sequences = 0;
  /// Without one, it runs while its first carry is true, and has neither sequences nor outputs.
  std::optional<Dim> length{};
  bool reverse = false;
};

struct Equation {
  std::variant<graph::Operation, StopGradient, Custom, Loop> operation;
  std::vector<graph::NodeId> inputs{};
  /// For a hand-written kernel, its Results.
  std::vector<graph::NodeId> outputs{};
};

struct Subgraph {
  /// The outputs of an operation that stands whole are Inputs here.
  graph::Graph graph;
  /// The arguments, and then the captures.
  std::vector<graph::NodeId> inputs{};
  /// Those that the graph's outputs need, in order.
  std::vector<Equation> equations{};
  /// Null if nothing was placed.
  detail::DeviceState* device = nullptr;
};

struct Closure {
  std::shared_ptr<const Subgraph> body;
  /// Arrays with elements, or values of the traces around it.
  Arrays captures;
};

/// What a body knows of an argument.
struct ArrayType {
  DType dtype = DType::Float32;
  Shape shape{};
  /// Null if it is not placed.
  detail::DeviceState* device = nullptr;
};

std::vector<ArrayType> types_of(const Arrays& arrays);

/// Traces `f` for a transform.
Closure record(const ArrayFunction& f, const std::vector<ArrayType>& arguments);

}  // namespace samebits::trace
