// An element's place is the count of those that come before it. That takes no branch, and suits vectors.

#include <cstdint>
#include <limits>
#include <type_traits>
#include <utility>

#include "sorting/kernels.h"
#include "sorting/parameters.h"

namespace samebits::sorting {
namespace {

template <class T, int kLanes>
Value<T, kLanes> vector_from(const auto& lane_at) {
  return [&]<int... kLane>(std::integer_sequence<int, kLane...>) {
    return Value<T, kLanes>(Value<T>(lane_at(kLane))...);
  }(std::make_integer_sequence<int, kLanes>());
}

/// The places of the `kLanes` keys from `first` on, in the row [begin, end). A tie goes to the earlier key.
template <int kLanes, class Key>
Value<Key, kLanes> places_of(const Readable<Key>& keys, Int first, Int begin, Int end) {
  const auto own = vector_from<Key, kLanes>([&](int lane) { return keys[first + lane]; });
  Var<Key, kLanes> places = cast<Key>(first - begin);
  for_(begin, first, [&](Int i) { places -= cast<Key>(own < keys[i]); });
  if constexpr (kLanes > 1) {
    const auto lanes = vector_from<Key, kLanes>([](int lane) { return lane; });
    for_(first, minimum(first + kLanes, end), [&](Int i) {
      places += cast<Key>((keys[i] < own) | ((keys[i] == own) & (cast<Key>(i - first) < lanes)));
    });
  }
  for_(first + kLanes, end, [&](Int i) { places += cast<Key>(keys[i] < own); });
  return places;
}

}  // namespace

template <class Word, int kLanes>
void sort_short_rows(const Order& order) {
  // x86 compares only signed vectors.
  using Key = std::make_signed_t<Word>;
  const WholeRows<Word> io(order);
  // The last vector may reach past the rows. Those lanes' places are not used.
  const Shared<Key> keys(kLongestShortRow + kLanes);

  const Int first_row = group_index() * (kLongestShortRow / io.length);
  const Int start = first_row * io.length;
  const Int rows = minimum(io.elements.size() - start, kLongestShortRow) / io.length;
  for_(thread_index(), rows * io.length, group_size(), [&](Int i) {
    keys[i] = bitcast<Key>(key_of(order, io.elements[start + i])) ^ std::numeric_limits<Key>::lowest();
  });
  barrier();

  const Int vectors_in_row = (io.length - 1) / kLanes + 1;
  for_(thread_index(), rows * vectors_in_row, group_size(), [&](Int vector) {
    const Int row = vector / vectors_in_row;
    const Int first = (vector - row * vectors_in_row) * kLanes;
    const Int begin = row * io.length;
    const auto places =
        cast<std::int32_t>(places_of<kLanes, Key>(keys, begin + first, begin, begin + io.length));
    for (int lane = 0; lane < kLanes; ++lane) {
      const Int position = first + lane;
      if_((position < io.length) & (places[lane] < io.count), [&] {
        io.results.store((first_row + row) * io.count + places[lane], io.result_for(start + begin, position));
      });
    }
  });
}

template void sort_short_rows<std::uint32_t, 1>(const Order&);
template void sort_short_rows<std::uint64_t, 1>(const Order&);
template void sort_short_rows<std::uint32_t, 16>(const Order&);
template void sort_short_rows<std::uint64_t, 16>(const Order&);

}  // namespace samebits::sorting
