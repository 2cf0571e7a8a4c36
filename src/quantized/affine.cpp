// MLX's affine weights. A word holds neighbouring codes, lowest bits first.

#include "core/fail.h"
#include "core/integers.h"
#include "ops/checks.h"
#include "primitive/primitives.h"
#include "quantized/repack.h"

namespace samebits {
namespace {

/// The four nibbles of `half`, a byte each.
std::uint32_t nibbles_to_bytes(std::uint32_t half) {
  const std::uint32_t pairs = (half | half << 8) & 0x00FF00FF;
  return (pairs | pairs << 4) & quantization::each_byte(15);
}

quantization::Format affine_format(int group_size, int bits, DType scale_dtype) {
  const quantization::Format* found = quantization::find_format(cat("affine", bits, '_', group_size));
  if (found == nullptr) {
    fail<ValueError>("from_affine: codes have 4 or 8 bits, in groups of 32, 64 or 128, not ", bits,
                     " bits in groups of ", group_size);
  }
  quantization::Format format = *found;
  format.scale_dtype = scale_dtype;
  return format;
}

/// The shape of the weights.
Shape checked_affine_shape(const Array& words, const Array& scales, const Array& biases,
                           const quantization::Format& format) {
  if (words.dtype() != DType::UInt32)
    fail<TypeError>("from_affine: words must be uint32, not ", words.dtype());
  quantization::check_floats("from_affine", "scales", scales);
  if (biases.dtype() != scales.dtype()) {
    fail<TypeError>("from_affine: the scales are ", scales.dtype(), ", but the biases are ", biases.dtype());
  }
  quantization::check_matrices("from_affine", "words", words);
  const int last = words.ndim() - 1;
  const std::int64_t length = checked_multiply(words.shape(last).value(), 32 / format.low_bits);
  if (length % format.block != 0) {
    fail<ShapeError>("from_affine: a row of ", length, " codes is no whole number of groups of ",
                     format.block);
  }
  const Shape groups = ops::with_size(words.shape(), last, length / format.block);
  if (scales.shape() != groups || biases.shape() != groups) {
    fail<ShapeError>("from_affine: words of shape ", words.shape(), ", with ", format.low_bits,
                     " bits in groups of ", format.block, ", need scales and biases of shape ", groups,
                     ", not ", scales.shape(), " and ", biases.shape());
  }
  return ops::with_size(words.shape(), last, length);
}

}  // namespace

Quantized Quantized::from_affine(const Array& words, const Array& scales, const Array& biases, int group_size,
                                 int bits, std::optional<Device> device) {
  using quantization::HostBytes;
  using quantization::read_unaligned;
  const quantization::Format format = affine_format(group_size, bits, scales.dtype());
  const Shape shape = checked_affine_shape(words, scales, biases, format);
  const HostBytes codes(words);
  const std::array<HostBytes, 2> floats{HostBytes(scales), HostBytes(biases)};
  const bool has_wide_scales = scales.dtype() == DType::Float32;

  const auto read = [&](std::int64_t group, quantization::Block& block) {
    const std::byte* first = codes.at(group * (group_size * bits / 8));
    if (bits == 8) {
      std::memcpy(block.quads.data(), first, group_size);
    } else {
      for (std::ptrdiff_t j = 0; j < group_size / 4; ++j) {
        block.quads[j] = nibbles_to_bytes(read_unaligned<std::uint16_t>(first + 2 * j));
      }
    }
    for (std::size_t i = 0; i < floats.size(); ++i) {
      block.scales[i] = has_wide_scales ? read_unaligned<std::uint32_t>(floats[i].at(4 * group))
                                        : read_unaligned<std::uint16_t>(floats[i].at(2 * group));
    }
  };
  return repack(format, shape, scales.dtype(), read, device ? device : primitive::placement(words));
}

}  // namespace samebits
