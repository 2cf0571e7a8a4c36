#pragma once

#include <cstdint>
#include <limits>

#include "samebits/kernel.h"

/// The kernels that rank rows of integer keys. One element is *ahead* of another if its key is greater, or
/// equal and at a lower position. No two tie, so the order in which threads run never shows.
namespace samebits::sampling {

using namespace lang;  // NOLINT(google-build-using-namespace)

inline constexpr int kGroupSize = 256;
inline constexpr int kLanes = 16;
/// Rows of keys are padded to whole blocks, with the lowest key.
inline constexpr int kBlock = 32;
/// The length of the runs that are sorted by counting, before any merge.
inline constexpr int kRun = 256;
inline constexpr int kMergedPerThread = 16;
/// `refine` has a thread for each result.
inline constexpr int kMostRefined = kGroupSize;

using Position = std::int32_t;
using Positions = Value<Position, kLanes>;

/// How many elements of the vectors numbered [begin, end) are ahead of the given one.
template <class Key>
Int count_ahead(Value<Key> key, Int position, const Readable<Key>& keys, const auto& positions_of, Int begin,
                Int end) {
  Var<Position, kLanes> counts = 0;
  for_(begin, end, [&](Int vector) {
    const auto others = keys.template load<kLanes>(vector);
    counts += cast<Position>((others > key) | ((others == key) & (positions_of(vector) < position)));
  });
  const Positions lanes = counts;
  Int total = lanes[0];
  for (int lane = 1; lane < kLanes; ++lane) total = total + lanes[lane];
  return total;
}

/// Sorts each run. A thread moves one element, to the place that the count of those ahead of it gives.
template <class Key>
void sort_runs(In<Key> keys, Out<Key> sorted, Out<Position> positions, Int length, Int padded_length) {
  if_(global_index() < sorted.size(), [&] {
    const Int row = global_index() / length;
    const Int position = global_index() - row * length;
    const Int run = position / kRun * kRun;
    const Int row_start = row * padded_length;
    const Value<Key> key = keys[row_start + position];

    const Positions lanes(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
    const auto positions_of = [&](Int vector) { return lanes + (vector * kLanes - row_start); };
    const Int begin = (row_start + run) / kLanes;
    const Int end = begin + minimum(padded_length - run, kRun) / kLanes;
    const Int place = row * length + run + count_ahead(key, position, keys, positions_of, begin, end);
    sorted[place] = key;
    positions[place] = position;
  });
}

/// Merges neighbouring runs. A thread bisects to find where its share of the output starts in each of the
/// two.
template <class Key>
void merge_runs(In<Key> keys, In<Position> positions, Out<Key> merged, Out<Position> merged_positions,
                Int rows, Int length, Int run) {
  const Int threads_per_row = (length - 1) / kMergedPerThread + 1;
  const Int row = global_index() / threads_per_row;
  if_(row < rows, [&] {
    const Int first = (global_index() - row * threads_per_row) * kMergedPerThread;
    const Int pair = (first / run & ~1) * run;
    const Int earlier = first - pair;  // what other threads write of this pair
    const Int left_size = minimum(length - pair, run);
    const Int right_size = minimum(length - pair - left_size, run);
    const Int start = row * length + pair;
    const Int middle = start + left_size;
    const Int end = middle + right_size;

    Var<Position> low = maximum(earlier - right_size, 0);
    Var<Position> high = minimum(earlier, left_size);
    while_([&] { return low < high; },
           [&] {
             const Int taken = low + (high - low) / 2;
             const auto takes_more = keys[start + taken] >= keys[middle + (earlier - taken - 1)];
             low = where(takes_more, taken + 1, low);
             high = where(takes_more, high, taken);
           });

    Var<Position> left = start + low;
    Var<Position> right = middle + (earlier - low);
    const Int begin = start + earlier;
    for_(begin, begin + minimum(end - begin, kMergedPerThread), [&](Int place) {
      const auto left_is_ahead = keys[minimum(left, end - 1)] >= keys[minimum(right, end - 1)];
      const auto takes_left = (left < middle) & ((right == end) | left_is_ahead);
      const Int source = where(takes_left, left, right);
      merged[place] = keys[source];
      merged_positions[place] = positions[source];
      left += cast<Position>(takes_left);
      right += cast<Position>(!takes_left);
    });
  });
}

/// Finds a row's first k elements, in one group, given its blocks as ranked by their maxima. Those elements
/// lie in the first k blocks and are no less than the last of those maxima, which few others pass.
template <class Key>
void refine(In<Key> keys, In<Key> maxima, In<Position> blocks, Out<Key> best, Out<Position> best_positions,
            Int k, Int padded_length, Int ranked_blocks) {
  // The pool holds the best so far and what passes in one round. It must fit WebGPU's 16 KiB.
  constexpr int kBlocksPerRound = 28;
  constexpr int kCapacity = kMostRefined + kBlocksPerRound * kBlock + kLanes;
  const Shared<Key> pool(kCapacity);
  const Shared<Position> pool_positions(kCapacity);
  const Shared<Position> pool_size(1);
  const Shared<Position> leaders(kMostRefined);

  const Int thread = thread_index();
  const Int row_start = group_index() * padded_length;
  const Int first_block = group_index() * ranked_blocks;
  const Value<Key> threshold = maxima[first_block + k - 1];
  const auto put = [&](Int slot, Value<Key> key, Int position) {
    pool[slot] = key;
    pool_positions[slot] = position;
  };
  const auto positions_of = [&](Int vector) { return pool_positions.load<kLanes>(vector); };

  if_(thread == 0, [&] { pool_size[0] = 0; });
  for_(0, k, kBlocksPerRound, [&](Int done) {
    barrier();
    for_(thread, minimum(k - done, kBlocksPerRound) * kBlock, kGroupSize, [&](Int i) {
      const Int position = blocks[first_block + done + i / kBlock] * kBlock + i % kBlock;
      const Value<Key> key = keys[row_start + position];
      if_(key >= threshold, [&] { put(pool_size.atomic_add(0, 1), key, position); });
    });
    barrier();
    const Int size = pool_size[0];
    if_(thread < kLanes, [&] { put(size + thread, std::numeric_limits<Key>::lowest(), INT32_MAX); });
    barrier();
    for_(thread, size, kGroupSize, [&](Int slot) {
      const Int position = pool_positions[slot];
      const Int rank = count_ahead<Key>(pool[slot], position, pool, positions_of, 0, (size - 1) / kLanes + 1);
      if_(rank < k, [&] { leaders[rank] = position; });
    });
    barrier();
    if_(thread < minimum(size, k), [&] { put(thread, keys[row_start + leaders[thread]], leaders[thread]); });
    if_(thread == 0, [&] { pool_size[0] = minimum(size, k); });
  });
  if_(thread < k, [&] {
    best[group_index() * k + thread] = pool[thread];
    best_positions[group_index() * k + thread] = pool_positions[thread];
  });
}

}  // namespace samebits::sampling
