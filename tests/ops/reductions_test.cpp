#include <cmath>

#include "ops/expectations.h"

namespace samebits::test {
namespace {

using enum DType;

/// The contract's order, step by step.
float contract_sum(std::vector<float> terms) {
  terms.resize((terms.size() + 1023) / 1024 * 1024, -0.0F);
  std::vector<float> values;
  for (float* tile = terms.data(); tile != terms.data() + terms.size(); tile += 1024) {
    for (int half = 512; half > 0; half /= 2) {
      for (int i = 0; i < half; ++i) tile[i] += tile[i + half];
    }
    values.push_back(tile[0]);
  }
  while (values.size() > 1) {
    if (values.size() % 2 != 0) values.push_back(-0.0F);
    for (std::size_t i = 0; i < values.size() / 2; ++i) values[i] = values[2 * i] + values[2 * i + 1];
    values.resize(values.size() / 2);
  }
  return values[0];
}

TEST(Sum, FollowsTheContractsOrder) {
  for (const int length : {1, 2, 3, 33, 513, 1024, 1025, 3000, 5000, 7 * 1024, 151'936}) {
    const Array x = random_array(Float32, {length}, Mix::Ordinary, length);
    EXPECT_HOLDS(sum(x), {}, {contract_sum(x.to_vector<float>())}) << length;
  }
  EXPECT_HOLDS(sum(vector_of({-0.0, -0.0, -0.0})), {}, {-0.0});
}

TEST(CumulativeSum, FollowsTheContractsOrder) {
  const Array x = random_array(Float32, {3000}, Mix::Ordinary, 0);
  const std::vector<float> terms = x.to_vector<float>();
  std::vector<float> in_run(terms.size());
  std::vector<float> in_tile(terms.size());
  std::vector<float> results(terms.size());
  for (std::size_t i = 0; i < terms.size(); ++i) {
    in_run[i] = i % 32 == 0 ? terms[i] : in_run[i - 1] + terms[i];
    in_tile[i] = i % 1024 < 32 ? in_run[i] : in_tile[i / 32 * 32 - 1] + in_run[i];
    results[i] = i < 1024 ? in_tile[i] : results[i / 1024 * 1024 - 1] + in_tile[i];
  }
  EXPECT_EQ(cumulative_sum(x).to_vector<float>(), results);
}

TEST(CumulativeSum, Options) {
  const Array x = counting({2, 2}, UInt8);
  EXPECT_HOLDS(cumulative_sum(x, 0), {2, 2}, {0, 1, 2, 4}, UInt64);
  EXPECT_HOLDS(cumulative_sum(x, 1, Float32, true), {2, 3}, {0, 0, 1, 0, 2, 5});
  EXPECT_HOLDS(cumulative_sum(counting({0}), {}, {}, true), {1}, {0});
  EXPECT_ERROR(ShapeError, "cumulative_sum needs an axis for the shape (2, 2)", cumulative_sum(x));
}

TEST(Reductions, Axes) {
  const Array x = counting({2, 3, 2});
  EXPECT_HOLDS(sum(x), {}, {66});
  EXPECT_HOLDS(sum(x, {-1, 0}), {3}, {14, 22, 30});
  EXPECT_HOLDS(max(x, 1, true), {2, 1, 2}, {4, 5, 10, 11});
  EXPECT_TRUE(same_bits(sum(x, std::vector<int>{}), x));
  EXPECT_ERROR(ShapeError, "sum: axis 3 is out of range for rank 3", sum(x, 3));
  EXPECT_ERROR(ShapeError, "mean: axis 0 is repeated in (0, -3)", mean(x, {0, -3}));
}

TEST(Reductions, ResultTypes) {
  EXPECT_HOLDS(sum(vector_of({100, 100}, Int8)), {}, {200}, Int64);
  EXPECT_HOLDS(sum(vector_of({100, 100}, Int8), {}, false, Int8), {}, {-56}, Int8);
  EXPECT_HOLDS(prod(vector_of({200, 200}, UInt8)), {}, {40'000}, UInt64);
  EXPECT_HOLDS(sum(vector_of({1, 0, 1}, Bool)), {}, {2}, Int64);
  EXPECT_HOLDS(count_nonzero(vector_of({-0.0, nan, 2})), {}, {2}, Int64);
  EXPECT_HOLDS(min(vector_of({200, 7}, UInt8)), {}, {7}, UInt8);
  EXPECT_HOLDS(mean(vector_of({1, 2}, Int64)), {}, {1.5});
  EXPECT_ERROR(TypeError, "sum cannot give bool; use any or all", sum(counting({2}), {}, false, Bool));
}

TEST(Reductions, NarrowFloatsRoundOnce) {
  EXPECT_HOLDS(sum(vector_of({256, 1, 1}, BFloat16)), {}, {258}, BFloat16);
  EXPECT_HOLDS(mean(vector_of({60'000, 60'000}, Float16)), {}, {60'000}, Float16);
  EXPECT_HOLDS(vecdot(vector_of({300, -300, 1}, Float16), vector_of({300, 300, 1}, Float16)), {}, {1},
               Float16);
}

TEST(Reductions, Extremes) {
  EXPECT_HOLDS(max(vector_of({-0.0, 0, -0.0})), {}, {0});
  EXPECT_HOLDS(min(vector_of({0, -0.0, 0})), {}, {-0.0});
  EXPECT_HOLDS(min(vector_of({-inf, nan})), {}, {nan});
  const Array x = shaped({3, 3}, {1, 5, 5, inf, nan, nan, -0.0, 0, -1});
  EXPECT_HOLDS(argmax(x, 1), {3}, {1, 1, 0}, Int64);
  EXPECT_HOLDS(argmin(x, 0), {3}, {2, 1, 1}, Int64);
  EXPECT_HOLDS(argmin(x, {}, true), {1, 1}, {4}, Int64);
  EXPECT_HOLDS(all(x, 1), {3}, {1, 1, 0}, Bool);
  EXPECT_HOLDS(any(x < 0, 0), {3}, {0, 0, 1}, Bool);
}

TEST(Reductions, OfNothing) {
  const Array x = counting({1, 0});
  EXPECT_HOLDS(sum(x, 1), {1}, {0});
  EXPECT_HOLDS(prod(x, 1, true), {1, 1}, {1});
  EXPECT_HOLDS(mean(x), {}, {nan});
  EXPECT_HOLDS(var(x), {}, {nan});
  EXPECT_HOLDS(logsumexp(x), {}, {-inf});
  EXPECT_HOLDS(any(x), {}, {0}, Bool);
  EXPECT_HOLDS(all(x), {}, {1}, Bool);
  EXPECT_HOLDS(max(x, 0), {0}, {});
  EXPECT_ERROR(ValueError, "max has no answer for an empty axis, and the shape is (1, 0)", max(x, 1));
  EXPECT_ERROR(ValueError, "argmin has no answer for an empty axis, and the shape is (1, 0)", argmin(x));
}

TEST(Statistics, Variance) {
  const Array x = vector_of({1, 3, 5, 7});
  EXPECT_HOLDS(var(x), {}, {5});
  EXPECT_HOLDS(var(x + 1e6), {}, {5});
  EXPECT_HOLDS(stddev(x, 0, true, 2.75), {1}, {4});
  EXPECT_HOLDS(var(x, 0, false, 4), {}, {nan});
}

TEST(Statistics, ExponentialsDoNotOverflow) {
  const Array x = shaped({4, 2}, {1000, -inf, -inf, -inf, inf, 1, nan, 1});
  EXPECT_HOLDS(logsumexp(x, 1), {4}, {1000, -inf, inf, nan});
  EXPECT_HOLDS(softmax(shaped({2, 2}, {1000, 7, 1000, -inf}), 0), {2, 2}, {0.5, 1, 0.5, 0});
  EXPECT_HOLDS(log_softmax(vector_of({1000, 0})), {2}, {0, -1000});
  EXPECT_NEAR(logsumexp(vector_of({1, 2}, Float64)).item().value(), std::log(std::exp(1) + std::exp(2)),
              1e-15);
}

TEST(Matmul, FollowsNumPy) {
  const Array a = counting({2, 3}, Int8);
  const Array v = counting({3}, Int8);
  EXPECT_HOLDS(matmul(a, counting({3, 2})), {2, 2}, {10, 13, 28, 40});
  EXPECT_HOLDS(matmul(a, v), {2}, {5, 14}, Int8);
  EXPECT_HOLDS(matmul(v, matrix_transpose(a)), {2}, {5, 14}, Int8);
  EXPECT_HOLDS(matmul(v, v), {}, {5}, Int8);
  EXPECT_HOLDS(matmul(counting({1, 0}), counting({0, 2})), {1, 2}, {0, 0});
  EXPECT_EQ(matmul(counting({4, 1, 2, 3}), counting({5, 3, 6})).shape(), (Shape{4, 5, 2, 6}));
  EXPECT_ERROR(ShapeError, "matmul: the shapes (2, 3) and (2, 3) do not fit", matmul(a, a));
  EXPECT_ERROR(ShapeError, "matmul: the shapes (2, 1, 1) and (3, 1, 1) do not fit",
               matmul(counting({2, 1, 1}), counting({3, 1, 1})));
  EXPECT_ERROR(TypeError, "matmul does not take bool; cast it with astype", matmul(v > 0, v > 0));
  EXPECT_ERROR(ShapeError, "vecdot: the shapes (2, 3) and (2, 1) differ along axis -1",
               vecdot(a, counting({2, 1})));
  EXPECT_ERROR(ShapeError,
               "vecdot: axis 0 is ambiguous for the shapes (2, 3) and (3,); count it from the end",
               vecdot(a, v, 0));
}

TEST(Tensordot, ContractsPairsOfAxes) {
  const Array a = counting({2, 3});
  EXPECT_HOLDS(tensordot(a, a), {}, {55});
  EXPECT_HOLDS(tensordot(a, counting({3, 2}), 1), {2, 2}, {10, 13, 28, 40});
  EXPECT_HOLDS(tensordot(a, counting({3, 2}), {0, -1}, {1, 0}), {}, {50});
  EXPECT_HOLDS(tensordot(counting({2}), counting({3}), 0), {2, 3}, {0, 0, 0, 0, 1, 2});
  EXPECT_ERROR(ShapeError, "tensordot: the axes (1) of (2, 3) do not fit the axes (0) of (2, 3)",
               tensordot(a, a, 1));
  EXPECT_ERROR(ShapeError, "tensordot cannot contract 3 axes of (2, 3) and (2, 3)", tensordot(a, a, 3));
}

TEST(Diff, SubtractsNeighbours) {
  const Array squares = vector_of({1, 4, 9, 16});
  EXPECT_HOLDS(diff(squares), {3}, {3, 5, 7});
  EXPECT_HOLDS(diff(squares, 0, 2), {2}, {2, 2});
  EXPECT_HOLDS(diff(squares, 0, 9), {0}, {});
  EXPECT_HOLDS(diff(squares, 0, 1, vector_of({0}), vector_of({10})), {5}, {1, 3, 5, 7, -6});
  EXPECT_HOLDS(diff(counting({2, 2}), 0), {1, 2}, {2, 2});
  EXPECT_ERROR(ValueError, "diff: the order -1 is negative", diff(squares, 0, -1));
  EXPECT_ERROR(TypeError, "diff does not take bool; cast it with astype", diff(squares > 0));
}

}  // namespace
}  // namespace samebits::test
