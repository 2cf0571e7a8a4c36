#pragma once

#include <cstdint>
#include <limits>

#include "samebits/kernel.h"

/// The kernel that finds the greatest in long rows of integer keys. One element is *ahead* of another if its
/// key is greater, or equal and at a lower position. No two tie, so the order in which threads run never
/// shows.
namespace samebits::sampling {

using namespace lang;  // NOLINT(google-build-using-namespace)

inline constexpr int kGroupSize = 256;
inline constexpr int kLanes = 16;
/// Rows of keys are padded to whole blocks, with the lowest key.
inline constexpr int kBlock = 32;
/// `refine` has a thread for each result.
inline constexpr int kMostRefined = kGroupSize;

using Position = std::int32_t;
using Positions = Value<Position, kLanes>;

/// How many elements of the first `vectors` vectors are ahead of the given one.
template <class Key>
Int count_ahead(Value<Key> key, Int position, const Readable<Key>& keys, const Readable<Position>& positions,
                Int vectors) {
  Var<Position, kLanes> counts = 0;
  for_(0, vectors, [&](Int vector) {
    const auto others = keys.template load<kLanes>(vector);
    counts +=
        cast<Position>((others > key) | ((others == key) & (positions.load<kLanes>(vector) < position)));
  });
  const Positions lanes = counts;
  Int total = lanes[0];
  for (int lane = 1; lane < kLanes; ++lane) total = total + lanes[lane];
  return total;
}

/// Finds a row's first k elements, in one group, given its first k blocks as ranked by their maxima. Those
/// elements lie in these blocks and are no less than the last of those maxima, which few others pass.
template <class Key>
void refine(In<Key> keys, In<Key> maxima, In<Position> blocks, Out<Position> best, Int k, Int blocks_in_row) {
  // The pool holds the best so far and what passes in one round. It must fit WebGPU's 16 KiB.
  constexpr int kBlocksPerRound = 28;
  constexpr int kCapacity = kMostRefined + kBlocksPerRound * kBlock + kLanes;
  const Shared<Key> pool(kCapacity);
  const Shared<Position> pool_positions(kCapacity);
  const Shared<Position> pool_size(1);
  const Shared<Position> leaders(kMostRefined);

  const Int thread = thread_index();
  const Int row_start = group_index() * blocks_in_row * kBlock;
  const Int first_block = group_index() * k;
  const Value<Key> threshold = maxima[group_index() * blocks_in_row + blocks[first_block + k - 1]];
  const auto put = [&](Int slot, Value<Key> key, Int position) {
    pool[slot] = key;
    pool_positions[slot] = position;
  };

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
      const Int rank = count_ahead<Key>(pool[slot], position, pool, pool_positions, (size - 1) / kLanes + 1);
      if_(rank < k, [&] { leaders[rank] = position; });
    });
    barrier();
    if_(thread < minimum(size, k), [&] { put(thread, keys[row_start + leaders[thread]], leaders[thread]); });
    if_(thread == 0, [&] { pool_size[0] = minimum(size, k); });
  });
  if_(thread < k, [&] { best[group_index() * k + thread] = pool_positions[thread]; });
}

}  // namespace samebits::sampling
