#pragma once

#include <cstdint>
#include <optional>

#include "samebits/kernel.h"
#include "sorting/kernels.h"

/// What the sorting kernels share: their parameters, and the keys of elements. Parameters are declared in the
/// order in which they are constructed.
namespace samebits::sorting {

using namespace lang;  // NOLINT(google-build-using-namespace)

inline Int int_parameter() { return Int(recording::scalar_argument(DType::Int32)); }

/// An array of any dtype, whose elements are seen as their zero-extended bits.
template <class Word>
class Words {
 public:
  Words(recording::Role role, DType dtype) : dtype_(dtype), memory_(recording::declare(role, dtype, 0)) {}

  [[nodiscard]] Int size() const { return Int(recording::size_of(memory_)); }

  Value<Word> operator[](Int index) const { return load_vector<1>(index); }

  /// `index` counts whole vectors.
  template <int kLanes>
  [[nodiscard]] Value<Word, kLanes> load_vector(Int index) const {
    const recording::Handle bits =
        reinterpret(recording::load(memory_, index.handle(), kLanes), unsigned_twin(dtype_));
    return Value<Word, kLanes>(recording::convert("astype", bits, dtype_of<Word>));
  }

  void store(Int index, Value<Word> word) const { store_vector(index, word); }

  template <int kLanes>
  void store_vector(Int index, Value<Word, kLanes> words) const {
    const recording::Handle bits = recording::convert("astype", words.handle(), unsigned_twin(dtype_));
    recording::store(memory_, index.handle(), reinterpret(bits, dtype_));
  }

 private:
  [[nodiscard]] recording::Handle reinterpret(recording::Handle value, DType dtype) const {
    return recording::convert(dtype_ == DType::Bool ? "astype" : "bitcast", value, dtype);
  }

  DType dtype_;
  recording::Handle memory_;
};

/// A number as wide as the element, which rises in the order asked for. Kernels move the elements themselves
/// and work this out again, since it does not tell the zeros, or the NaNs, apart.
template <class Word, int kLanes>
Value<Word, kLanes> key_of(const Order& order, Value<Word, kLanes> element) {
  const auto ones = static_cast<Word>(bit_mask(order.dtype));
  const Word sign = ones / 2 + 1;
  Value<Word, kLanes> key = is_signed_integer(order.dtype) ? element ^ sign : element;
  if (is_float(order.dtype)) {
    const Value<Word, kLanes> magnitude = element & (sign - 1);
    // Negating by a mask keeps a CPU from branching on the sign.
    const Value<Word, kLanes> negative = 0 - (element >> (bit_width(order.dtype) - 1));
    key = where(magnitude > highest_bits(order.dtype), ones, (magnitude ^ negative) - negative + sign);
  }
  return order.is_descending ? key ^ ones : key;
}

template <class Word, int kLanes>
Value<std::int32_t, kLanes> digit_of(const Radix& radix, Value<Word, kLanes> key, Int shift) {
  // The mask shows that the shift is in range, which spares a test.
  return cast<std::int32_t>(key >> (cast<Word>(shift) & (8 * sizeof(Word) - 1))) & (radix.digits() - 1);
}

/// The parameters of a kernel that sorts whole rows.
template <class Word>
struct WholeRows {
  explicit WholeRows(const Order& order)
      : elements(recording::Role::Input, order.dtype),
        results(recording::Role::Output, order.gives_positions ? DType::Int32 : order.dtype),
        gives_positions(order.gives_positions) {}

  /// What to store for the element at this position of the row that starts at `start`.
  [[nodiscard]] Value<Word> result_for(Int start, Int position) const {
    return gives_positions ? cast<Word>(position) : elements[start + position];
  }

  Words<Word> elements;
  Words<Word> results;
  Int length = int_parameter();
  Int count = int_parameter();
  bool gives_positions;
};

/// The parameters of both kernels of a pass, and the chunk of this workgroup.
template <class Word>
struct Chunk {
  Chunk(const Order& order, const Radix& radix)
      : elements(recording::Role::Input, order.dtype),
        tiles_in_row((length - 1) / radix.tile + 1),
        order_(order),
        radix_(radix) {}

  template <int kLanes>
  [[nodiscard]] Value<std::int32_t, kLanes> digit(Value<Word, kLanes> element) const {
    return digit_of(radix_, key_of(order_, element), shift);
  }

  /// Calls `body(start, size)` for each of its tiles, where `start` counts from that of the whole array.
  void for_each_tile(const auto& body) const {
    const Int first = number * tiles;
    for_(first, minimum(first + tiles, tiles_in_row), [&](Int tile) {
      body(row_start + tile * radix_.tile, minimum(length - tile * radix_.tile, radix_.tile));
    });
  }

  Words<Word> elements;
  Int length = int_parameter();
  Int tiles = int_parameter();
  Int shift = int_parameter();

  Int tiles_in_row;
  Int chunks_in_row = (tiles_in_row - 1) / tiles + 1;
  /// Within its row.
  Int number = group_index() % chunks_in_row;
  Int row_start = group_index() / chunks_in_row * length;

 private:
  Order order_;
  Radix radix_;
};

/// The further parameters of `move_by_digit`.
template <class Word>
struct Move {
  Move(const Order& order, bool is_first) : elements(recording::Role::Output, order.dtype) {
    if (order.gives_positions && !is_first) old_positions.emplace(recording::AsParameter{});
    if (order.gives_positions) positions.emplace(recording::AsParameter{});
  }

  /// Where in its row the element at this index first stood.
  [[nodiscard]] Int position_at(const Chunk<Word>& chunk, Int index) const {
    return old_positions ? (*old_positions)[index] : index - chunk.row_start;
  }

  template <int kLanes>
  struct Totals {
    Value<std::int32_t, kLanes> in_row;
    Value<std::int32_t, kLanes> before_chunk;
  };

  /// How often the digits of the vector number `digits` occur.
  template <int kLanes>
  [[nodiscard]] Totals<kLanes> totals(const Chunk<Word>& chunk, const Radix& radix, Int digits) const {
    const Int first = group_index() - chunk.number;
    Var<std::int32_t, kLanes> sum = 0;
    const auto add = [&](Int group) {
      sum += counts.load<kLanes>(group * (radix.digits() / kLanes) + digits);
    };
    for_(first, group_index(), add);
    const Value<std::int32_t, kLanes> before_chunk = sum;
    for_(group_index(), first + chunk.chunks_in_row, add);
    return {sum, before_chunk};
  }

  In<std::int32_t> counts{recording::AsParameter{}};
  std::optional<In<std::int32_t>> old_positions;
  Words<Word> elements;
  std::optional<Out<std::int32_t>> positions;
};

}  // namespace samebits::sorting
