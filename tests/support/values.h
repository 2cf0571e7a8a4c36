#pragma once

#include <cstdint>
#include <iterator>
#include <vector>

#include "samebits/dtype.h"

/// Test inputs, as zero-extended bits. They are the same on every machine.
namespace samebits::test {

using Bits = std::vector<std::uint64_t>;

/// SplitMix64. The standard library's distributions differ between its implementations.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  std::uint64_t next();
  /// In [low, high].
  int between(int low, int high) { return low + static_cast<int>(next() % (high - low + 1)); }
  bool percent(int chance) { return between(0, 99) < chance; }
  /// Roughly normal, with deviation 1.
  double bell();

  template <class Range>
  auto pick(const Range& choices) {
    return *(std::begin(choices) + next() % std::size(choices));
  }
  template <class T>
  T pick(std::initializer_list<T> choices) {
    return pick<std::initializer_list<T>>(choices);
  }

 private:
  std::uint64_t state_;
};

/// The values at which operations go wrong: zeros, extremes, subnormals, ties, infinities and NaN.
Bits special_values(DType dtype);

enum class Mix : std::uint8_t {
  Ordinary,    ///< floats with deviation 2, and small integers
  FewSpecial,  ///< ordinary, with a special value here and there
  Wild,        ///< special values, random bits and ordinary values alike
};

Bits random_values(DType dtype, std::int64_t count, Mix mix, Random& random);

bool is_nan(std::uint64_t bits, DType dtype);

}  // namespace samebits::test
