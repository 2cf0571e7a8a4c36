#pragma once

#include <string>
#include <string_view>

#include "core/quantization.h"
#include "samebits/quantized.h"

namespace samebits::detail {

/// What a Quantized points at. core/quantization.h gives the layout of the two arrays.
struct QuantizedData {
  quantization::Format format;
  Shape shape;
  DType dtype;
  Array codes;
  Array scales;

  static const QuantizedData& of(const Quantized& w) { return *w.data_; }
  static Quantized make(QuantizedData data) {
    return Quantized(std::make_shared<const QuantizedData>(std::move(data)));
  }
};

}  // namespace samebits::detail

namespace samebits::quantization {

/// The sizes of weights in a format.
struct Dimensions {
  /// `shape` is (N, K) or (E, N, K), and K is a whole number of blocks. Guards on any symbolic size.
  Dimensions(const Format& format, const Shape& shape);

  std::int64_t experts;
  std::int64_t rows;
  std::int64_t panels;
  std::int64_t blocks;

  /// The shape of a stored array that has `count` values for each block of a row.
  [[nodiscard]] Shape interleaved(int count) const { return {experts, panels, blocks, count, kPanel}; }
};

/// Throws ShapeError unless `array`, which `caller` knows as `what`, is a matrix or a stack of them.
void check_matrices(std::string_view caller, std::string_view what, const Array& array);
/// Throws TypeError unless `array` is float32, float16 or bfloat16.
void check_floats(std::string_view caller, std::string_view what, const Array& array);

}  // namespace samebits::quantization
