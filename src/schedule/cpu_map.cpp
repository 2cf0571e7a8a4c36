// A map on a CPU, where a row is as many loops as run as one. Each workgroup takes a piece of a long row, or
// a strip of short rows.

#include "core/text.h"
#include "schedule/cpu_vectors.h"
#include "schedule/schedules.h"
#include "schedule/stages.h"
#include "schedule/unroll.h"

namespace samebits::schedule {
namespace {

struct CpuMap {
  /// How many of the innermost loops make up a row.
  std::size_t merged = 0;
  int lanes = 1;
  bool streams = false;
  /// The elements of a row that a workgroup takes.
  int piece = 0;
  /// The rows that a workgroup takes, each a single piece; 0 if it takes just one piece.
  int strip = 0;
};

Scheduled emit_cpu_map(Writer& w, const Fusion& fusion, const CpuMap& map) {
  const auto rows = std::span(fusion.rows).first(fusion.rows.size() - map.merged);
  const auto columns = std::span(fusion.rows).last(map.merged);
  const Expr length = count_of(fusion, columns);
  // A row's last vector overlaps the one before, unless that has replaced what it would read.
  const bool has_tail = fusion.is_in_place() && !length.is_multiple_of(map.lanes);
  const Expr whole = has_tail ? length / map.lanes * map.lanes : length;
  const auto strip = rows.last(map.strip > 0 ? 1 : 0);
  const auto outer = rows.first(rows.size() - strip.size());
  const Expr pieces = map.strip > 0 ? symbolic::divide_up(count_of(fusion, strip), map.strip)
                                    : symbolic::divide_up(whole, map.piece);
  const Expr workgroups = count_of(fusion, outer) * pieces;

  const Expr id = w.workgroup(workgroups);
  const Expr outer_number = outer.empty() ? 0 : id / pieces;
  const Expr piece = id - outer_number * pieces;
  const Stage stage = plan_stages(fusion, columns).front();
  const auto map_row = [&](Evaluator row, const Expr& piece_of_row) {
    stage.once.run(row);
    for_each_vector(w, {whole, map.piece, piece_of_row}, map.lanes, [&](const Expr& first, const Expr&) {
      Evaluator point = row.at(columns, first + Writer::lane(map.lanes));
      stage.each.run(point, {}, map.streams);
    });
    if (!has_tail) return;
    w.only_if(w.below(piece_of_row, 1), [&] {
      w.loop(length % map.lanes, map.lanes - 1, [&](const Expr& number) {
        Evaluator point = row.at(columns, whole + number);
        stage.each.run(point);
      });
    });
  };
  Evaluator base = Evaluator(w, fusion).at(outer, outer_number);
  if (map.strip > 0) {
    // LLVM cannot hoist a function that has branches.
    const Stage of_strip = plan_stages(fusion, std::span(fusion.rows).subspan(outer.size())).front();
    for (const TermId term : of_strip.once.terms) base.get(term);
    const Piece some_rows{count_of(fusion, strip), map.strip, piece};
    for_each_vector(w, some_rows, 1, [&](const Expr& row, const Expr&) { map_row(base.at(strip, row), 0); });
  } else {
    map_row(base, piece);
  }
  return w.finish(workgroups, cat("a map, ", map.lanes, " lanes at a time",
                                  map.streams ? ", with streaming stores" : ""));
}

}  // namespace

Emitter cpu_map(Fusion fusion, Planner& p) {
  // Enough elements to repay finding them, and few enough to share a modest array among threads.
  constexpr int kPiece = 4096;
  // Finding a row takes divisions. Rows up to this length share them, a strip at a time.
  constexpr int kShortRow = 256;
  constexpr int kStrip = 32;
  // Below this length, gathering from several rows at once beats leaving most lanes empty.
  constexpr int kShortestRow = 4;

  if (!fusion.is_map()) return {};
  expose_small_strides(fusion, p.assumptions());
  if (mergeable_loops(fusion, fusion.rows) < fusion.rows.size())
    specialise_extent(fusion, fusion.rows.back(), {1, 2, 3}, p);
  choose_unrolling(fusion, p);
  const std::span<const int> loops = fusion.rows;
  CpuMap map{.merged = mergeable_loops(fusion, loops)};
  if (map.merged < loops.size()) {
    const bool is_tiny = p.assumptions().less(count_of(fusion, loops.last(map.merged)), kShortestRow);
    if (p.choose_whether("gathers", is_tiny)) map.merged = loops.size();
  }
  const auto columns = loops.last(map.merged);
  map.lanes = choose_cpu_lanes(count_of(fusion, columns), cpu_lanes(fusion, columns, p), p);
  map.streams =
      !columns.empty() && !fusion.is_in_place() && choose_streaming(fusion, columns.back(), map.lanes, p);
  map.piece = p.choose("piece", kPiece, {64, 1024, 16384});
  if (map.merged < loops.size()) {
    const Expr length = count_of(fusion, columns);
    // The shortest rows take more, so that what a strip works out once is spread over a whole piece.
    const std::int64_t known = std::max<std::int64_t>(length.constant().value_or(kPiece), 1);
    const int strip = std::max(kStrip, static_cast<int>(kPiece / known));
    map.strip = p.choose("strip", p.assumptions().at_most(length, kShortRow) ? strip : 0, {0, 4, kStrip},
                         [&](int rows) { return rows == 0 || p.assumptions().at_most(length, map.piece); });
  }
  return [fusion = std::move(fusion), map](Writer& w) { return emit_cpu_map(w, fusion, map); };
}

}  // namespace samebits::schedule
