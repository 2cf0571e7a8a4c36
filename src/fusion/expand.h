#pragma once

#include <vector>

#include "fusion/fusion_builder.h"

namespace samebits::fusion {

struct InputUse {
  graph::NodeId node;
  Use use;
};

/// Meets a use by working the node's element out inside the fusion, and returns what that needs of the
/// node's inputs. A Reduce must have been accepted by the fusion first.
std::vector<InputUse> expand(const graph::Graph& graph, const graph::Node& node, const Use& use,
                             FusionBuilder& fusion);

/// Roughly the instructions that the node adds for each element.
int cost_of(const graph::Node& node);

/// It expands to nothing but another index.
inline bool is_view(const graph::Node& node) {
  return node.is<graph::Reshape, graph::Permute, graph::Broadcast, graph::Slice>();
}

/// It expands to a term that needs no input.
inline bool is_generated(const graph::Node& node) {
  return node.is<graph::Constant, graph::Parameter, graph::Iota>();
}

}  // namespace samebits::fusion
