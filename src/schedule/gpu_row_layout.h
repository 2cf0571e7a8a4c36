#pragma once

#include <optional>
#include <string>
#include <vector>

#include "schedule/planner.h"
#include "schedule/stages.h"

namespace samebits::schedule {

/// How a GPU's threads share the rows of a fusion. A sub-warp is the threads of one warp that reduce a tile
/// together. Along a row, with 2 lanes and sub-warps of 4 threads, a to d:
///
///     |<------------ tile ----------->|<------------ tile ----------->|<- tail ->|
///     | aa bb cc dd  aa bb cc dd  ... | aa bb cc dd  aa bb cc dd  ... | aa bb .. |
///       `-chunk 0-'  `-chunk 1-'
///     `---------- sub-warp 0 ---------'---------- sub-warp 1 ---------'  each one
///
/// Across rows, a thread's vector is one column of several rows, and a warp takes `side_by_side` such
/// vectors. A thread's number in its workgroup is, from the slowest digit to the fastest:
///
///     [ stacked ][ subwarps ][ subwarp_size ][ side_by_side ]
struct RowLayout {
  /// Whether a vector's lanes are neighbouring rows, and not neighbouring columns.
  bool is_across = false;
  int lanes = 1;
  int side_by_side = 1;
  int subwarp_size = 1;
  /// Sub-warps to a row in each workgroup.
  int subwarps = 1;
  /// Whether those take the columns of a single tile in turn, where otherwise each has a tile of its own.
  bool shares_tile = false;
  /// Independent sets of rows in a workgroup.
  int stacked = 1;
  /// Workgroups to a row.
  int cluster = 1;
  /// A power of two: kTile, or less for a short row.
  int tile = 1;
  /// How many of a thread's chunks are unrolled; it loops over the rest.
  int unrolled = 1;
  /// Whether the device's compiler may unroll those loops too.
  bool may_unroll_loops = false;
  /// Where rows are not aligned for wide accesses, a thread packs this many chunks of one element into a
  /// vector, so that the arithmetic is still done on vectors.
  int spread = 1;
  /// The size of a short last tile that every sub-warp computes, which saves the sub-warp that would own it.
  int tail = 0;
  /// How many times the sub-warps take new tiles, for a row that has more tiles than they are.
  Expr rounds = 1;
  /// Whether a sweep whose order is free starts where the one before it ended, which may still be in the
  /// cache.
  bool zigzags = false;
  /// How many threads of a sub-warp share out reading all the sub-warps' results.
  int readers = 1;

  /// The workgroups that must fit on a multiprocessor, which caps their registers; 0 for no cap.
  int occupancy = 0;
  /// The values that wait in shared memory between sweeps, to stay under that cap.
  std::vector<Carried> spilled{};
  /// How many rows ahead to prefetch; 0 for not at all.
  int rows_ahead = 0;

  std::vector<Stage> stages{};

  [[nodiscard]] int column_lanes() const { return is_across ? 1 : lanes; }
  [[nodiscard]] int row_lanes() const { return is_across ? lanes : 1; }
  /// The vectors that a thread takes from a tile.
  [[nodiscard]] int chunks() const {
    return tile / (column_lanes() * subwarp_size * (shares_tile ? subwarps : 1));
  }
  /// Whether the whole row stays in registers from one sweep to the next.
  [[nodiscard]] bool is_in_registers() const { return rounds == 1 && unrolled == chunks(); }
  [[nodiscard]] int subwarp_count() const { return subwarps * cluster; }
  /// The partial results that meet in shared memory.
  [[nodiscard]] int slot_count() const { return subwarp_count() + (tail > 0 ? 1 : 0); }
  [[nodiscard]] int workgroup_size() const { return side_by_side * subwarp_size * subwarps * stacked; }
};

// These may reorder the fusion's rows, and rewrite its sizes to show their alignment.
std::optional<RowLayout> choose_layout_along_rows(Fusion& fusion, Planner& p);
std::optional<RowLayout> choose_layout_across_rows(Fusion& fusion, Planner& p);

std::string to_string(const RowLayout& layout);

}  // namespace samebits::schedule
