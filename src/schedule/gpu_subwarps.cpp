#include "schedule/gpu_subwarps.h"

#include <algorithm>
#include <utility>

#include "core/integers.h"

namespace samebits::schedule {

Value Subwarps::exchange(const Reducer& reducer, Value partial, int distance) {
  return reducer.combine(partial, w_.warp_shuffle_xor(partial, distance * layout_.side_by_side));
}

// The contract's order combines the threads' vectors before it combines a vector's elements. Shuffling whole
// vectors would repeat work, so at each step two threads swap halves, and each goes on with one half.
Value Subwarps::reduce_within(const Reducer& reducer, Value partial) {
  std::vector<int> halving_steps;
  for (int step = layout_.subwarp_size / 2; step > 0; step /= 2) {
    const int half = w_.type(partial).lanes / 2;
    if (layout_.is_across || half == 0) {
      partial = exchange(reducer, partial, step);
      continue;
    }
    const Value is_lower = w_.below(thread_.lane / step % 2, 1);
    const Value low = w_.slice(partial, 0, half);
    const Value high = w_.slice(partial, half, half);
    const Value received = w_.warp_shuffle_xor(w_.map(Op::Where, {is_lower, high, low}), step);
    partial = reducer.combine(w_.map(Op::Where, {is_lower, low, high}), received);
    halving_steps.push_back(step);
  }
  for (const int step : halving_steps) partial = exchange(reducer, partial, step);
  return layout_.is_across ? partial : reducer.lanes(partial);
}

void Subwarps::reduce_within(std::span<const Reduction> reductions, Partials& partials) {
  for (std::size_t i = 0; i < partials.size(); ++i)
    partials[i] = reduce_within(reductions[i].reducer(w_), partials[i]);
}

Value Subwarps::slot_of(const Expr& subwarp) {
  return w_.index((subwarp * layout_.side_by_side + thread_.side) * layout_.row_lanes());
}

void Subwarps::publish(std::span<const MemoryId> slots, const Partials& partials, const Partials& tail) {
  const bool is_cluster = layout_.cluster > 1;
  if (is_cluster && !std::exchange(has_met_cluster_, true)) w_.cluster_barrier();
  // Thread k of each sub-warp writes to workgroup k of the cluster.
  w_.only_if(w_.below(thread_.lane, layout_.cluster), [&] {
    const Value slot = slot_of(thread_.subwarp);
    for (std::size_t i = 0; i < slots.size(); ++i) {
      is_cluster
          ? w_.cluster_store(slots[i], slot, partials[i], w_.cast(w_.index(thread_.lane), DType::Int32))
          : w_.store(slots[i], slot, partials[i]);
    }
  });
  for (std::size_t i = 0; i < tail.size(); ++i)
    w_.store(slots[i], slot_of(layout_.subwarps), tail[i], w_.below(thread_.subwarp + thread_.lane, 1));
  if (!is_cluster) return w_.barrier();
  for (const MemoryId inbox : slots) w_.cluster_wait(inbox);
}

void Subwarps::reduce_across(std::span<const Reduction> reductions, Partials& partials,
                             const Partials& tail) {
  if (layout_.subwarp_count() == 1 || reductions.empty()) {
    for (std::size_t i = 0; i < tail.size(); ++i)
      partials[i] = reductions[i].reducer(w_).combine(partials[i], tail[i]);
    return;
  }
  const std::int64_t size = std::int64_t{layout_.slot_count()} * layout_.side_by_side * layout_.row_lanes();
  std::vector<MemoryId> slots;
  slots.reserve(reductions.size());
  for (const Reduction& reduction : reductions)
    slots.push_back(w_.declare({kernel::Space::Shared, reduction.reducer(w_).dtype(), size}));
  publish(slots, partials, tail);

  const int padded = power_of_two_above(layout_.slot_count());
  const int readers = layout_.readers;
  const Expr reader = w_.bind(w_.index(thread_.lane % readers), readers);
  for (std::size_t i = 0; i < slots.size(); ++i) {
    const Reducer reducer = reductions[i].reducer(w_);
    partials[i] = reduce_slots(reducer, slots[i], reader, padded / readers);
    for (int step = 1; step < readers; step *= 2) partials[i] = exchange(reducer, partials[i], step);
  }
  if (layout_.rounds != 1) w_.barrier();  // before the next round uses the slots again
}

Value Subwarps::reduce_slots(const Reducer& reducer, MemoryId slots, const Expr& run, int count) {
  const int subwarps = layout_.slot_count();
  std::vector<Value> values(count);
  if (!layout_.is_across && subwarps % count == 0) {
    const Value all = w_.load(slots, w_.index(w_.clamp(run, subwarps / count) * count), count);
    for (int k = 0; k < count; ++k) values[k] = w_.extract(all, k);
    return reducer.or_identity(w_.below(run, subwarps / count), reducer.neighbours(std::move(values)));
  }
  for (int k = 0; k < count && k < subwarps; ++k) {
    const Expr subwarp = run * count + k;
    const Value value = w_.load(slots, slot_of(w_.clamp(subwarp, subwarps)), layout_.row_lanes());
    values[k] = reducer.or_identity(w_.below(subwarp, subwarps), value);
  }
  return layout_.shares_tile ? reducer.halves(std::move(values)) : reducer.neighbours(std::move(values));
}

}  // namespace samebits::schedule
