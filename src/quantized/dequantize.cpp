// Codes to floats, composed of views and elementwise operations, so that it fuses like them.

#include "core/dtypes.h"
#include "core/fail.h"
#include "dispatch/eager.h"
#include "ops/checks.h"
#include "quantized/quantized_data.h"
#include "samebits/ops.h"

namespace samebits::quantization {
namespace {

/// The magnitudes of the eight positive 4-bit floats, doubled, a nibble each.
constexpr std::uint32_t kE2M1Magnitudes = [] {
  std::uint32_t nibbles = 0;
  for (int i = 0; i < 8; ++i) nibbles |= static_cast<std::uint32_t>(kE2M1Codes[i] - kE2M1Codes[0]) << 4 * i;
  return nibbles;
}();

Array counting(int count, const Shape& shape) { return reshape(arange(count, DType::UInt32), shape); }

/// `count` words from `first` on of each block, in this shape. `words` is (blocks, words of a block).
Array words_from(const Array& words, int first, int count, Shape shape) {
  shape.insert(shape.begin(), words.shape(0));
  return reshape(ops::narrow_axis(words, 1, first, count), shape);
}

/// The stored bits of each code, as (blocks, chunks, halves of a chunk, quads of a half, codes of a quad).
Array stored_bits(const Format& format, const Array& words) {
  const int chunks = format.chunks();
  const Array half = counting(2, {2, 1, 1});
  const Array quad = counting(4, {4, 1});
  const Array byte = counting(4, {4}) * 8;
  if (format.low_bits == 8) return words_from(words, 0, 8 * chunks, {chunks, 2, 4, 1}) >> byte & 255;

  Array low = words_from(words, 0, 4 * chunks, {chunks, 1, 4, 1}) >> (byte + half * 4) & 15;
  if (format.high_bits == 0) return low;
  const Array high =
      words_from(words, format.high_word(0), format.high_bits * chunks, {chunks, format.high_bits, 1, 1});
  return low | (format.high_bits == 1 ? high >> (byte + half * 4 + quad) & 1 : high >> (byte + quad * 2) & 3)
                   << 4;
}

/// Each code less the zero point.
Array centred_codes(const Format& format, const Array& bits) {
  if (format.coding == Coding::Signed) return astype(bits, DType::Int8);
  if (format.coding == Coding::Unsigned) return astype(bits, DType::Int32) - format.zero_point;
  const Array magnitude = astype(kE2M1Magnitudes >> (bits & 7) * 4 & 15, DType::Int32);
  return where(bits < 8, magnitude, -magnitude);
}

Array power_of_two(const Array& exponents) {
  constexpr int kMantissaBits = 23;
  const Array e = astype(exponents, DType::UInt32);
  // float32's bias is one less than kExponentBias, and the two smallest powers are subnormal.
  return bitcast(where(e < 2, (1U << (kMantissaBits - 2)) << e, (e - 1) << kMantissaBits), DType::Float32);
}

/// From (blocks, words of a block) and (blocks, 1 or 2) to (blocks, sub-blocks, weights of a sub-block).
Array unpack_blocks(const Format& format, DType dtype, const Array& words, const Array& scales) {
  const Dim& blocks = words.shape(0);
  const int sub_blocks = format.sub_blocks();
  // d or m, times each sub-scale or sub-minimum.
  const auto factor = [&](int which, int first_word) {
    const Array stored = reshape(slice(scales, {Slice{}, which}), {blocks, 1, 1});
    Array scale = stored.dtype() == DType::UInt8 ? power_of_two(stored) : astype(stored, dtype);
    if (!format.has_sub_scales()) return scale;
    const Array bytes =
        words_from(words, first_word, sub_blocks / 4, {sub_blocks / 4, 1}) >> counting(4, {4}) * 8;
    return scale * astype(reshape(astype(bytes, DType::Int8), {blocks, sub_blocks, 1}), dtype);
  };
  const Array codes = astype(centred_codes(format, stored_bits(format, words)), dtype);
  Array scaled = factor(0, format.sub_scale_word()) * reshape(codes, {blocks, sub_blocks, format.sub_block});
  return format.has_offset ? scaled + factor(1, format.sub_minimum_word()) : scaled;
}

Array unpack(const detail::QuantizedData& w, const std::optional<Array>& indices) {
  const Dimensions size(w.format, w.shape);
  Shape shape = w.shape;
  if (indices) shape.insert(shape.erase(shape.begin()), indices->shape().begin(), indices->shape().end());

  const auto by_block = [&](const Array& stored, int count) {
    const Array padded = reshape(permute_dims(stored, {0, 1, 4, 2, 3}),
                                 {size.experts, size.panels * kPanel, size.blocks, count});
    Array rows = ops::narrow_axis(padded, 1, 0, size.rows);
    if (indices) rows = take(rows, ops::flatten(*indices), w.shape.size() == 3 ? 0 : 1);
    return reshape(rows, {rows.shape(0) * rows.shape(1) * size.blocks, count});
  };
  return reshape(unpack_blocks(w.format, w.dtype, by_block(w.codes, w.format.words()),
                               by_block(w.scales, w.format.scale_count())),
                 shape);
}

}  // namespace
}  // namespace samebits::quantization

namespace samebits {

Array dequantize(const Quantized& w, const std::optional<Array>& indices) {
  std::vector<Operand> operands;
  std::string variant = "dequantize ";
  detail::append_parts(w, operands, variant);
  if (indices) {
    if (!is_integer(indices->dtype()))
      fail<TypeError>("dequantize: indices must be integers, not ", indices->dtype());
    ops::check_rank("dequantize", indices->shape().size() + w.shape().size() - 1);
    operands.emplace_back(*indices);
  }
  return dispatch::dispatch(variant, operands, [&](trace::Trace&, std::span<const Operand> rest) {
    const Quantized traced = detail::take_parts(w, rest);
    return quantization::unpack(detail::QuantizedData::of(traced),
                                indices ? std::optional(rest.front().array()) : std::nullopt);
  });
}

}  // namespace samebits
