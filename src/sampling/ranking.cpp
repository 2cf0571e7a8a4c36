#include "sampling/ranking.h"

#include "core/dtypes.h"
#include "primitive/primitives.h"
#include "samebits/ops.h"
#include "sampling/kernels.h"

namespace samebits::sampling {
namespace {

/// Rows up to this long are sorted in less time than it takes to narrow them down.
constexpr int kLongestSorted = 256;

/// Narrows long rows down by ranking the maxima of their blocks.
template <class Key>
Array leading_by_blocks(const Array& keys, const Dim& k) {
  static const auto* const kernel =
      new Kernel(refine<Key>, {.group_size = kGroupSize, .name = "refine_top_k"});
  const Dim& rows = keys.shape(0);
  const Dim count = (keys.shape(1) + kBlock - 1) / kBlock;
  // Padding comes after every real element, and so is ahead of none.
  const Padding end{.after = count * kBlock - keys.shape(1)};
  const Array blocks =
      reshape(pad(keys, {Padding{}, end}, std::numeric_limits<Key>::lowest()), {rows, count, kBlock});
  const Array maxima = max(blocks, -1);
  return (*kernel)({.outputs = {{rows, k}}, .groups = rows}, blocks, maxima, leading_positions(maxima, k), k,
                   count)[0];
}

}  // namespace

Array order_keys(const Array& x) {
  using enum DType;
  const bool is_wide = bit_width(x.dtype()) == 64;
  const DType key = is_wide ? Int64 : Int32;
  const std::int64_t highest = is_wide ? INT64_MAX : INT32_MAX;
  if (x.dtype() == unsigned_twin(key)) return bitcast(x, key) ^ ~highest;
  if (!is_float(x.dtype())) return astype(x, key);

  const DType real = is_wide ? Float64 : Float32;
  const Array bits = bitcast(astype(x, real), key);
  const Array magnitude = bits & highest;
  return where(magnitude > highest_bits(real), highest, where(bits < 0, -magnitude, magnitude));
}

Array leading_positions(const Array& x, const Dim& k) {
  const Dim& length = x.shape(1);
  if (length <= k * kBlock || length <= kLongestSorted || k > kMostRefined)
    return primitive::sort(x, k, /*descending=*/true, /*gives_positions=*/true);
  const auto rank =
      bit_width(x.dtype()) == 64 ? leading_by_blocks<std::int64_t> : leading_by_blocks<std::int32_t>;
  return rank(order_keys(x), k);
}

}  // namespace samebits::sampling
