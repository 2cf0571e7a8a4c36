// Running sums down the columns of a matrix, on a CPU. A workgroup takes a strip of columns from top to
// bottom, a run at a time. `tiles`, `runs` and `elements` are the terms of graph::Scan's definition.

#include "core/text.h"
#include "schedule/cpu_vectors.h"
#include "schedule/reducer.h"
#include "schedule/schedules.h"

namespace samebits::schedule {
namespace {

Scheduled emit_scan_across(Writer& w, const ScanStep& step, int lanes, int width) {
  constexpr int kRun = graph::kScanRun;
  const Reducer sum(w, Op::Add, w.buffer(step.source).dtype);
  const MemoryId source = w.memory_of(step.source);
  const MemoryId destination = w.memory_of(step.destination);
  const Expr strips = symbolic::divide_up(step.columns, width);
  const Expr workgroups = step.rows * strips;
  const Expr id = w.workgroup(workgroups);
  const Expr matrix = step.rows == 1 ? 0 : id / strips;
  const Piece strip{step.columns, width, id - matrix * strips};

  const auto declare = [&] { return w.declare({kernel::Space::Private, sum.dtype(), width}); };
  const MemoryId tiles = declare();
  const MemoryId runs = declare();
  const auto for_each_slot = [&](const auto& body) {
    for_each_vector(w, strip, lanes,
                    [&](const Expr& column, const Expr& number) { body(column, w.index(number * lanes)); });
  };
  const auto clear = [&](MemoryId term) {
    for_each_slot([&](const Expr&, Value slot) { w.store(term, slot, sum.identity(lanes)); });
  };
  const auto scan_run = [&](const Piece& run, const Expr& column, Value slot) {
    const Value before_tile = w.load(tiles, slot, lanes);
    const Value before_run = w.load(runs, slot, lanes);
    const Value elements = w.variable(sum.identity(lanes));
    w.loop(run.length(w), kRun, [&](const Expr& row) {
      const Value position = w.index((matrix * step.length + run.start() + row) * step.columns + column);
      const Value own = sum.combine(w.read(elements), w.load(source, position, lanes));
      w.write(elements, own);
      w.store(destination, position, sum.combine(before_tile, sum.combine(before_run, own)));
    });
    w.store(runs, slot, sum.combine(before_run, w.read(elements)));
  };

  clear(tiles);
  w.loop(step.tiles(), [&](const Expr& tile) {
    clear(runs);
    w.loop(Piece{step.length, ScanStep::kTileLength, tile}.length(w, kRun), kRun, [&](const Expr& run) {
      for_each_slot([&](const Expr& column, Value slot) {
        scan_run({step.length, kRun, tile * kRun + run}, column, slot);
      });
    });
    for_each_slot([&](const Expr&, Value slot) {
      w.store(tiles, slot, sum.combine(w.load(tiles, slot, lanes), w.load(runs, slot, lanes)));
    });
  });
  Scheduled scheduled = w.finish(workgroups, cat("running sums, ", lanes, " columns at a time"));
  scheduled.launch.work_per_element = 4;
  return scheduled;
}

}  // namespace

Emitter cpu_scan_across(ScanStep step, Planner& p) {
  // Long runs suit the prefetcher, but a large sum must not be left to one thread.
  constexpr int kWidestStrip = 1024;
  constexpr int kNarrowStrip = 128;
  constexpr int kFewestToShare = 1 << 18;
  if (step.columns == 1) return {};
  const int lanes = choose_cpu_lanes(
      step.columns, lanes_within(step.columns, kLineLanes, {kLineLanes, kLineLanes / 2}, p.assumptions()), p);
  const Expr columns = step.rows * step.columns;
  const bool is_narrow = p.assumptions().at_most(kFewestToShare, columns * step.length) &&
                         p.assumptions().less(columns, 2 * kWidestStrip);
  const int strip =
      p.choose("strip", is_narrow ? kNarrowStrip : kWidestStrip, {kMostCpuLanes, kNarrowStrip, kWidestStrip});
  return
      [step = std::move(step), lanes, strip](Writer& w) { return emit_scan_across(w, step, lanes, strip); };
}

}  // namespace samebits::schedule
