#pragma once

#include <span>

#include "core/target.h"
#include "fusion/plan_builder.h"

namespace samebits::fusion {

/// Weighs working a node's elements out more than once against storing them. Costs are those of ops.def:
/// instructions for each element of a vector.
class Recomputation {
 public:
  /// Up to this cost, working a value out again is cheaper than a trip through memory.
  static constexpr int kCheap = 4;
  /// A CPU's scalar instruction takes as long as this many elements of vectors do.
  static constexpr int kScalarSlowdown = 64;
  /// The most that an operand may cost for `suits_matmul`.
  static constexpr int kMostCostInMatmul = 12;

  Recomputation(PlanBuilder& plan, const Target& target);

  /// The work that is hidden by the one load that a kernel would need in any case.
  [[nodiscard]] int free_cost() const { return prices_.free; }

  /// Whether these uses of the node together would repeat more work than storing it costs.
  bool outweighs_storing(graph::NodeId id, std::span<const Use> uses);
  /// The same, for working it out at each of this many points.
  bool outweighs_storing(graph::NodeId id, const Expr& points);
  /// Whether the use is by a matmul that has so few rows on its other side that it does better to work this
  /// operand out as it goes, as it does weights that are scaled integers.
  bool suits_matmul(graph::NodeId id, const Use& use);

 private:
  struct Prices {
    int free = 0;
    /// Storing an element and loading it again.
    int trip = 0;
    /// One more kernel.
    int launch = 0;
  };

  /// `gathering_cost` is paid at each point, but not by the kernel that would store the node.
  bool outweighs_storing(const Expr& elements, const Expr& points, int cost, int gathering_cost);
  bool is_hoisted(const Use& use, int cost);

  PlanBuilder& plan_;
  bool is_gpu_;
  Prices prices_;
};

}  // namespace samebits::fusion
