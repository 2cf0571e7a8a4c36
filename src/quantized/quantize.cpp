// Floats to codes, composed of ordinary operations, so that it runs where the weights are.

#include <algorithm>

#include "core/fail.h"
#include "dispatch/eager.h"
#include "ops/checks.h"
#include "quantized/quantized_data.h"
#include "quantized/rounding.h"
#include "samebits/ops.h"

namespace samebits::quantization {
namespace {

Array widened(const Array& x) { return astype(x, DType::Float32); }
Array largest_magnitudes(const Array& blocks) { return max(abs(widened(blocks)), -1, true); }
Array inverse_or_zero(const Array& scales) { return where(scales == 0, 0, 1 / scales); }

Array q8_0_scales(const Array& blocks) { return largest_magnitudes(blocks) / 127; }

/// Ties round away from zero.
Array q8_0_codes(const Array& elements, const Array& scales) {
  const Array scaled = widened(elements) * inverse_or_zero(scales);
  const Array whole = trunc(scaled);
  return astype(whole + trunc((scaled - whole) * 2), DType::Int8);
}

/// The first element of the largest magnitude becomes code 0, which stands for -8.
Array q4_0_scales(const Array& blocks) {
  // Positions are int32 here, since `argmax` gives int64, which some GPUs lack.
  const Array x = widened(blocks);
  const Array positions = arange(x.shape(-1), DType::Int32);
  const Array largest = largest_magnitudes(blocks);
  const Array first = min(where(abs(x) == largest, positions, x.shape(-1)), -1, true);
  return where(any(logical_and(positions == first, signbit(x)), -1, true), -largest, largest) / -8;
}

Array q4_0_codes(const Array& elements, const Array& scales) {
  return minimum(astype(widened(elements) * inverse_or_zero(scales) + 8.5, DType::UInt8), 15);
}

struct Rounding {
  std::string_view format;
  Array (*scales)(const Array& blocks);
  Array (*codes)(const Array& elements, const Array& scales);
};

constexpr std::array kRoundings = {
    Rounding{"Q8_0", q8_0_scales, q8_0_codes},
    Rounding{"Q4_0", q4_0_scales, q4_0_codes},
    Rounding{"int8_128", int8_scales, int8_codes},
    Rounding{"int8_256", int8_scales, int8_codes},
};

const Rounding& rounding_to(std::string_view format) {
  std::vector<std::string_view> known;
  for (const Rounding& rounding : kRoundings) {
    if (rounding.format == format) return rounding;
    known.push_back(rounding.format);
  }
  fail<ValueError>("quantize: cannot make the format '", format, "'; it makes ", join(known));
}

/// From (experts, rows, blocks, count) to the stored layout.
Array interleave(const Array& values, const Dimensions& size) {
  const std::int64_t missing = size.panels * kPanel - size.rows;
  const Array padded = missing == 0 ? values : pad(values, {{}, {0, missing}, {}, {}});
  return permute_dims(reshape(padded, {size.experts, size.panels, kPanel, size.blocks, values.shape(-1)}),
                      {0, 1, 3, 4, 2});
}

/// The two stored arrays.
std::vector<Array> round_weights(const Array& w, const Format& format, const Rounding& rounding) {
  const Dimensions size(format, w.shape());
  const Array blocks = reshape(w, {size.experts, size.rows, size.blocks, format.block});
  const Array scales = rounding.scales(blocks);

  // Each place in a word rounds its own view of the weights, so no array of unpacked codes is ever written.
  const int nibbles = 8 / format.low_bits;
  const Array places = reshape(blocks, {size.experts, size.rows, size.blocks, nibbles, format.words(), 4});
  Array words = zeros({}, DType::UInt32);
  for (int nibble = 0; nibble < nibbles; ++nibble) {
    for (int byte = 0; byte < 4; ++byte) {
      const Array codes = rounding.codes(slice(places, {ellipsis, nibble, Slice{}, byte}), scales);
      words = words | astype(astype(codes, DType::UInt8), DType::UInt32) << (8 * byte + 4 * nibble);
    }
  }
  return {interleave(words, size), interleave(astype(scales, format.scale_dtype), size)};
}

}  // namespace

Array int8_scales(const Array& blocks) {
  const Array scales = largest_magnitudes(blocks) / 127;
  return where(scales < kLeastScale, 0, scales);
}

Array int8_codes(const Array& elements, const Array& scales) {
  return astype(round(widened(elements) * inverse_or_zero(scales)), DType::Int8);
}

}  // namespace samebits::quantization

namespace samebits {

Quantized quantize(const Array& w, const std::string& format) {
  const quantization::Rounding& rounding = quantization::rounding_to(format);
  const quantization::Format& stored = *quantization::find_format(format);
  quantization::check_floats("quantize", "the weights", w);
  quantization::check_matrices("quantize", "the weights", w);
  Shape shape;
  for (const Dim& size : w.shape()) shape.emplace_back(size.value());
  if (shape.back() % stored.block != 0) {
    fail<ShapeError>("quantize: a row of ", shape.back(), " weights is no whole number of ", format,
                     " blocks, which hold ", stored.block, " each");
  }
  const auto body = [&](std::span<const Operand> traced) {
    return Function::Results{round_weights(traced[0].array(), stored, rounding)};
  };
  const std::vector<Array> parts = dispatch::fused(cat("quantize ", format), std::array<Operand, 1>{w}, body);
  return detail::QuantizedData::make({stored, std::move(shape), DType::Float32, parts[0], parts[1]});
}

}  // namespace samebits
