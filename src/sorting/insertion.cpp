// One thread keeps the first few elements in order. Most of a row is turned away by a single comparison.

#include <cstdint>

#include "sorting/kernels.h"
#include "sorting/parameters.h"

namespace samebits::sorting {

template <class Word>
void select_by_insertion(const Order& order) {
  const WholeRows<Word> io(order);
  // The list starts at 1. No key gets past the 0 before it.
  const Local<Word> keys(kMostInserted + 1);
  const Local<std::int32_t> positions(kMostInserted + 1);
  keys[0] = 0;

  const Int start = group_index() * io.length;
  const auto key_at = [&](Int position) { return key_of(order, io.elements[start + position]); };
  const auto insert = [&](Value<Word> key, Int position, Int last) {
    Var<std::int32_t> place = last;
    while_([&] { return key < keys[place - 1]; },
           [&] {
             keys[place] = keys[place - 1];
             positions[place] = positions[place - 1];
             place -= 1;
           });
    keys[place] = key;
    positions[place] = position;
  };

  for_(0, io.count, [&](Int i) { insert(key_at(i), i, i + 1); });
  for_(io.count, io.length, [&](Int i) {
    const Value<Word> key = key_at(i);
    if_(key < keys[io.count], [&] { insert(key, i, io.count); });
  });
  for_(0, io.count, [&](Int i) {
    io.results.store(group_index() * io.count + i, io.result_for(start, positions[i + 1]));
  });
}

template void select_by_insertion<std::uint32_t>(const Order&);
template void select_by_insertion<std::uint64_t>(const Order&);

}  // namespace samebits::sorting
