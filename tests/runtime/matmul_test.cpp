// matmul's tiled schedules give the bits of a plain sum of products.

#include <gmock/gmock.h>

#include "core/dtypes.h"
#include "core/text.h"
#include "samebits/samebits.hpp"
#include "schedule/schedule.h"
#include "support/arrays.h"

namespace samebits {
namespace {

using test::Mix;
using testing::HasSubstr;

Array matrix_on(Device device, const Shape& shape, std::uint64_t seed, DType dtype = DType::Float32,
                Mix mix = Mix::Ordinary) {
  return test::random_array(dtype, shape, mix, seed, device);
}

/// The released formula, which has no Product node.
Array by_formula(const Array& a, const Array& b) {
  const auto wide = [](const Array& x) {
    return astype(x.to(test::reference_device()), is_narrow_float(x.dtype()) ? DType::Float32 : x.dtype());
  };
  return astype(sum(expand_dims(wide(a), -2) * expand_dims(matrix_transpose(wide(b)), -3), -1), a.dtype());
}

Array times(const Array& a, const Array& b) { return matmul(a, b); }
Array times_transpose(const Array& a, const Array& b) { return matmul(a, matrix_transpose(b)); }

class Matmul : public testing::TestWithParam<Device> {
 protected:
  static bool is_compiled() { return GetParam() != test::reference_device(); }
  /// A simulated GPU runs one case in `period`.
  static bool is_sampled_out(int number, int period) {
    return test::is_test_driver(GetParam()) && number % period != 0;
  }
};

TEST_P(Matmul, TilesKeepTheOrderAtAwkwardSizes) {
  const std::vector<std::array<int, 3>> sizes{{9, 19, 1100}, {35, 36, 64},   {8, 17, 3},
                                              {16, 20, 577}, {10, 16, 3072}, {131, 70, 33}};
  int number = 0;
  for (const auto [m, n, k] : sizes) {
    for (const bool is_transposed : {true, false}) {
      if (is_sampled_out(number++, 3)) continue;
      const Array a = matrix_on(GetParam(), {m, k}, 1);
      const Array b = matrix_on(GetParam(), is_transposed ? Shape{n, k} : Shape{k, n}, 2);
      const auto f = compile(is_transposed ? times_transpose : times);
      EXPECT_TRUE(test::same_bits(f(a, b), by_formula(a, is_transposed ? matrix_transpose(b) : b)))
          << cat(m, 'x', n, 'x', k);
      if (is_compiled()) {
        EXPECT_THAT(f.explain(a, b), HasSubstr("a product in tiles"));
      }
    }
  }
}

TEST_P(Matmul, PaddingKeepsTheSignOfZero) {
  const Array a = full({8, 37}, -0.0, DType::Float32, GetParam());
  EXPECT_TRUE(test::same_bits(matmul(a, ones({37, 16})), full({8, 16}, -0.0)));
}

TEST_P(Matmul, EveryDTypeInABatch) {
  int number = 0;
  for (const DType dtype : {DType::BFloat16, DType::Float16, DType::Float64, DType::Int8, DType::Int64}) {
    if (!test::has_dtype(GetParam(), dtype) || is_sampled_out(number++, 2)) continue;
    const Array a = matrix_on(GetParam(), {2, 1, 9, 72}, 1, dtype);
    const Array b = matrix_on(GetParam(), {3, 72, 20}, 2, dtype);
    EXPECT_TRUE(test::same_bits(matmul(a, b), by_formula(a, b))) << name(dtype);
  }
}

TEST_P(Matmul, AGateAndUpPairAndItsEpilogueAreOneKernel) {
  const auto body = [](const Array& x, const Array& gate, const Array& up, const Array& bias) {
    const Array g = times_transpose(x * 2, gate) + bias;
    return astype(g * sigmoid(g) * times_transpose(x * 2, up), DType::Float16);
  };
  const auto run = [](const auto& f, Device device) {
    return f(matrix_on(device, {12, 40}, 1), matrix_on(device, {24, 40}, 2), matrix_on(device, {24, 40}, 3),
             matrix_on(device, {24}, 4));
  };
  const auto f = compile(body);
  EXPECT_TRUE(test::same_bits(run(f, GetParam()), run(body, test::reference_device())));
  EXPECT_THAT(run([&](const auto&... x) { return f.explain(x...); }, GetParam()),
              HasSubstr("1 kernel\nkernel 1: a product in tiles"));
}

TEST_P(Matmul, ARowHasTheSameBitsAtEveryRowCount) {
  constexpr int kPastLargestTile = 132;
  const Array a = matrix_on(GetParam(), {kPastLargestTile, 40}, 1);
  const Array b = matrix_on(GetParam(), {18, 40}, 2);
  const Array expected = by_formula(a, matrix_transpose(b));
  const auto f = compile(times_transpose, {.shapeless = true});
  for (int rows = 1; rows <= kPastLargestTile; ++rows) {
    if (is_sampled_out(rows - 1, 43)) continue;
    const Slice first{0, rows};
    ASSERT_TRUE(test::same_bits(f(slice(a, {first}), b), slice(expected, {first}))) << rows;
  }
}

TEST_P(Matmul, AnyCandidateGivesTheSameBits) {
  const int draws = test::compiles_slowly(GetParam()) ? 3 : 24;
  for (int seed = 0; seed < draws && is_compiled(); ++seed) {
    const int k = std::array{52, 1028, 260}[seed % 3];
    const Array a = matrix_on(GetParam(), {20, k}, 1);
    const Array b = matrix_on(GetParam(), {k, 36}, 2);
    const schedule::ScopedPicker picker([&](const schedule::Task& task) {
      for (std::uint64_t draw = std::uint64_t{1000} * seed;; ++draw) {
        schedule::Config config = schedule::random_candidate(task, draw);
        if (config.schedule.ends_with("_product")) return config;
      }
    });
    EXPECT_TRUE(test::same_bits(compile(times, {.shapeless = seed % 2 == 1})(a, b), by_formula(a, b)))
        << seed;
  }
}

TEST_P(Matmul, IntegersAccumulateInTheGivenDType) {
  const Array a = full({2, 300}, -128, DType::Int8, GetParam());
  const Array expected = full({2, 2}, 300 * 128 * 128, DType::Int32);
  EXPECT_TRUE(test::same_bits(matmul(a, matrix_transpose(a), DType::Int32), expected));
  EXPECT_TRUE(test::same_bits(tensordot(a, a, {1}, {1}, DType::Int32), expected));
  EXPECT_TRUE(test::same_bits(vecdot(a, a, -1, DType::Int32), slice(expected, {0})));
}

TEST_P(Matmul, EachRowTakesItsExpert) {
  const Array x = matrix_on(GetParam(), {3, 1, 70}, 1);
  const Array stack = matrix_on(GetParam(), {4, 70, 9}, 2);
  const std::vector<std::int32_t> chosen{3, 0, 1, -1, 2, 2};
  const Array result = matmul(x, stack, {}, Array::from(chosen, {3, 2}).to(GetParam()));
  ASSERT_EQ(result.shape(), (Shape{3, 2, 9}));
  for (int i = 0; i < 6; ++i)
    EXPECT_TRUE(test::same_bits(slice(result, {i / 2, i % 2, newaxis}),
                                by_formula(slice(x, {i / 2}), slice(stack, {chosen[i]}))));

  const auto out_of_range = [&] {
    test::bits_of(matmul(x, stack, {}, Array::from<std::int32_t>({0, 4, 0, 0, 0, 0}, {3, 2}).to(GetParam())));
  };
  EXPECT_THAT(out_of_range, testing::ThrowsMessage<IndexError>(HasSubstr("index 4 is out of range")));
  EXPECT_THROW(matmul(x, slice(stack, {0}), {}, asarray({0}, GetParam())), ShapeError);
  EXPECT_THROW(matmul(x, stack, {}, full({3, 2}, 0.5, DType::Float32, GetParam())), TypeError);
}

INSTANTIATE_TEST_SUITE_P(Devices, Matmul, testing::ValuesIn(test::devices_under_test()),
                         [](const auto& info) { return test::test_name(info.param); });

}  // namespace
}  // namespace samebits
