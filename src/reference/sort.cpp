#include "reference/sort.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <span>
#include <vector>

#include "core/dtypes.h"
#include "host/scalar.h"

namespace samebits::reference {
namespace {

/// The stable order of these elements, compared as a type that holds them all.
template <class Wide>
std::vector<std::uint64_t> stable_order(std::span<const std::uint64_t> row, DType dtype, bool is_descending) {
  std::vector<Wide> values;
  values.reserve(row.size());
  for (const std::uint64_t bits : row)
    values.push_back(std::bit_cast<Wide>(host::cast(bits, dtype, dtype_of<Wide>)));
  const auto less = [](Wide a, Wide b) { return a < b || (std::isnan(b) && !std::isnan(a)); };
  std::vector<std::uint64_t> positions(row.size());
  std::iota(positions.begin(), positions.end(), 0);
  std::ranges::stable_sort(positions, [&](std::uint64_t a, std::uint64_t b) {
    return is_descending ? less(values[b], values[a]) : less(values[a], values[b]);
  });
  return positions;
}

}  // namespace

host::Tensor sort(const graph::Sort& order, const host::Tensor& x, const host::Sizes& shape) {
  const auto order_of = is_float(x.dtype)          ? stable_order<double>
                        : x.dtype == DType::UInt64 ? stable_order<std::uint64_t>
                                                   : stable_order<std::int64_t>;
  host::Tensor result = host::allocate(order.gives_positions ? DType::Int32 : x.dtype, shape);
  std::vector<std::uint64_t> elements(x.shape.back());
  for (std::int64_t row = 0; row < host::element_count(shape) / shape.back(); ++row) {
    host::load(x, row * x.shape.back(), elements);
    std::vector<std::uint64_t> leading = order_of(elements, x.dtype, order.is_descending);
    leading.resize(shape.back());
    if (!order.gives_positions) {
      for (std::uint64_t& each : leading) each = elements[each];
    }
    host::store(leading, result, row * shape.back());
  }
  return result;
}

}  // namespace samebits::reference
