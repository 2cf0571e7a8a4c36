// `randint` and `permutation` of samebits/random.h. The second sorts, so they live above the other draws.

#include <numeric>

#include "core/dtypes.h"
#include "core/fail.h"
#include "dispatch/eager.h"
#include "ops/checks.h"
#include "primitive/primitives.h"
#include "samebits/ops.h"
#include "samebits/random.h"
#include "samebits/sorting.h"

namespace samebits::random {
namespace {

/// The upper half of the 128-bit product of two uint64.
Array upper_product(const Array& a, const Array& b) {
  constexpr std::uint32_t kLow = 0xFFFF'FFFF;
  const Array inner = (a >> 32) * (b & kLow) + (((a & kLow) * (b & kLow)) >> 32);
  const Array outer = (a & kLow) * (b >> 32) + (inner & kLow);
  return (a >> 32) * (b >> 32) + (inner >> 32) + (outer >> 32);
}

/// `floor(u * span)`, where `u` is the fraction whose 128 bits are the last axis of `words`. With so many, no
/// span has a bias that could be noticed, and no draw need be rejected.
Array scaled_down(const Array& words, const Array& span) {
  const Array leading = slice(words, {ellipsis, 0});
  const Array middle = leading * span;
  const Array carry = middle + upper_product(slice(words, {ellipsis, 1}), span) < middle;
  return upper_product(leading, span) + astype(carry, DType::UInt64);
}

}  // namespace

Array randint(const Array& key, const Shape& shape, const Dim& low, const Dim& high, DType dtype) {
  if (!is_integer(dtype)) fail<TypeError>("random.randint makes integers, not ", dtype);
  if (low >= high) fail<ValueError>("random.randint: the range from ", low, " to ", high, " is empty");
  const int value_bits = bit_width(dtype) - (is_unsigned_integer(dtype) ? 0 : 1);
  const std::int64_t end = value_bits < 63 ? std::int64_t{1} << value_bits : 0;  // 0 if no Dim is beyond it
  if ((is_unsigned_integer(dtype) && low < 0) || (end != 0 && (low < -end || high > end)))
    fail<ValueError>("random.randint: the range from ", low, " to ", high, " does not fit ", dtype);
  ops::check_shape("random.randint", shape);

  const auto body = [&](std::span<const Operand> operands) {
    const Array first = astype(operands[1].array(), DType::UInt64);
    const Array span = astype(operands[2].array(), DType::UInt64) - first;
    Shape pairs;
    for (const Operand& size : operands.subspan(3)) pairs.push_back(size.scalar().to_dim());
    pairs.emplace_back(2);
    const Array words = bits(operands[0].array(), pairs, DType::UInt64);
    return Function::Results{{astype(first + scaled_down(words, span), dtype)}};
  };
  const auto bound = [&](const Dim& value) {
    return full({}, value, DType::Int64, primitive::placement(key));
  };
  std::vector<Operand> operands{key, bound(low), bound(high)};
  operands.insert(operands.end(), shape.begin(), shape.end());
  return dispatch::fused(cat("randint ", dtype), operands, body)[0];
}

Array permutation(const Array& key, const Operand& x, int axis) {
  constexpr std::string_view kName = "random.permutation";
  const auto order_of = [&](const Dim& count) {
    if (count < 0) fail<ValueError>(kName, ": the count ", count, " is negative");
    return argsort(bits(key, {count}, DType::UInt64));
  };
  const bool is_count = !x.is_array() || x.array().ndim() == 0;
  const int shuffled = ops::checked_axis(kName, axis, is_count ? 1 : x.array().ndim());
  if (is_count) return order_of((x.is_array() ? x.array().item() : x.scalar()).to_dim());

  const Array result = take(x.array(), order_of(x.array().shape(shuffled)), shuffled);
  // The axes of a batch of keys lead.
  std::vector<int> from(key.ndim() - 1);
  std::vector<int> to(from.size());
  std::iota(from.begin(), from.end(), shuffled);
  std::iota(to.begin(), to.end(), 0);
  return moveaxis(result, from, to);
}

}  // namespace samebits::random
