// Weights are read one at a time from the description of their layout, and the sums of x's codes go unused,
// so that this shares no trick with the schedules.

#include "reference/quantized_product.h"

#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>
#include <vector>

#include "host/scalar.h"

namespace samebits::reference {
namespace {

using quantization::Format;
using quantization::kPanel;

template <class T>
std::vector<T> elements_of(const host::Tensor& tensor) {
  std::vector<T> elements(tensor.bytes.size() / sizeof(T));
  if (!elements.empty()) std::memcpy(elements.data(), tensor.bytes.data(), tensor.bytes.size());
  return elements;
}

/// One block of one row of the stored weights.
class StoredBlock {
 public:
  /// `position` counts the blocks of all panels, and `lane` is the row within its panel.
  StoredBlock(const Format& format, const host::Tensor& codes, const host::Tensor& scales,
              std::int64_t position, std::int64_t lane)
      : format_(format), codes_(codes), scales_(scales), position_(position), lane_(lane) {}

  /// The integers w and o of weight `i`.
  [[nodiscard]] int w(int i) const {
    const int sub_scale = format_.has_sub_scales() ? sub_value(format_.sub_scale_word(), i) : 1;
    return sub_scale * (code(i) - format_.zero_point);
  }
  [[nodiscard]] int o(int i) const {
    return format_.has_sub_minima() ? sub_value(format_.sub_minimum_word(), i) : 1;
  }

  /// d for 0, and m for 1.
  [[nodiscard]] float scale(int which) const {
    std::uint64_t bits = 0;
    host::load(scales_, (position_ * format_.scale_count() + which) * kPanel + lane_, {&bits, 1});
    const float value = scales_.dtype == DType::UInt8
                            ? std::ldexp(1.0F, static_cast<int>(bits) - quantization::kExponentBias)
                            : std::bit_cast<float>(static_cast<std::uint32_t>(
                                  host::cast(bits, scales_.dtype, DType::Float32)));
    return std::abs(value) < quantization::kLeastScale ? 0 : value;
  }

 private:
  [[nodiscard]] int byte(int word, int index) const {
    return std::to_integer<int>(
        codes_.bytes[((position_ * format_.words() + word) * kPanel + lane_) * 4 + index]);
  }
  static int with_sign(int byte) { return byte < 128 ? byte : byte - 256; }

  [[nodiscard]] int sub_value(int first_word, int i) const {
    const int sub_block = i / format_.sub_block;
    return with_sign(byte(first_word + sub_block / 4, sub_block % 4));
  }

  [[nodiscard]] int code(int i) const {
    const int chunk = i / quantization::kChunk;
    const int quad = i % quantization::kChunk / 4;
    int bits = format_.low_bits == 8 ? byte(format_.low_word(chunk) + quad, i % 4)
                                     : byte(format_.low_word(chunk) + quad % 4, i % 4) >> quad / 4 * 4 & 15;
    if (format_.high_bits > 0) {
      const int offset = quad * format_.high_bits;
      const int high = byte(format_.high_word(chunk) + offset / 8, i % 4) >> offset % 8;
      bits += 16 * (high % (1 << format_.high_bits));
    }
    switch (format_.coding) {
      case quantization::Coding::Signed: return with_sign(bits);
      case quantization::Coding::E2M1: return quantization::kE2M1Codes.at(bits);
      case quantization::Coding::Unsigned: break;
    }
    return bits;
  }

  const Format& format_;
  const host::Tensor& codes_;
  const host::Tensor& scales_;
  std::int64_t position_;
  std::int64_t lane_;
};

/// A row of weights in the terms of the definition.
class WeightRow {
 public:
  WeightRow(const Format& format, const host::Tensor& codes, const host::Tensor& scales, std::int64_t expert,
            std::int64_t row)
      : format_(format) {
    const std::int64_t blocks = codes.shape[2];
    const std::int64_t panel = expert * codes.shape[1] + row / kPanel;
    for (std::int64_t b = 0; b < blocks; ++b) {
      const StoredBlock block(format, codes, scales, panel * blocks + b, row % kPanel);
      d_.push_back(block.scale(0));
      if (format.has_offset) m_.push_back(block.scale(1));
      for (int i = 0; i < format.block; ++i) {
        w_.push_back(static_cast<std::int16_t>(block.w(i)));
        o_.push_back(static_cast<std::int16_t>(block.o(i)));
      }
    }
  }

  /// The product with a row of x, given as its codes q and its scales s.
  [[nodiscard]] float times(const std::int8_t* q, const float* s) const {
    const std::size_t per_segment = quantization::kSegment / format_.block;
    float result = 0;
    for (std::size_t first = 0; first < d_.size(); first += per_segment) {
      float partial = 0;
      for (std::size_t b = first; b < std::min(first + per_segment, d_.size()); ++b) {
        const float block = format_.has_offset ? std::fma(dot(q, w_, b), d_[b], dot(q, o_, b) * m_[b])
                                               : dot(q, w_, b) * d_[b];
        partial = std::fma(block, s[b], partial);
      }
      result += partial;
    }
    return result;
  }

 private:
  [[nodiscard]] float dot(const std::int8_t* q, const std::vector<std::int16_t>& integers,
                          std::size_t b) const {
    const std::size_t first = b * format_.block;
    return static_cast<float>(std::inner_product(q + first, q + first + format_.block, &integers[first], 0));
  }

  const Format& format_;
  std::vector<std::int16_t> w_;
  std::vector<std::int16_t> o_;
  std::vector<float> d_;
  std::vector<float> m_;
};

}  // namespace

host::Tensor quantized_product(const graph::QuantizedProduct& product, std::int64_t rows,
                               std::span<const host::Tensor* const> inputs) {
  using enum graph::QuantizedProduct::Position;
  const Format& format = product.format;
  const auto q = elements_of<std::int8_t>(*inputs[kXCodes]);
  const auto s = elements_of<float>(*inputs[kXScales]);
  const host::Tensor& codes = *inputs[kCodes];
  const std::int64_t x_rows = inputs[kXCodes]->shape[0];
  const std::int64_t blocks = codes.shape[2];

  std::vector<std::vector<std::int64_t>> rows_of_expert(codes.shape[0]);
  const auto experts = inputs.size() > kExperts ? elements_of<std::int32_t>(*inputs[kExperts])
                                                : std::vector<std::int32_t>(x_rows);
  for (std::int64_t m = 0; m < x_rows; ++m) rows_of_expert.at(experts[m]).push_back(m);

  host::Tensor result = host::allocate(DType::Float32, std::array{x_rows, rows});
  for (std::int64_t expert = 0; expert < codes.shape[0]; ++expert) {
    for (std::int64_t n = 0; n < rows && !rows_of_expert[expert].empty(); ++n) {
      const WeightRow weights(format, codes, *inputs[kScales], expert, n);
      for (const std::int64_t m : rows_of_expert[expert]) {
        const float value = weights.times(&q[m * blocks * format.block], &s[m * blocks]);
        std::memcpy(&result.bytes[(m * rows + n) * sizeof value], &value, sizeof value);
      }
    }
  }
  return result;
}

}  // namespace samebits::reference
