#include "ops/philox.h"

#include <cstdint>

#include "samebits/ops/operators.h"

namespace samebits::ops {

std::array<Array, 4> philox(std::array<Array, 4> counter, std::array<Array, 2> key) {
  constexpr std::uint32_t kRounds = 10;
  constexpr std::array<std::uint32_t, 2> kMultipliers{0xD251'1F53, 0xCD9E'8D57};
  constexpr std::array<std::uint32_t, 2> kKeySteps{0x9E37'79B9, 0xBB67'AE85};
  for (std::uint32_t round = 0; round < kRounds; ++round) {
    const auto& [a, b, c, d] = counter;
    counter = {multiply_high(c, kMultipliers[1]) ^ b ^ (key[0] + round * kKeySteps[0]), c * kMultipliers[1],
               multiply_high(a, kMultipliers[0]) ^ d ^ (key[1] + round * kKeySteps[1]), a * kMultipliers[0]};
  }
  return counter;
}

}  // namespace samebits::ops
