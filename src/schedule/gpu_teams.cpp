#include "schedule/gpu_teams.h"

#include <algorithm>
#include <utility>

#include "core/integers.h"

namespace samebits::schedule {

Value Teams::exchange(const Fold& fold, Value partial, int places) {
  return fold.combine(partial, w_.warp_shuffle_xor(partial, places * layout_.side_by_side));
}

// The order folds across the threads before it folds a vector's lanes; so at each step a thread keeps half of
// its lanes and hands over the other half.
Value Teams::fold_within(const Fold& fold, Value partial) {
  std::vector<int> halving_steps;
  for (int step = layout_.team_size / 2; step > 0; step /= 2) {
    const int half = w_.type(partial).lanes / 2;
    if (layout_.is_across || half == 0) {
      partial = exchange(fold, partial, step);
      continue;
    }
    const Value is_lower = w_.below(seat_.place / step % 2, 1);
    const Value low = w_.slice(partial, 0, half);
    const Value high = w_.slice(partial, half, half);
    const Value received = w_.warp_shuffle_xor(w_.map(Op::Where, {is_lower, high, low}), step);
    partial = fold.combine(w_.map(Op::Where, {is_lower, low, high}), received);
    halving_steps.push_back(step);
  }
  for (const int step : halving_steps) partial = exchange(fold, partial, step);
  return layout_.is_across ? partial : fold.lanes(partial);
}

void Teams::fold_within(std::span<const Reduction> reductions, Partials& partials) {
  for (std::size_t i = 0; i < partials.size(); ++i)
    partials[i] = fold_within(reductions[i].fold, partials[i]);
}

Value Teams::slot_of(const Expr& team) {
  return w_.index((team * layout_.side_by_side + seat_.side) * layout_.row_lanes());
}

void Teams::publish(std::span<const MemoryId> slots, const Partials& partials, const Partials& overhang) {
  const bool is_cluster = layout_.cluster > 1;
  if (is_cluster && !std::exchange(has_met_cluster_, true)) w_.cluster_barrier();
  w_.only_if(w_.below(seat_.place, layout_.cluster), [&] {
    const Value slot = slot_of(seat_.team);
    for (std::size_t i = 0; i < slots.size(); ++i) {
      is_cluster ? w_.cluster_store(slots[i], slot, partials[i], w_.cast(w_.index(seat_.place), DType::Int32))
                 : w_.store(slots[i], slot, partials[i]);
    }
  });
  for (std::size_t i = 0; i < overhang.size(); ++i)
    w_.store(slots[i], slot_of(layout_.teams), overhang[i], w_.below(seat_.team + seat_.place, 1));
  if (!is_cluster) return w_.barrier();
  for (const MemoryId inbox : slots) w_.cluster_wait(inbox);
}

void Teams::fold_across(std::span<const Reduction> reductions, Partials& partials, const Partials& overhang) {
  if (layout_.team_count() == 1 || reductions.empty()) {
    for (std::size_t i = 0; i < overhang.size(); ++i)
      partials[i] = reductions[i].fold.combine(partials[i], overhang[i]);
    return;
  }
  const std::int64_t size = std::int64_t{slot_count()} * layout_.side_by_side * layout_.row_lanes();
  std::vector<MemoryId> slots;
  slots.reserve(reductions.size());
  for (const Reduction& reduction : reductions)
    slots.push_back(w_.declare({kernel::Space::Shared, reduction.fold.dtype(), size}));
  publish(slots, partials, overhang);

  // A few slots are read by every thread; many are shared out, and the team finishes with shuffles.
  const int padded = power_of_two_above(slot_count());
  const int readers = padded <= 4 || layout_.shares_tile ? 1 : std::min(padded, layout_.team_size);
  const Expr reader = w_.bind(w_.index(seat_.place % readers), readers);
  for (std::size_t i = 0; i < slots.size(); ++i) {
    const Fold& fold = reductions[i].fold;
    partials[i] = fold_slots(fold, slots[i], reader, padded / readers);
    for (int step = 1; step < readers; step *= 2) partials[i] = exchange(fold, partials[i], step);
  }
  if (layout_.rounds != 1) w_.barrier();  // before the next round uses the slots again
}

Value Teams::fold_slots(const Fold& fold, MemoryId slots, const Expr& run, int count) {
  const int teams = slot_count();
  std::vector<Value> values(count);
  if (!layout_.is_across && teams % count == 0) {
    const Value all = w_.load(slots, w_.index(w_.clamp(run, teams / count) * count), count);
    for (int k = 0; k < count; ++k) values[k] = w_.extract(all, k);
    return fold.or_identity(w_.below(run, teams / count), fold.neighbours(std::move(values)));
  }
  for (int k = 0; k < count && k < teams; ++k) {
    const Expr team = run * count + k;
    const Value value = w_.load(slots, slot_of(w_.clamp(team, teams)), layout_.row_lanes());
    values[k] = fold.or_identity(w_.below(team, teams), value);
  }
  return layout_.shares_tile ? fold.halves(std::move(values)) : fold.neighbours(std::move(values));
}

}  // namespace samebits::schedule
