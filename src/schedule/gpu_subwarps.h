#pragma once

#include <span>
#include <vector>

#include "schedule/gpu_row_layout.h"
#include "schedule/stages.h"

namespace samebits::schedule {

/// One partial result for each reduction of a stage.
using Partials = std::vector<Value>;

/// Where a thread stands among those of its rows; see RowLayout.
struct ThreadCoordinates {
  /// Counted over the whole cluster.
  Expr subwarp;
  /// The thread's number within its sub-warp.
  Expr lane;
  /// Which of the `side_by_side` vectors of rows.
  Expr side;
};

/// Combines the partial results of a row's threads. A sub-warp finishes its tile with shuffles. The sub-warps
/// then exchange their results through shared memory: their workgroup's, or that of each in a cluster.
class Subwarps {
 public:
  Subwarps(Writer& w, const RowLayout& layout, ThreadCoordinates thread)
      : w_(w), layout_(layout), thread_(std::move(thread)) {}

  /// Gives every thread of the sub-warp the results over its tile.
  void reduce_within(std::span<const Reduction> reductions, Partials& partials);
  /// Gives every thread the results over all of the row's sub-warps, and over the tail if there is one.
  void reduce_across(std::span<const Reduction> reductions, Partials& partials, const Partials& tail);

 private:
  Value exchange(const Reducer& reducer, Value partial, int distance);
  Value reduce_within(const Reducer& reducer, Value partial);
  Value slot_of(const Expr& subwarp);
  void publish(std::span<const MemoryId> slots, const Partials& partials, const Partials& tail);
  /// Combines the `count` slots from `run * count` on.
  Value reduce_slots(const Reducer& reducer, MemoryId slots, const Expr& run, int count);

  Writer& w_;
  const RowLayout& layout_;
  ThreadCoordinates thread_;
  bool has_met_cluster_ = false;  // a workgroup must have started before another writes to its memory
};

}  // namespace samebits::schedule
