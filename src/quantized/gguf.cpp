// The blocks of a GGUF file. Each reader's comment gives the fields in the file's order, with their bytes.

#include <algorithm>

#include "core/fail.h"
#include "core/integers.h"
#include "ops/checks.h"
#include "primitive/primitives.h"
#include "quantized/repack.h"

namespace samebits::quantization {
namespace {

using Bytes = const std::byte*;

std::uint32_t half_at(Bytes field) { return read_unaligned<std::uint16_t>(field); }
std::uint32_t word_at(Bytes field, std::ptrdiff_t word = 0) {
  return read_unaligned<std::uint32_t>(field + 4 * word);
}

/// Runs of `kRun` words, each with the low nibbles of `kRun` quads and then the high nibbles of as many.
template <int kRun>
void read_nibbles(Bytes field, int quads, Block& block) {
  for (int first = 0; first < quads; first += 2 * kRun) {
    for (int j = 0; j < kRun; ++j) {
      const std::uint32_t word = word_at(field, first / 2 + j);
      block.quads[first + j] = word & each_byte(15);
      block.quads[first + kRun + j] = word >> 4 & each_byte(15);
    }
  }
}

/// Bit i of the field is the fifth bit of code i.
void read_fifth_bits(Bytes field, Block& block) {
  constexpr std::uint32_t kBitsToBytes = 1 | 1 << 7 | 1 << 14 | 1 << 21;
  const std::uint32_t bits = word_at(field);
  for (int j = 0; j < kQuadsPerChunk; ++j) {
    block.quads[j] |= ((bits >> 4 * j & 15) * kBitsToBytes & each_byte(1)) << 4;
  }
}

/// Runs of 32 bytes, in which byte i has the `kBits` high bits of code i of each chunk, lowest first.
template <int kBits>
void read_high_bits(Bytes field, Block& block) {
  constexpr int kChunksPerRun = 8 / kBits;
  for (int chunk = 0; chunk < Block::kMaxQuads / kQuadsPerChunk; ++chunk) {
    for (int j = 0; j < kQuadsPerChunk; ++j) {
      const std::uint32_t word = word_at(field, chunk / kChunksPerRun * kQuadsPerChunk + j);
      const std::uint32_t bits = word >> chunk % kChunksPerRun * kBits & each_byte((1 << kBits) - 1);
      block.quads[chunk * kQuadsPerChunk + j] |= bits << 4;
    }
  }
}

/// d (2), dmin (2), then three words of 6-bit values. The first two hold four sub-scales and four sub-minima,
/// and their top bits complete the other four of each, whose low bits are the nibbles of the third.
void read_k_scales(Bytes in, Block& block) {
  constexpr std::uint32_t kSign = 0x8000;
  block.scales = {half_at(in), half_at(in + 2) ^ kSign};
  for (std::size_t i = 0; i < 2; ++i) {
    const std::uint32_t word = word_at(in + 4 + 4 * i);
    block.sub_words[2 * i] = word & each_byte(63);
    block.sub_words[2 * i + 1] = (word_at(in + 12) >> 4 * i & each_byte(15)) | (word >> 2 & each_byte(48));
  }
}

/// d (2), codes (32)
void read_q8_0(Bytes in, Block& block) {
  block.scales[0] = half_at(in);
  std::memcpy(block.quads.data(), in + 2, kChunk);
}

/// d (2), nibbles (16)
void read_q4_0(Bytes in, Block& block) {
  block.scales[0] = half_at(in);
  read_nibbles<4>(in + 2, kQuadsPerChunk, block);
}

/// d (2), m (2), nibbles (16)
void read_q4_1(Bytes in, Block& block) {
  block.scales = {half_at(in), half_at(in + 2)};
  read_nibbles<4>(in + 4, kQuadsPerChunk, block);
}

/// d (2), fifth bits (4), nibbles (16)
void read_q5_0(Bytes in, Block& block) {
  block.scales[0] = half_at(in);
  read_nibbles<4>(in + 6, kQuadsPerChunk, block);
  read_fifth_bits(in + 2, block);
}

/// d (2), m (2), fifth bits (4), nibbles (16)
void read_q5_1(Bytes in, Block& block) {
  block.scales = {half_at(in), half_at(in + 2)};
  read_nibbles<4>(in + 8, kQuadsPerChunk, block);
  read_fifth_bits(in + 4, block);
}

/// scales (16), nibbles (128)
void read_q4_k(Bytes in, Block& block) {
  read_k_scales(in, block);
  read_nibbles<8>(in + 16, Block::kMaxQuads, block);
}

/// scales (16), high bits (32), nibbles (128)
void read_q5_k(Bytes in, Block& block) {
  read_k_scales(in, block);
  read_nibbles<8>(in + 48, Block::kMaxQuads, block);
  read_high_bits<1>(in + 16, block);
}

/// nibbles (128), high bits (64), sub-scales (16), d (2)
void read_q6_k(Bytes in, Block& block) {
  read_nibbles<16>(in, Block::kMaxQuads, block);
  read_high_bits<2>(in + 128, block);
  std::memcpy(block.sub_words.data(), in + 192, sizeof block.sub_words);
  block.scales[0] = half_at(in + 208);
}

/// exponent (1), nibbles (16)
void read_mxfp4(Bytes in, Block& block) {
  block.scales[0] = std::to_integer<std::uint32_t>(*in);
  read_nibbles<4>(in + 1, kQuadsPerChunk, block);
}

struct GgufType {
  std::string_view name;
  int block_bytes;
  void (*read)(Bytes, Block&);
};

constexpr std::array kGgufTypes = {
    GgufType{"Q8_0", 34, read_q8_0},  GgufType{"Q4_0", 18, read_q4_0},  GgufType{"Q4_1", 20, read_q4_1},
    GgufType{"Q5_0", 22, read_q5_0},  GgufType{"Q5_1", 24, read_q5_1},  GgufType{"Q4_K", 144, read_q4_k},
    GgufType{"Q5_K", 176, read_q5_k}, GgufType{"Q6_K", 210, read_q6_k}, GgufType{"MXFP4", 17, read_mxfp4},
};

const GgufType& gguf_type(std::string_view name) {
  std::vector<std::string_view> known;
  for (const GgufType& type : kGgufTypes) {
    if (type.name == name) return type;
    known.push_back(type.name);
  }
  fail<ValueError>("from_gguf: unknown format '", name, "'; the formats are ", join(known));
}

}  // namespace
}  // namespace samebits::quantization

namespace samebits {

Quantized Quantized::from_gguf(const Array& blocks, std::string_view format, std::optional<Device> device) {
  const quantization::GgufType& type = quantization::gguf_type(format);
  if (blocks.dtype() != DType::UInt8)
    fail<TypeError>("from_gguf: blocks must be uint8, not ", blocks.dtype());
  quantization::check_matrices("from_gguf", "blocks", blocks);
  const std::int64_t row_bytes = blocks.shape(-1).value();
  if (row_bytes % type.block_bytes != 0) {
    fail<ShapeError>("from_gguf: a row of ", row_bytes, " bytes is no whole number of ", format,
                     " blocks, which take ", type.block_bytes, " bytes each");
  }
  const quantization::Format& stored = *quantization::find_format(format);
  const std::int64_t length = checked_multiply(row_bytes / type.block_bytes, stored.block);
  const quantization::HostBytes bytes(blocks);
  const auto read = [&](std::int64_t position, quantization::Block& block) {
    type.read(bytes.at(position * type.block_bytes), block);
  };
  return repack(stored, ops::with_size(blocks.shape(), blocks.ndim() - 1, length), DType::Float32, read,
                device ? device : primitive::placement(blocks));
}

}  // namespace samebits
