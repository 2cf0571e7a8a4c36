// The radix sort of a CPU, whose one thread takes the elements in turn and keeps the next place of each
// digit.

#include <cstdint>

#include "sorting/kernels.h"
#include "sorting/parameters.h"

namespace samebits::sorting {
namespace {

using Counters = Local<std::int32_t>;

/// Gives the counter's value, and adds one to it.
Int take_next(const Counters& counters, Int index) {
  const Int next = counters[index];
  counters[index] = next + 1;
  return next;
}

template <class Word>
struct CpuRadix {
  static constexpr int kLanes = 16;

  static void clear(const Counters& counters) {
    for_(0, counters.size() / kLanes, [&](Int i) { counters.store(i, Value<std::int32_t, kLanes>(0)); });
  }

  /// Keys and positions go back and forth between the halves of two arrays, which stay in the cache.
  static void sort_tiles(const Order& order, const Radix& radix) {
    const WholeRows<Word> io(order);
    const int passes = bit_width(order.dtype) / radix.digit_bits;
    const Local<Word> keys(2 * radix.tile);
    const Local<std::uint16_t> positions(2 * radix.tile);
    const Counters counters(passes * radix.digits());
    const auto counter_of = [&](Value<Word> key, Int pass) {
      return pass * radix.digits() + digit_of(radix, key, pass * radix.digit_bits);
    };

    const Int start = group_index() * io.length;
    clear(counters);
    for_(0, io.length, [&](Int i) {
      const Value<Word> key = key_of(order, io.elements[start + i]);
      keys[i] = key;
      positions[i] = cast<std::uint16_t>(i);
      for (int pass = 0; pass < passes; ++pass) counters[counter_of(key, pass)] += 1;
    });

    Var<std::int32_t> half = 0;
    for_(0, passes, [&](Int pass) {
      // A digit that all keys share would move none.
      if_(counters[counter_of(keys[0], pass)] < io.length, [&] {
        const Int from = half;
        half = io.length - from;
        Var<std::int32_t> next = half;
        for_(pass * radix.digits(), (pass + 1) * radix.digits(), [&](Int counter) {
          const Int count = counters[counter];
          counters[counter] = next;
          next += count;
        });
        for_(from, from + io.length, [&](Int i) {
          const Value<Word> key = keys[i];
          const Int place = take_next(counters, counter_of(key, pass));
          keys[place] = key;
          positions[place] = positions[i];
        });
      });
    });

    for_(0, io.count, [&](Int i) {
      const Int position = cast<std::int32_t>(positions[half + i]);
      io.results.store(group_index() * io.count + i, io.result_for(start, position));
    });
  }

  /// Calls `body(index, digit)` for each element in turn. A tile's digits are worked out first, in vectors.
  static void for_each_digit(const Chunk<Word>& chunk, const Radix& radix, const auto& body) {
    const Local<std::uint16_t> digits(radix.tile + kLanes);
    chunk.for_each_tile([&](Int start, Int size) {
      const Int end = start + size;
      const Int origin = start & -kLanes;
      for_(start / kLanes, end / kLanes, [&](Int i) {
        const auto elements = chunk.elements.template load_vector<kLanes>(i);
        digits.store(i - start / kLanes, cast<std::uint16_t>(chunk.digit(elements)));
      });
      for_(end & -kLanes, end,
           [&](Int i) { digits[i - origin] = cast<std::uint16_t>(chunk.digit(chunk.elements[i])); });
      for_(start, end, [&](Int i) { body(i, cast<std::int32_t>(digits[i - origin])); });
    });
  }

  static void count_digits(const Order& order, const Radix& radix) {
    const Chunk<Word> chunk(order, radix);
    const Out<std::int32_t> counts(recording::AsParameter{});
    const Counters counters(radix.digits());
    clear(counters);
    for_each_digit(chunk, radix, [&](Int /*index*/, Int digit) { counters[digit] += 1; });
    const int vectors = radix.digits() / kLanes;
    for_(0, vectors, [&](Int i) { counts.store(group_index() * vectors + i, counters.load<kLanes>(i)); });
  }

  static void move_by_digit(const Order& order, const Radix& radix, bool is_first) {
    const Chunk<Word> chunk(order, radix);
    const Move<Word> move(order, is_first);
    const Counters places(radix.digits());
    Var<std::int32_t> digit_start = chunk.row_start;
    for_(0, radix.digits() / kLanes, [&](Int vector) {
      const auto totals = move.template totals<kLanes>(chunk, radix, vector);
      for (int lane = 0; lane < kLanes; ++lane) {
        places[vector * kLanes + lane] = digit_start + totals.before_chunk[lane];
        digit_start += totals.in_row[lane];
      }
    });

    // Write-combining: a digit's elements wait until they fill a vector of the output. Stored one by one,
    // they would evict each other's cache lines whenever the digits are equally common.
    const Local<Word> elements(radix.digits() * kLanes);
    const Local<std::int32_t> positions(move.positions ? radix.digits() * kLanes : 1);
    const Counters firsts(radix.digits());
    for_(0, radix.digits() / kLanes, [&](Int i) { firsts.store(i, places.load<kLanes>(i)); });
    const auto slot_of = [](Int digit, Int place) { return digit * kLanes + (place & (kLanes - 1)); };
    // The vectors at the ends of a digit's places are shared with other digits or chunks.
    const auto store_singly = [&](Int digit, Int start, Int end) {
      for_(maximum(start, Int(firsts[digit])), end, [&](Int place) {
        move.elements.store(place, elements[slot_of(digit, place)]);
        if (move.positions) (*move.positions)[place] = positions[slot_of(digit, place)];
      });
    };

    for_each_digit(chunk, radix, [&](Int i, Int digit) {
      const Int place = take_next(places, digit);
      elements[slot_of(digit, place)] = chunk.elements[i];
      if (move.positions) positions[slot_of(digit, place)] = move.position_at(chunk, i);
      if_((place & (kLanes - 1)) == kLanes - 1, [&] {
        const auto store_whole = [&] {
          move.elements.store_vector(place / kLanes, elements.template load<kLanes>(digit));
          if (move.positions) move.positions->store(place / kLanes, positions.load<kLanes>(digit));
        };
        const Int first = place - (kLanes - 1);
        if_(first >= firsts[digit], store_whole, [&] { store_singly(digit, first, place + 1); });
      });
    });
    for_(0, radix.digits(), [&](Int digit) {
      const Int end = places[digit];
      store_singly(digit, end & -kLanes, end);
    });
  }

  static constexpr RadixKernels kKernels{sort_tiles, count_digits, move_by_digit};
};

}  // namespace

RadixKernels cpu_radix_kernels(DType dtype) {
  return bit_width(dtype) == 64 ? CpuRadix<std::uint64_t>::kKernels : CpuRadix<std::uint32_t>::kKernels;
}

}  // namespace samebits::sorting
