#pragma once

#include "core/target.h"
#include "fusion/plan_builder.h"
#include "fusion/recomputation.h"

namespace samebits::fusion {

/// When a node is worked out inside the fusions that need it, and when it goes through memory. A fusion that
/// is found fit for a reduction keeps the columns that made it so.
class Policy {
 public:
  Policy(PlanBuilder& plan, const Target& target);

  /// Why the fusions that need the node cannot all work it out themselves, or null if they can.
  const char* obstacle(graph::NodeId id);
  /// The use whose fusion can write the node while it uses it, or null.
  const Use* find_producer(graph::NodeId id);
  /// Whether working the node out again is better than loading it from where it is written anyway.
  [[nodiscard]] bool is_cheap(graph::NodeId id) const;
  /// Whether each part of a Concat goes to its place on its own.
  bool is_written_in_parts(graph::NodeId id);

 private:
  const char* obstacle(graph::NodeId id, const Use& use, bool is_shared);
  bool prolongs_temporaries(graph::NodeId id, const Use& use);

  PlanBuilder& plan_;
  Recomputation recomputation_;
  bool is_cpu_;
  /// An estimate of the bytes of the largest array that the graph works out.
  double largest_bytes_ = 0;
};

}  // namespace samebits::fusion
