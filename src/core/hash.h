#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>

namespace samebits {

/// Mixes integers into a hash that is the same in every process.
template <std::integral... Words>
constexpr std::size_t hash_all(Words... words) {
  std::uint64_t state = 0x243F'6A88'85A3'08D3;
  ((state = (state ^ static_cast<std::uint64_t>(words)) * 0x9E37'79B9'7F4A'7C15, state ^= state >> 29), ...);
  return state;
}

}  // namespace samebits
