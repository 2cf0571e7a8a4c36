#include "support/weights.h"

#include "core/fail.h"
#include "quantized/repack.h"

namespace samebits::test {

Quantized random_weights(std::string_view format, const Shape& shape, std::uint64_t seed, Mix mix) {
  const quantization::Format* found = quantization::find_format(format);
  if (found == nullptr) fail<ValueError>("there is no format ", format);
  quantization::Format stored = *found;
  const bool is_affine = format.starts_with("affine");
  if (is_affine && stored.block > 32)
    stored.scale_dtype = stored.block == 64 ? DType::BFloat16 : DType::Float32;

  const quantization::Dimensions size(stored, shape);
  Random scale_source(seed);
  Bits scales =
      random_values(stored.scale_dtype, 2 * size.experts * size.rows * size.blocks, mix, scale_source);
  if (stored.scale_dtype == DType::UInt8 && mix != Mix::Wild) {
    for (std::uint64_t& exponent : scales) exponent = quantization::kExponentBias - exponent % 8;
  }

  const std::uint32_t code_mask = quantization::each_byte((1 << (stored.low_bits + stored.high_bits)) - 1);
  const std::uint32_t sub_mask = quantization::each_byte(stored.has_sub_minima() ? 63 : 255);
  const auto read = [&](std::int64_t position, quantization::Block& block) {
    Random random(Random(seed).next() + position);
    // One block in eight has extreme codes throughout, which is where a sum could overflow.
    const bool is_extreme = random.next() % 8 == 0;
    const std::uint32_t extreme = quantization::each_byte(random.pick({0, 127, 128, 255}));
    const auto draw = [&] { return is_extreme ? extreme : static_cast<std::uint32_t>(random.next()); };
    for (int j = 0; j < stored.block / 4; ++j) block.quads.at(j) = draw() & code_mask;
    for (std::uint32_t& word : block.sub_words) word = draw() & sub_mask;
    block.scales = {static_cast<std::uint32_t>(scales[2 * position]),
                    static_cast<std::uint32_t>(scales[2 * position + 1])};
  };
  return repack(stored, shape, is_affine ? stored.scale_dtype : DType::Float32, read, std::nullopt);
}

}  // namespace samebits::test
