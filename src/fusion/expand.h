#pragma once

#include <vector>

#include "fusion/fusion_builder.h"

namespace samebits::fusion {

struct InputUse {
  graph::NodeId node;
  Use use;
};

/// Meets a use by working the node's element out inside the fusion, and returns what that needs of the
/// node's inputs. A reduction must have been accepted by the fusion first.
std::vector<InputUse> expand(const graph::Graph& graph, const graph::Node& node, const Use& use,
                             FusionBuilder& fusion);

}  // namespace samebits::fusion
