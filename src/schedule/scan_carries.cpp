// The carries of a split running sum: for each tile, the left-to-right sum of the totals before it. No order
// but that one gives the contract's bits, so a row is one chain of additions, and nothing else may delay it.

#include <algorithm>
#include <vector>

#include "schedule/reducer.h"
#include "schedule/schedules.h"

namespace samebits::schedule {
namespace {

Scheduled emit_cpu_carries(Writer& w, const ScanStep& step) {
  const Reducer sum(w, Op::Add, w.buffer(step.source).dtype);
  const MemoryId totals = w.memory_of(step.source);
  const MemoryId carries = w.memory_of(step.destination);
  const Expr row = w.workgroup(step.rows) * step.length;
  const Value carry = w.variable(sum.identity());
  w.loop(step.length, [&](const Expr& tile) {
    const Value position = w.index(row + tile);
    const Value before = w.read(carry);
    w.write(carry, sum.combine(before, w.load(totals, position)));
    w.store(carries, position, before);
  });
  return w.finish(step.rows, "carries, one thread to a row");
}

/// The workgroup moves a chunk of totals to shared memory and back. In between, one thread runs the chain on
/// `block` of them at a time, which it loads before the first addition.
Scheduled emit_gpu_carries(Writer& w, const ScanStep& step, int block) {
  constexpr int kThreads = 256;
  constexpr int kChunkBytes = 16 << 10;  // the shared memory that every GPU has
  const Reducer sum(w, Op::Add, w.buffer(step.source).dtype);
  const auto bytes = static_cast<int>(item_size(sum.dtype()));
  const int chunk = kChunkBytes / bytes;
  const int lanes = std::max(w.target().vector_bytes / bytes, 1);

  w.kernel().group_size = kThreads;
  const MemoryId totals = w.memory_of(step.source);
  const MemoryId carries = w.memory_of(step.destination);
  const MemoryId staged = w.declare({kernel::Space::Shared, sum.dtype(), chunk});
  const Expr row = w.workgroup(step.rows) * step.length;
  const Expr thread = w.thread();
  const Value carry = w.variable(sum.identity());

  const auto chain = [&](const Expr& first) {
    std::vector<Value> vectors;
    for (int i = 0; i < block; i += lanes) vectors.push_back(w.load(staged, w.index(first + i), lanes));
    Value running = w.read(carry);
    for (int i = 0; i < block; i += lanes) {
      std::vector<Value> before;
      for (int lane = 0; lane < lanes; ++lane) {
        before.push_back(running);
        running = sum.combine(running, w.extract(vectors[i / lanes], lane));
      }
      w.store(staged, w.index(first + i), w.concat(before));
    }
    w.write(carry, running);
  };
  w.loop(symbolic::divide_up(step.length, chunk), [&](const Expr& round) {
    const Expr start = round * chunk;
    std::vector<Value> loaded;
    for (int i = 0; i < chunk; i += kThreads)
      loaded.push_back(w.load(totals, w.index(row + w.clamp(start + i + thread, step.length))));
    for (int i = 0; i < chunk; i += kThreads) w.store(staged, w.index(thread + i), loaded[i / kThreads]);
    w.barrier();
    w.only_if(w.below(thread, 1), [&] {
      const Expr blocks =
          w.clamp(symbolic::divide_up(step.length, block) - round * (chunk / block), chunk / block + 1);
      w.loop(blocks, chunk / block, [&](const Expr& number) { chain(number * block); });
    });
    w.barrier();
    // A thread reads just the elements that it fills in the next round, so no barrier follows.
    for (int i = 0; i < chunk; i += kThreads) {
      w.store(carries, w.index(row + start + i + thread), w.load(staged, w.index(thread + i)),
              w.below(start + i + thread, step.length));
    }
  });
  return w.finish(step.rows, "carries, one group to a row");
}

}  // namespace

Emitter cpu_scan_carries(ScanStep step, Planner& /*p*/) {
  if (step.part != ScanStep::Part::Carries) return {};
  return [step = std::move(step)](Writer& w) { return emit_cpu_carries(w, step); };
}

Emitter gpu_scan_carries(ScanStep step, Planner& p) {
  // The wait for a block's loads is then a tenth of the time of its additions.
  constexpr int kBlock = 64;
  if (step.part != ScanStep::Part::Carries) return {};
  const int usual = p.target().language == Language::Wgsl ? kBlock / 4 : kBlock;  // which compiles slowly
  const int block = p.choose("block", usual, powers_of_two(kBlock / 4, kBlock * 4));
  return [step = std::move(step), block](Writer& w) { return emit_gpu_carries(w, step, block); };
}

}  // namespace samebits::schedule
