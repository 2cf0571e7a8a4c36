#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "samebits/dtype.h"

/// The block formats of quantised weights, and the one layout in which every device stores them.
///
/// Within a block, a weight is `d * w + m * o`, with floats d and m and integers w and o:
///
///     w = sub_scale * (code - zero_point)        o = sub_minimum
///
/// A format that lacks sub-scales or sub-minima has 1 for them, and a symmetric one has no second term.
/// Rows are interleaved in panels, so that a vector or a few threads take the same word of each:
///
///     codes   uint32       [experts, panels, blocks, words(), kPanel]
///     scales  scale_dtype  [experts, panels, blocks, scale_count(), kPanel]    d, then m
///
/// The last panel is padded with rows of zeros. Unstacked weights have one expert.
namespace samebits::quantization {

/// The rows of weights that are interleaved.
inline constexpr int kPanel = 16;
/// The weights whose codes are packed together. A quad is four neighbours, as the bytes of one word.
inline constexpr int kChunk = 32;
inline constexpr int kQuadsPerChunk = kChunk / 4;
/// The elements of a row whose blocks are added one after another. Part of the product's definition.
inline constexpr int kSegment = 1024;
/// A product takes a smaller scale, of x or of the weights, as 0. So none of its steps is subnormal.
inline constexpr float kLeastScale = 0x1p-40F;

/// How the stored bits give a code.
enum class Coding : std::uint8_t {
  Unsigned,
  Signed,
  E2M1,  ///< the code is `kE2M1Codes[bits]`
};

/// Twice the value of each 4-bit float, plus a zero point of 12.
inline constexpr std::array<std::uint8_t, 16> kE2M1Codes = {12, 13, 14, 15, 16, 18, 20, 24,
                                                            12, 11, 10, 9,  8,  6,  4,  0};
/// A scale of dtype uint8 is an exponent e, and stands for 2^(e - kExponentBias).
inline constexpr int kExponentBias = 128;

struct Format {
  std::string_view name;
  /// The weights that share d and m. A multiple of kChunk that divides kSegment.
  int block = 0;
  /// With 8, quad j of a chunk is its low word j. With 4, it is the low nibbles of word j, or for j >= 4
  /// the high nibbles of word j - 4.
  int low_bits = 0;
  /// The bits above the low four. With 1, those of quad j are `h >> j & 0x01010101`, for the chunk's high
  /// word h. With 2, they are `h[j / 4] >> 2 * (j % 4) & 0x03030303`.
  int high_bits = 0;
  Coding coding = Coding::Unsigned;
  int zero_point = 0;
  /// The weights that share a sub-scale and a sub-minimum, or the whole block if there are none. Each is an
  /// int8, four to a word.
  int sub_block = 0;
  /// Whether there is a term `m * o`.
  bool has_offset = false;
  DType scale_dtype = DType::Float16;

  [[nodiscard]] constexpr int chunks() const { return block / kChunk; }
  [[nodiscard]] constexpr int sub_blocks() const { return block / sub_block; }
  [[nodiscard]] constexpr bool has_sub_scales() const { return sub_block < block; }
  [[nodiscard]] constexpr bool has_sub_minima() const { return has_sub_scales() && has_offset; }
  [[nodiscard]] constexpr int scale_count() const { return has_offset ? 2 : 1; }

  // Where each part of a block starts, in words. A chunk has as many words as a weight has bits.
  [[nodiscard]] constexpr int low_word(int chunk) const { return chunk * low_bits; }
  [[nodiscard]] constexpr int high_word(int chunk) const { return low_word(chunks()) + chunk * high_bits; }
  [[nodiscard]] constexpr int sub_scale_word() const { return high_word(chunks()); }
  [[nodiscard]] constexpr int sub_minimum_word() const {
    return sub_scale_word() + (has_sub_scales() ? sub_blocks() / 4 : 0);
  }
  [[nodiscard]] constexpr int words() const {
    return sub_minimum_word() + (has_sub_minima() ? sub_blocks() / 4 : 0);
  }

  friend constexpr bool operator==(const Format&, const Format&) = default;
};

/// MLX's affine formats keep their scales in the checkpoint's dtype, which replaces the one given here.
// clang-format off
inline constexpr std::array kFormats = {
    //      name           block low high coding            zero sub  offset scales
    Format{"Q8_0",         32,   8,  0,   Coding::Signed,   0,   32,  false, DType::Float16},
    Format{"Q4_0",         32,   4,  0,   Coding::Unsigned, 8,   32,  false, DType::Float16},
    Format{"Q4_1",         32,   4,  0,   Coding::Unsigned, 0,   32,  true,  DType::Float16},
    Format{"Q5_0",         32,   4,  1,   Coding::Unsigned, 16,  32,  false, DType::Float16},
    Format{"Q5_1",         32,   4,  1,   Coding::Unsigned, 0,   32,  true,  DType::Float16},
    Format{"Q4_K",         256,  4,  0,   Coding::Unsigned, 0,   32,  true,  DType::Float16},
    Format{"Q5_K",         256,  4,  1,   Coding::Unsigned, 0,   32,  true,  DType::Float16},
    Format{"Q6_K",         256,  4,  2,   Coding::Unsigned, 32,  16,  false, DType::Float16},
    Format{"MXFP4",        32,   4,  0,   Coding::E2M1,     12,  32,  false, DType::UInt8},
    Format{"int8_128",     128,  8,  0,   Coding::Signed,   0,   128, false, DType::Float32},
    Format{"int8_256",     256,  8,  0,   Coding::Signed,   0,   256, false, DType::Float32},
    Format{"affine4_32",   32,   4,  0,   Coding::Unsigned, 0,   32,  true,  DType::Float16},
    Format{"affine4_64",   64,   4,  0,   Coding::Unsigned, 0,   64,  true,  DType::Float16},
    Format{"affine4_128",  128,  4,  0,   Coding::Unsigned, 0,   128, true,  DType::Float16},
    Format{"affine8_32",   32,   8,  0,   Coding::Unsigned, 0,   32,  true,  DType::Float16},
    Format{"affine8_64",   64,   8,  0,   Coding::Unsigned, 0,   64,  true,  DType::Float16},
    Format{"affine8_128",  128,  8,  0,   Coding::Unsigned, 0,   128, true,  DType::Float16},
};
// clang-format on

/// The row of the table with this name, or null.
constexpr const Format* find_format(std::string_view name) {
  for (const Format& format : kFormats) {
    if (format.name == name) return &format;
  }
  return nullptr;
}

}  // namespace samebits::quantization
