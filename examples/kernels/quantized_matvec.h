#pragma once

#include <samebits/kernel.h>

#include <cstdint>

namespace tutorial {

namespace sb = samebits;
using namespace samebits::lang;

constexpr int kWeightsPerWord = 8;
constexpr int kWordsPerScale = 4;

// A weight is (nibble - 8) * scale. A word holds 8 nibbles, lowest first, and 32 weights share a scale.
inline void dot_rows(In<std::uint32_t> words, In<sb::F16> scales, In<sb::BF16> x, Out<float> y) {
  const Int row = global_index() / kWarpSize;
  const Int words_in_row = x.size() / kWeightsPerWord;
  Var<float> sum = 0;
  if_(row < y.size(), [&] {
    for_(lane_index(), words_in_row, kWarpSize, [&](Int column) {
      const Int at = row * words_in_row + column;
      const auto word = words[at];
      const auto inputs = cast<float>(x.load<kWeightsPerWord>(column));
      Value<float> dot = 0;
      for (int i = 0; i < kWeightsPerWord; ++i)
        dot = fma(cast<float>(word >> (4 * i) & 15) - 8, inputs[i], dot);
      sum = fma(dot, cast<float>(scales[at / kWordsPerScale]), sum);
    });
  });
  const auto total = warp_sum(sum);
  if_((row < y.size()) & (lane_index() == 0), [&] { y[row] = total; });
}

inline sb::Array quantized_matvec(const sb::Array& words, const sb::Array& scales, const sb::Array& x) {
  static const Kernel kernel(dot_rows, {.name = "quantized_matvec"});
  const sb::Dim& rows = words.shape(0);
  const sb::Dim& blocks = scales.shape(-1);
  if (scales.shape() != sb::Shape{rows, blocks} ||
      words.shape() != sb::Shape{rows, blocks * kWordsPerScale} ||
      x.shape() != sb::Shape{blocks * kWordsPerScale * kWeightsPerWord}) {
    throw sb::ShapeError("quantized_matvec needs shapes (m, n / 8), (m, n / 32) and (n)");
  }
  return kernel({.outputs = {{rows}}, .groups = kernel.groups_for(rows * kWarpSize)}, words, scales, x)[0];
}

}  // namespace tutorial
