// A map on a CPU: each group takes a piece of one row, where a row is as many loops as run as one.

#include "core/text.h"
#include "schedule/cpu_vectors.h"
#include "schedule/passes.h"
#include "schedule/strategies.h"

namespace samebits::schedule {

Scheduled cpu_map(Writer& w, Group group) {
  constexpr int kPiece = 4096;
  const std::span<const int> loops = group.rows;
  std::size_t merged = mergeable_loops(group, loops);
  // Gathering from a few short rows at once beats leaving most lanes empty.
  if (merged < loops.size() && w.assumptions().less(count_of(group, loops.last(merged)), 4))
    merged = loops.size();
  const auto rows = loops.first(loops.size() - merged);
  const auto columns = loops.last(merged);

  const int lanes = cpu_lanes(group, count_of(group, columns), w);
  const bool streams = !columns.empty() && should_stream(group, columns.back(), lanes, w);
  const Expr length = count_of(group, columns);
  const Expr pieces = graph::divide_up(length, kPiece);
  const Expr groups = count_of(group, rows) * pieces;

  const Expr id = w.group(groups);
  const Expr row_number = rows.empty() ? 0 : id / pieces;
  const Pass pass = plan_passes(w, group, columns).front();
  Evaluator row = Evaluator(w, group).at(rows, row_number);
  pass.once.run(row);
  for_each_vector(w, {length, kPiece, id - row_number * pieces}, lanes, [&](const Expr& first, const Expr&) {
    Evaluator point = row.at(columns, first + Writer::lane(lanes));
    pass.each.run(point, {}, streams);
  });
  return w.finish(groups,
                  cat("a map, ", lanes, " lanes at a time", streams ? ", with streaming stores" : ""));
}

}  // namespace samebits::schedule
