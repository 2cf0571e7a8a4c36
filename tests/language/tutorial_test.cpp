// The kernels of docs/custom-kernels.md.

#include <array>
#include <cmath>

#include "kernels/histogram.h"
#include "kernels/quantized_matvec.h"
#include "kernels/transpose.h"
#include "kernels/vector_add.h"
#include "language/on_each_device.h"
#include "samebits/samebits.hpp"
#include "support/gpu_compilers.h"
#include "support/missing.h"

namespace samebits::test {
namespace {

TEST_P(OnEachDevice, TutorialVectorAdd) {
  for (const int size : {0, 1, 1000}) {
    const Array x = random_array(DType::Float32, {size}, Mix::Ordinary, 1);
    const Array y = random_array(DType::Float32, {size}, Mix::Ordinary, 2);
    EXPECT_TRUE(same_bits(tutorial::vector_add(on_device(x), on_device(y)), x + y));
  }
}

TEST_P(OnEachDevice, TutorialTranspose) {
  for (const Shape& shape : {Shape{1, 1}, Shape{64, 32}, Shape{37, 70}, Shape{5, 0}}) {
    const Array x = random_array(DType::Float32, shape, Mix::Ordinary, 1);
    EXPECT_TRUE(same_bits(tutorial::transpose<float>(on_device(x)), permute_dims(x, {1, 0})));
    const Array narrow = astype(x, DType::BFloat16);
    EXPECT_TRUE(same_bits(tutorial::transpose<BF16>(on_device(narrow)), permute_dims(narrow, {1, 0})));
  }
}

TEST_P(OnEachDevice, TutorialHistogram) {
  for (const std::size_t size : {0, 5, 40'001}) {
    std::vector<std::uint8_t> bytes(size);
    std::vector<std::int32_t> counts(256);
    for (std::size_t i = 0; i < size; ++i) ++counts[bytes[i] = i * i / 7];
    EXPECT_EQ(tutorial::histogram(asarray(bytes, GetParam())).to_vector<std::int32_t>(), counts);
  }
}

TEST_P(OnEachDevice, TutorialQuantizedMatvec) {
  constexpr int kRows = 11;
  constexpr int kColumns = 32 * 13;
  std::vector<std::uint32_t> words(kRows * kColumns / 8);
  for (std::uint32_t i = 0; i < words.size(); ++i) words[i] = (i + 1) * 0x9E37'79B9U;
  const Array scales = random_array(DType::Float16, {kRows, kColumns / 32}, Mix::Ordinary, 1);
  const Array x = random_array(DType::BFloat16, {kColumns}, Mix::Ordinary, 2);

  // The kernel's order: each lane takes every 32nd word, and then the lanes fold in half.
  const std::vector<float> scale = astype(scales, DType::Float32).to_vector<float>();
  const std::vector<float> input = astype(x, DType::Float32).to_vector<float>();
  std::vector<float> expected;
  for (int row = 0; row < kRows; ++row) {
    std::array<float, 32> sums{};
    for (int column = 0; column < kColumns / 8; ++column) {
      const int at = row * kColumns / 8 + column;
      float dot = 0;
      for (int i = 0; i < 8; ++i)
        dot = std::fma(static_cast<float>(words[at] >> (4 * i) & 15U) - 8, input[8 * column + i], dot);
      sums[column % 32] = std::fma(dot, scale[at / 4], sums[column % 32]);
    }
    for (int half = 16; half > 0; half /= 2) {
      for (int i = 0; i < half; ++i) sums[i] += sums[i + half];
    }
    expected.push_back(sums[0]);
  }
  const Array packed = Array::from(words, {kRows, kColumns / 8}, GetParam());
  EXPECT_TRUE(same_bits(tutorial::quantized_matvec(packed, on_device(scales), on_device(x)),
                        asarray(expected, reference_device())));
}

TEST_P(OnEachDevice, AnInOutWithLongIndices) {
  if (!has_dtype(GetParam(), DType::Int64)) GTEST_SKIP() << "no int64";
  static const lang::Kernel kernel([](lang::InOut<std::int32_t> x, lang::InOut<std::int32_t> total) {
    const lang::Long first = lang::cast<std::int64_t>(lang::global_index());
    lang::for_(first, x.long_size(), 256, [&](lang::Long i) {
      total.atomic_add(lang::Long(1), x[i]);
      x.store(i, x.load<1>(i) * 2);
    });
  });
  const auto twice = [](const Array& x, const Array& total) { return kernel({}, x, total); };
  const Array x = arange(700, DType::Int32, GetParam());
  const Array total = asarray({5, 6}, GetParam());
  for (const auto& results : {twice(x, total), compile(twice, {.donate = {0}})(x.copy(), total)}) {
    EXPECT_TRUE(same_bits(results[0], x * 2));
    EXPECT_EQ(results[1].to_vector<std::int32_t>(), (std::vector{5, 6 + 699 * 350}));
  }
}

void compile_the_tutorial(const std::string& target,
                          const std::function<std::string(const std::string&)>& compiler) {
  const Array matrix = random_array(DType::Float32, {4, 4}, Mix::Ordinary, 0);
  try {
    for (const std::string& source : {compile(tutorial::vector_add).source(target, matrix, matrix),
                                      tutorial::transpose_kernel<float>().source(target),
                                      lang::Kernel(tutorial::count_bytes).source(target),
                                      lang::Kernel(tutorial::dot_rows).source(target)}) {
      EXPECT_FALSE(compiler(source).empty());
    }
  } catch (const DeviceError& missing) {
    skip_for_lack_of("gpu-compilers", missing.what());
  }
}

TEST(Tutorial, CompilesForHipInWavesOf64) {
  compile_the_tutorial("hip:gfx942",
                       [](const std::string& text) { return compile_with_amd_clang(text, "gfx942"); });
}

TEST(Tutorial, CompilesForHipInWavesOf32) {
  compile_the_tutorial("hip:gfx1100",
                       [](const std::string& text) { return compile_with_amd_clang(text, "gfx1100"); });
}

TEST(Tutorial, CompilesForCuda) {
  compile_the_tutorial("cuda:sm_90",
                       [](const std::string& text) { return compile_with_nvrtc(text, "sm_90"); });
}

}  // namespace
}  // namespace samebits::test
