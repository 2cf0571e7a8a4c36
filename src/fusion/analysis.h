#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "fusion/fuse.h"

namespace samebits::fusion {

/// How the loads that work a node out move through memory, as its index runs in row-major order.
enum class Walk : std::uint8_t {
  Flat,        ///< straight on, from one row into the next
  ByRows,      ///< straight along each row, or not at all
  Scattered,   ///< with a stride
  Transposed,  ///< across the rows of an array
};

/// What a node's ancestors and users say about it. Fusion runs backwards, so it learns these beforehand.
struct NodeFacts {
  /// The instructions and loads that working out one element from memory takes, up to a cap.
  int recompute_cost = 0;
  /// How many of those loads are of arrays as large as the node, up to the same cap.
  int full_loads = 0;
  /// The estimated elements of the largest array among those loads.
  double largest_load = 0;
  /// The part of that work that storing the node would save repeating. A much smaller input counts as a load,
  /// since it is stored itself if it is costly, and an input's users bear equal shares of its cost.
  int own_cost = 0;
  /// The loads that go into `own_cost`, but for those of scalars.
  int loads = 0;
  /// How many temporaries, none smaller than the node, are likely to be loaded for it.
  int temporaries = 0;
  int users = 0;
  Walk walk = Walk::Flat;
  /// Whether a later node may spread its elements along an axis, as a broadcast does.
  bool is_spread = false;
  /// Whether some of its inputs are transposed and others are not.
  bool mixes_walks = false;
  /// Whether a concat or a gather lies between the node and its loads.
  bool selects = false;
  /// Whether it applies a row's reduction to each element of the row, as a softmax does.
  bool follows_row = false;
  /// With `row_length`, whether the reduction seems to run across memory, as a sum down columns does.
  bool reduces_across = false;
  /// Whether it ends a chain of functions that one of its users would make too long.
  bool ends_chain = false;
  /// Whether a later function would waste lanes on its short rows, but could run straight on once it is
  /// stored.
  bool starves_user = false;
  /// If the node holds one value for each row of a reduction, the length of those rows.
  std::optional<Expr> row_length{};
  /// The latest quantised product of which the node is an elementwise function, or which it is.
  std::optional<graph::NodeId> product{};
  /// Whether its inputs come from two products that can share a kernel, as a gate's and an up's do.
  bool joins_products = false;
  /// Whether it holds a product's codes of x, whose sums run over less than a block. The kernel for those
  /// sums must not work them out, or they would be cut off from the maximum of their block.
  bool has_own_kernel = false;
  /// The donated input whose memory holds this node: the input itself, or an update of it made in place.
  std::optional<int> donor{};
  /// The users that come before an update of this node in place, and so must read it first. A gather
  /// from a view of the node counts too, since the view would otherwise be copied whole for it.
  std::vector<graph::NodeId> earlier_readers{};
};

/// The last axis whose size is not 1.
std::optional<std::size_t> innermost_axis(const Exprs& shape);

/// Whether a CPU that does work of this cost row by row loses more in idle lanes than a trip through memory
/// takes.
bool wastes_lanes(int cost, const Expr& row_length);

/// Whether the node is a function such as `exp`, which takes a long run of instructions.
bool is_function(const graph::Node& node);

/// Whether the node is a gather whose indices differ along its innermost axis.
bool gathers_by_lane(const graph::Graph& graph, const graph::Node& node);

/// Whether two quantised products differ only in the values of their weights.
bool can_share_tiles(const graph::Node& a, const graph::Node& b);

std::vector<NodeFacts> analyse(const graph::Graph& graph, const LayoutConvention& layouts);

}  // namespace samebits::fusion
