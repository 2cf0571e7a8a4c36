#pragma once

#include <string>

#include "schedule/evaluator.h"

namespace samebits::schedule {

/// How a GPU's threads share the rows of a group. A thread's number is, from the fastest digit to the
/// slowest: which of `side_by_side` vectors of rows, its place in the team that folds a tile, which of the
/// row's `teams`, and which of the group's `stacked` sets of rows.
struct RowLayout {
  /// Whether a vector's lanes are neighbouring rows, and not neighbouring columns.
  bool is_across = false;
  int lanes = 1;
  int side_by_side = 1;
  /// Threads to a tile, all in one warp.
  int team_size = 1;
  /// Teams to a row in each group.
  int teams = 1;
  /// Whether those teams deal out the columns of a single tile, where otherwise each takes a tile of its own.
  bool shares_tile = false;
  int stacked = 1;
  /// Groups to a row.
  int cluster = 1;
  /// A power of two: kTile, or less for a short row.
  int tile = 1;
  /// How many of a thread's vectors in a tile are unrolled; it loops over the rest.
  int unrolled = 1;
  /// Where rows are not aligned for wide accesses, this many of those far-apart elements make up a vector, so
  /// that the arithmetic is still done on vectors.
  int spread = 1;
  /// The size of a last tile that is too short to deserve a team: every team folds it besides its own.
  int overhang = 0;
  /// How often all the teams move on to new tiles.
  Expr rounds = 1;

  [[nodiscard]] int column_lanes() const { return is_across ? 1 : lanes; }
  [[nodiscard]] int row_lanes() const { return is_across ? lanes : 1; }
  /// The vectors that a thread takes from a tile.
  [[nodiscard]] int chunks() const { return tile / (column_lanes() * team_size * (shares_tile ? teams : 1)); }
  /// Whether the whole row stays in registers from one pass to the next.
  [[nodiscard]] bool is_resident() const { return rounds == 1 && unrolled == chunks(); }
  [[nodiscard]] int team_count() const { return teams * cluster; }
  [[nodiscard]] int group_size() const { return side_by_side * team_size * teams * stacked; }
};

/// May reorder the group's rows, and rewrite its sizes to show their alignment.
RowLayout choose_row_layout(Writer& w, Fusion& group);

std::string to_string(const RowLayout& layout);

}  // namespace samebits::schedule
