#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "graph/nodes.h"

/// The traced program. Promotion and broadcasting are explicit nodes, so nothing downstream chooses a type.
namespace samebits::graph {

using NodeId = std::int32_t;

struct Node {
  Operation operation;
  DType dtype = DType::Float32;
  /// Where shapes must agree, their values do under the trace's guards; the expressions may differ.
  Exprs shape{};
  std::vector<NodeId> inputs{};

  template <class T>
  [[nodiscard]] const T* as() const {
    return std::get_if<T>(&operation);
  }
  template <class... T>
  [[nodiscard]] bool is() const {
    return (std::holds_alternative<T>(operation) || ...);
  }
  [[nodiscard]] Role role() const {
    return std::visit([](const auto& kind) { return kind.kRole; }, operation);
  }
  friend bool operator==(const Node&, const Node&) = default;
};

struct Graph {
  /// A node's inputs come before it.
  std::vector<Node> nodes;
  std::vector<NodeId> outputs;

  const Node& operator[](NodeId id) const { return nodes[id]; }
  [[nodiscard]] NodeId size() const { return static_cast<NodeId>(nodes.size()); }
  /// Throws Error if the node breaks its kind's rule for dtypes and ranks.
  NodeId add(Node node);
};

/// A node together with its inputs, as its rules see it.
class Site {
 public:
  Site(const Graph& graph, const Node& node) : graph_(graph), node_(node) {}

  [[nodiscard]] DType dtype() const { return node_.dtype; }
  [[nodiscard]] const Exprs& shape() const { return node_.shape; }
  [[nodiscard]] std::size_t rank() const { return node_.shape.size(); }
  [[nodiscard]] std::size_t arity() const { return node_.inputs.size(); }
  [[nodiscard]] const Node& input(std::size_t i) const { return graph_[node_.inputs[i]]; }
  /// Whether the input has the node's dtype, and this many more axes.
  [[nodiscard]] bool is_alike(std::size_t i, std::size_t more_axes = 0) const {
    return input(i).dtype == dtype() && input(i).shape.size() == rank() + more_axes;
  }

 private:
  const Graph& graph_;
  const Node& node_;
};

/// The index of the input's element that lies at this index of a view.
Exprs source_index(const Graph& graph, const Node& view, const Exprs& index);

/// Roughly the instructions that the node adds to a kernel for each element.
int cost_of(const Node& node);

/// The operation's name as a user knows it, such as "exp", "sum" or "reshape".
std::string name_of(const Node& node);
/// Such as "float32[8, s0]".
std::string type_of(const Node& node);
std::string to_string(const Graph& graph);

}  // namespace samebits::graph
