#include "probe/samples.h"

#include <array>
#include <limits>

#include "core/dtypes.h"
#include "core/float_mode.h"
#include "host/scalar.h"

namespace samebits::probe {
namespace {

using Bits = std::uint64_t;

// SplitMix64, which gives the same numbers with every standard library.
Bits next_random(Bits& state) {
  Bits z = state += 0x9E3779B97F4A7C15U;
  z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9U;
  z = (z ^ (z >> 27)) * 0x94D049BB133111EBU;
  return z ^ (z >> 31);
}

Bits value_mask(DType dtype) { return dtype == DType::Bool ? 1 : bit_mask(dtype); }
Bits sign_bit(DType dtype) { return Bits{1} << (bit_width(dtype) - 1); }

std::vector<Bits> special_integers(DType dtype) {
  const std::int64_t width = bit_width(dtype);
  std::vector<Bits> values{lowest_bits(dtype), lowest_bits(dtype) + 1, highest_bits(dtype), sign_bit(dtype)};
  for (const std::int64_t small :
       std::array<std::int64_t, 12>{0, 1, -1, 2, -2, 3, 7, -7, 255, width - 1, width, 465}) {
    values.push_back(small);
  }
  // Ties and near-ties of the conversions to floats.
  for (const Bits tie :
       std::array<Bits, 6>{0x801, 0x1000001, 0x1000003, 0x1010001, 0x20000000000001, 0x1000001000000001}) {
    values.push_back(tie);
  }
  return values;
}

std::vector<Bits> special_floats(DType dtype) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const Bits one = host::bits_of(1.0, dtype);
  const Bits smallest_normal = host::bits_of(2.0, dtype) - one;
  const Bits sign = sign_bit(dtype);
  std::vector<Bits> values{0,       sign,    1,        sign | 1,       smallest_normal - 1, smallest_normal,
                           one - 1, one + 1, sign - 1, bit_mask(dtype)};
  values.push_back(highest_bits(dtype) - 1);
  for (const double value :
       {kInfinity, -kInfinity, 1.0, -1.0, 2.0, 3.0, 0.5, -0.5, 2.5, -1.5, 0.1, 89.0, -100.0}) {
    values.push_back(host::bits_of(value, dtype));
  }
  if (is_narrow_float(dtype)) return values;
  // Ties, overflows and subnormals of the narrower types, and the ends of the integers' ranges.
  for (const double value :
       {0x1.01p0, 0x1.03p0, 0x1.010002p0, 0x1.0100000001p0, 2049.0, 65519.0, 65520.0, 464.0, 465.0, 0x1p-25,
        0x1.8p-24, 0x1p-134, 0x1.0002p-134, 0x1.ffp127, 0x1p31, -0x1p63}) {
    values.push_back(host::bits_of(value, dtype));
  }
  return values;
}

Bits seeded_value(DType dtype, bool is_moderate, Bits& state) {
  const Bits bits = next_random(state);
  if (!is_moderate) return bits;
  if (!is_float(dtype)) return static_cast<std::int64_t>(bits) >> (next_random(state) % 64);
  const double unit = static_cast<double>(static_cast<std::int64_t>(bits)) * 0x1p-63;
  return host::bits_of(unit * static_cast<double>(1 << (next_random(state) % 5)), dtype);
}

}  // namespace

std::vector<Bits> sample_column(DType dtype, std::size_t rows, int column, std::uint64_t seed) {
  const StandardFloatMode mode;
  const std::vector<Bits> special = is_float(dtype) ? special_floats(dtype) : special_integers(dtype);
  const std::size_t count = special.size();
  Bits state = next_random(seed) + column;
  std::vector<Bits> values(rows);
  for (std::size_t row = 0; row < rows; ++row) {
    const bool is_special = row < rows / 2 && row < count * count;
    values[row] = is_special ? special[(row + column * (row / count + column)) % count]
                             : seeded_value(dtype, row % 4 != 0, state);
    values[row] &= value_mask(dtype);
  }
  if (dtype == DType::Bool) {
    for (std::size_t row = 0; row < rows / 2; ++row) values[row] = (row >> column) & 1;
  }
  return values;
}

std::vector<Bits> moderate_samples(DType dtype, std::size_t count, std::uint64_t seed) {
  const StandardFloatMode mode;
  std::vector<Bits> values(count);
  for (Bits& value : values) value = seeded_value(dtype, true, seed) & value_mask(dtype);
  return values;
}

bool is_same_value(DType dtype, Bits a, Bits b) {
  const auto is_nan = [&](Bits bits) {
    return host::evaluate(Op::IsNan, dtype, DType::Bool, {&bits, 1}) != 0;
  };
  return a == b || (is_float(dtype) && is_nan(a) && is_nan(b));
}

}  // namespace samebits::probe
