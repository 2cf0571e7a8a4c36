#include "support/values.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/dtypes.h"
#include "host/scalar.h"

namespace samebits::test {
namespace {

std::uint64_t sign_bit(DType dtype) { return std::uint64_t{1} << (bit_width(dtype) - 1); }

std::uint64_t smallest_normal(DType dtype) { return host::bits_of(2.0, dtype) - host::bits_of(1.0, dtype); }

Bits special_floats(DType dtype) {
  const std::uint64_t one = host::bits_of(1.0, dtype);
  Bits magnitudes{0,   1,       smallest_normal(dtype) - 1, smallest_normal(dtype), one - 1,
                  one, one + 1, highest_bits(dtype) - 1,    highest_bits(dtype),    sign_bit(dtype) - 1};
  for (const double value : {1e-5, 0.5, 1.5, 2.0, 2.5, 3.0, std::numbers::pi, 20.625, 88.75, 104.0, 255.5,
                             465.0, 65520.0, 0x1p31, 0x1p63}) {
    magnitudes.push_back(host::bits_of(value, dtype));
  }
  Bits values = magnitudes;
  for (const std::uint64_t magnitude : magnitudes) values.push_back(magnitude | sign_bit(dtype));
  return values;
}

Bits special_integers(DType dtype) {
  const int width = bit_width(dtype);
  Bits values{lowest_bits(dtype), lowest_bits(dtype) + 1, highest_bits(dtype) - 1, highest_bits(dtype),
              sign_bit(dtype)};
  // Shift counts, and ties and near-ties for the casts to floats.
  const std::initializer_list<std::int64_t> interesting{0,
                                                        1,
                                                        2,
                                                        3,
                                                        7,
                                                        100,
                                                        width - 1,
                                                        width,
                                                        width + 1,
                                                        257,
                                                        2049,
                                                        65520,
                                                        0x100'0001,
                                                        0x101'0001,
                                                        0x1'0000'0000,
                                                        0x20'0000'0000'0001,
                                                        0x1010'0000'0000'0001};
  for (const std::int64_t value : interesting) {
    values.push_back(value & bit_mask(dtype));
    values.push_back(-value & bit_mask(dtype));
  }
  return values;
}

std::uint64_t ordinary_value(DType dtype, Random& random) {
  if (is_float(dtype)) return host::bits_of(2 * random.bell(), dtype);
  if (dtype == DType::Bool) return random.next() & 1;
  return random.between(is_signed_integer(dtype) ? -9 : 0, 12) & bit_mask(dtype);
}

}  // namespace

std::uint64_t Random::next() {
  std::uint64_t z = state_ += 0x9E37'79B9'7F4A'7C15;
  z = (z ^ (z >> 30)) * 0xBF58'476D'1CE4'E5B9;
  z = (z ^ (z >> 27)) * 0x94D0'49BB'1331'11EB;
  return z ^ (z >> 31);
}

double Random::bell() {
  double sum = 0;
  for (int i = 0; i < 3; ++i) sum += static_cast<double>(next() >> 11) * 0x1p-52 - 1;
  return sum;
}

Bits special_values(DType dtype) {
  if (dtype == DType::Bool) return {0, 1};
  Bits values = is_float(dtype) ? special_floats(dtype) : special_integers(dtype);
  std::sort(values.begin(), values.end());
  values.erase(std::unique(values.begin(), values.end()), values.end());
  return values;
}

Bits random_values(DType dtype, std::int64_t count, Mix mix, Random& random) {
  const Bits specials = mix == Mix::Ordinary ? Bits{} : special_values(dtype);
  Bits values(count);
  for (std::uint64_t& value : values) {
    if (mix == Mix::Wild && dtype != DType::Bool && random.percent(35)) {
      value = random.next() & bit_mask(dtype);
    } else {
      value = mix == Mix::Wild && random.percent(50) ? random.pick(specials) : ordinary_value(dtype, random);
    }
  }
  // So few that most rows still reduce to something finite.
  for (std::int64_t i = 0; mix == Mix::FewSpecial && i < std::min<std::int64_t>(count, 3); ++i) {
    const std::uint64_t position = random.next() % count;
    values[position] = random.pick(specials);
  }
  return values;
}

bool is_nan(std::uint64_t bits, DType dtype) {
  return is_float(dtype) && (bits & ~sign_bit(dtype)) > highest_bits(dtype);
}

}  // namespace samebits::test
