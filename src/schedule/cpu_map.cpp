// A map on a CPU, where a row is as many loops as run as one. Each group takes a piece of a long row, or a
// few short rows.

#include "core/text.h"
#include "schedule/cpu_vectors.h"
#include "schedule/passes.h"
#include "schedule/strategies.h"

namespace samebits::schedule {

Scheduled cpu_map(Writer& w, Fusion group) {
  constexpr int kPiece = 4096;
  constexpr int kShortRow = 256;
  constexpr int kStrip = 32;
  const std::span<const int> loops = group.rows;
  std::size_t merged = mergeable_loops(group, loops);
  if (merged < loops.size()) specialise_extent(group, loops.back(), {1, 2, 3}, w);
  // Gathering from a few short rows at once beats leaving most lanes empty.
  if (merged < loops.size() && w.assumptions().less(count_of(group, loops.last(merged)), 4))
    merged = loops.size();
  const auto rows = loops.first(loops.size() - merged);
  const auto columns = loops.last(merged);

  const int lanes = cpu_lanes(group, count_of(group, columns), w);
  const bool streams = !columns.empty() && should_stream(group, columns.back(), lanes, w);
  const Expr length = count_of(group, columns);
  // Finding a row takes divisions, which short rows share.
  const bool is_short = !rows.empty() && w.assumptions().at_most(length, kShortRow);
  const auto strip = rows.last(is_short ? 1 : 0);
  const auto outer = rows.first(rows.size() - strip.size());
  const Expr pieces =
      is_short ? symbolic::divide_up(count_of(group, strip), kStrip) : symbolic::divide_up(length, kPiece);
  const Expr groups = count_of(group, outer) * pieces;

  const Expr id = w.group(groups);
  const Expr outer_number = outer.empty() ? 0 : id / pieces;
  const Expr piece = id - outer_number * pieces;
  const Pass pass = plan_passes(w, group, columns).front();
  const auto map_row = [&](Evaluator row, const Expr& piece_of_row) {
    pass.once.run(row);
    for_each_vector(w, {length, kPiece, piece_of_row}, lanes, [&](const Expr& first, const Expr&) {
      Evaluator point = row.at(columns, first + Writer::lane(lanes));
      pass.each.run(point, {}, streams);
    });
  };
  const Evaluator base = Evaluator(w, group).at(outer, outer_number);
  if (is_short) {
    const Piece some_rows{count_of(group, strip), kStrip, piece};
    for_each_vector(w, some_rows, 1, [&](const Expr& row, const Expr&) { map_row(base.at(strip, row), 0); });
  } else {
    map_row(base, piece);
  }
  return w.finish(groups,
                  cat("a map, ", lanes, " lanes at a time", streams ? ", with streaming stores" : ""));
}

}  // namespace samebits::schedule
