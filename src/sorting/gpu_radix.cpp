// The radix sort of a GPU. A workgroup puts a tile in the order of a digit, through shared memory, so that
// neighbouring threads then store to neighbouring places.

#include <algorithm>
#include <cstdint>
#include <vector>

#include "sorting/kernels.h"
#include "sorting/parameters.h"

namespace samebits::sorting {
namespace {

/// The sum of `x` over the workgroup's earlier threads. A barrier must come between two calls.
Int sum_of_earlier(Int x) {
  const int warps = group_size() / kWarpSize;
  const Shared<std::int32_t> warp_totals(warps);
  const Int running = warp_cumulative_sum(x);
  if_(lane_index() == kWarpSize - 1, [&] { warp_totals[warp_index()] = running; });
  barrier();
  Int sum = running - x;
  for (int warp = 0; warp + 1 < warps; ++warp) sum = sum + where(warp < warp_index(), warp_totals[warp], 0);
  return sum;
}

/// A tile in a workgroup's registers. Each sub-warp of 16 threads holds one stretch of it:
///
///     slots      0 .. 15   16 .. 31   ...   16 n .. 16 n + 15   ...
///     sub-warp   0         0                1
///     item       0         1                0                         with n items to a thread
class Tile {
 public:
  /// Where the items go, and the slots that the digit with this thread's number then fills.
  struct Ranking {
    std::vector<Int> slots;
    Int digit_start;
    Int digit_count;
  };

  explicit Tile(const Radix& radix)
      : radix_(radix),
        items_(radix.tile / radix.threads),
        subwarps_(radix.threads / kSubwarp),
        memory_(std::max(radix.tile, subwarps_ * radix.digits())) {}

  [[nodiscard]] int items() const { return items_; }
  [[nodiscard]] Int slot(int item) const { return (subwarp_ * items_ + item) * kSubwarp + lane_; }

  /// `at(slot)` for each item. Slots past `size` repeat the last.
  [[nodiscard]] auto load(Int size, const auto& at) const {
    std::vector<decltype(at(size))> values;
    values.reserve(items_);
    for (int item = 0; item < items_; ++item) values.push_back(at(minimum(slot(item), size - 1)));
    return values;
  }

  /// The stable order by `digit_at(item)`, in which the slots past `size` stay last.
  ///
  /// A sub-warp has a cell for each digit. Its high half counts the earlier items with that digit, and in its
  /// low half each thread whose present item has the digit sets a bit. Unlike ballots, that is quick on
  /// WebGPU.
  [[nodiscard]] Ranking rank(Int size, const auto& digit_at) const {
    const auto column = [&](int subwarp) { return subwarp * radix_.digits() + thread_index(); };
    for (int subwarp = 0; subwarp < subwarps_; ++subwarp) memory_[column(subwarp)] = 0;
    barrier();

    const Bits own_bit = 1 << cast<std::uint32_t>(lane_);
    std::vector<Int> cells;
    std::vector<Int> slots;
    for (int item = 0; item < items_; ++item) {
      const Int cell =
          subwarp_ * radix_.digits() + where(slot(item) < size, digit_at(item), radix_.digits() - 1);
      memory_.atomic_add(cell, own_bit);
      barrier();
      const Bits state = memory_[cell];
      barrier();
      const Bits peers = state & ((1 << kSubwarp) - 1);
      const Int earlier_peers = popcount(peers & (own_bit - 1));
      // The last of the peers turns their bits into a count.
      if_(peers < 2 * own_bit,
          [&] { memory_.atomic_add(cell, (cast<std::uint32_t>(earlier_peers + 1) << kSubwarp) - peers); });
      cells.push_back(cell);
      slots.push_back(cast<std::int32_t>(state >> kSubwarp) + earlier_peers);
    }
    barrier();

    // Each cell becomes the first slot of its items.
    std::vector<Bits> counted{0};
    for (int subwarp = 0; subwarp < subwarps_; ++subwarp)
      counted.push_back(counted.back() + (memory_[column(subwarp)] >> kSubwarp));
    const Int count = cast<std::int32_t>(counted.back());
    const Int start = sum_of_earlier(count);
    for (int subwarp = 0; subwarp < subwarps_; ++subwarp)
      memory_[column(subwarp)] = cast<std::uint32_t>(start) + counted[subwarp];
    barrier();
    for (int item = 0; item < items_; ++item)
      slots[item] = slots[item] + cast<std::int32_t>(memory_[cells[item]]);
    barrier();
    return {slots, start, count};
  }

  /// Moves the items to their new slots, 32 bits at a time.
  template <class T>
  void reorder(std::vector<Value<T>>& values, const Ranking& ranking) const {
    std::vector<Value<T>> moved(items_, Value<T>(0));
    for (int shift = 0; shift < bit_width(dtype_of<T>); shift += 32) {
      for (int item = 0; item < items_; ++item)
        memory_[ranking.slots[item]] = cast<std::uint32_t>(values[item] >> shift);
      barrier();
      for (int item = 0; item < items_; ++item)
        moved[item] = moved[item] | cast<T>(memory_[slot(item)]) << shift;
      barrier();
    }
    values = moved;
  }

 private:
  using Bits = Value<std::uint32_t>;
  static constexpr int kSubwarp = 16;

  Radix radix_;
  int items_;
  int subwarps_;
  Shared<std::uint32_t> memory_;
  Int subwarp_ = thread_index() / kSubwarp;
  Int lane_ = thread_index() % kSubwarp;
};

template <class Word>
struct GpuRadix {
  static void sort_tiles(const Order& order, const Radix& radix) {
    const WholeRows<Word> io(order);
    const Tile tile(radix);
    const Int start = group_index() * io.length;
    const auto loaded = tile.load(io.length, [&](Int slot) { return io.elements[start + slot]; });
    std::vector<Var<Word>> elements(loaded.begin(), loaded.end());
    const auto slots = tile.load(io.length, [](Int slot) { return slot; });
    std::vector<Var<std::int32_t>> positions(slots.begin(), slots.end());

    for_(0, bit_width(order.dtype), radix.digit_bits, [&](Int shift) {
      const Tile::Ranking ranking = tile.rank(
          io.length, [&](int item) { return digit_of(radix, key_of(order, elements[item].get()), shift); });
      const auto reorder = [&]<class T>(std::vector<Var<T>>& variables) {
        std::vector<Value<T>> values(variables.begin(), variables.end());
        tile.reorder(values, ranking);
        std::copy(values.begin(), values.end(), variables.begin());
      };
      reorder(elements);
      if (order.gives_positions) reorder(positions);
    });

    for (int item = 0; item < tile.items(); ++item) {
      if_(tile.slot(item) < io.count, [&] {
        io.results.store(group_index() * io.count + tile.slot(item),
                         order.gives_positions ? cast<Word>(positions[item]) : elements[item].get());
      });
    }
  }

  static void count_digits(const Order& order, const Radix& radix) {
    const Chunk<Word> chunk(order, radix);
    const Out<std::int32_t> counts(recording::AsParameter{});
    const Shared<std::int32_t> counters(radix.digits());
    counters[thread_index()] = 0;
    barrier();
    chunk.for_each_tile([&](Int start, Int size) {
      // All the loads come first, so that they are in flight together.
      std::vector<Value<Word>> elements;
      for (int first = 0; first < radix.tile; first += radix.threads)
        elements.push_back(chunk.elements[start + minimum(first + thread_index(), size - 1)]);
      for (int first = 0; first < radix.tile; first += radix.threads) {
        const Int digit = chunk.digit(elements[first / radix.threads]);
        if_(first + thread_index() < size, [&] { counters.atomic_add(digit, 1); });
      }
    });
    barrier();
    counts[group_index() * radix.digits() + thread_index()] = counters[thread_index()];
  }

  static void move_by_digit(const Order& order, const Radix& radix, bool is_first) {
    const Chunk<Word> chunk(order, radix);
    const Move<Word> move(order, is_first);
    const Tile tile(radix);
    // By digit, the way from a slot of the reordered tile to its place in the array.
    const Shared<std::int32_t> offsets(radix.digits());

    const auto totals = move.template totals<1>(chunk, radix, thread_index());
    Var<std::int32_t> next_place = chunk.row_start + sum_of_earlier(totals.in_row) + totals.before_chunk;
    chunk.for_each_tile([&](Int start, Int size) {
      auto elements = tile.load(size, [&](Int slot) { return chunk.elements[start + slot]; });
      const Tile::Ranking ranking = tile.rank(size, [&](int item) { return chunk.digit(elements[item]); });
      offsets[thread_index()] = next_place - ranking.digit_start;
      next_place += ranking.digit_count;

      std::vector<Int> positions;
      if (move.positions)
        positions = tile.load(size, [&](Int slot) { return move.position_at(chunk, start + slot); });
      tile.reorder(elements, ranking);
      if (move.positions) tile.reorder(positions, ranking);
      for (int item = 0; item < tile.items(); ++item) {
        const Int place = offsets[chunk.digit(elements[item])] + tile.slot(item);
        if_(tile.slot(item) < size, [&] {
          move.elements.store(place, elements[item]);
          if (move.positions) (*move.positions)[place] = positions[item];
        });
      }
    });
  }

  static constexpr RadixKernels kKernels{sort_tiles, count_digits, move_by_digit};
};

}  // namespace

RadixKernels gpu_radix_kernels(DType dtype) {
  return bit_width(dtype) == 64 ? GpuRadix<std::uint64_t>::kKernels : GpuRadix<std::uint32_t>::kKernels;
}

}  // namespace samebits::sorting
