#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "samebits/dtype.h"

/// Inputs on which a device that breaks the contract is likely to show it. Values are zero-extended bits.
namespace samebits::probe {

/// The values of an operation's operand number `column`. Up to half of the rows pair the dtype's special
/// values with each other, and the rest come from the seed.
std::vector<std::uint64_t> sample_column(DType dtype, std::size_t rows, int column, std::uint64_t seed = 0);

/// Seeded values whose sums stay finite.
std::vector<std::uint64_t> moderate_samples(DType dtype, std::size_t count, std::uint64_t seed);

/// Whether both are the same value as the contract sees it: the same bits, or NaN.
bool is_same_value(DType dtype, std::uint64_t a, std::uint64_t b);

}  // namespace samebits::probe
