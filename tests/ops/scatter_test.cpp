#include "ops/expectations.h"

namespace samebits::test {
namespace {

using enum DType;

TEST(Scatter, RepeatedIndices) {
  const Array x = vector_of({0, 0, 0});
  const Array at = vector_of({2, 0, 2, -1}, Int32);
  const Array values = vector_of({5, 6, 7, 8});
  EXPECT_HOLDS(scatter(x, {at}, values), {3}, {6, 0, 8});
  EXPECT_HOLDS(scatter_add(x, {at}, values), {3}, {6, 0, 20});
  EXPECT_HOLDS(scatter_min(x + 6, {at}, values), {3}, {6, 6, 5});
  EXPECT_HOLDS(scatter_max(x + 7, {at}, values), {3}, {7, 7, 8});
  EXPECT_HOLDS(x, {3}, {0, 0, 0});
}

TEST(Scatter, ArraysMixWithOtherItems) {
  const Array x = counting({2, 3});
  const Array at = vector_of({1, 1}, UInt8);
  EXPECT_HOLDS(scatter(x, {at, newaxis, Slice{{}, {}, -2}}, vector_of({8, 9}, Int8)), {2, 3},
               {0, 1, 2, 9, 4, 8});
  EXPECT_HOLDS(scatter_add(x, {ellipsis, at}, 10), {2, 3}, {0, 21, 2, 3, 24, 5});
  EXPECT_HOLDS(scatter_add(x, {at, vector_of({0, 2}, Int64)}, 10), {2, 3}, {0, 1, 2, 13, 4, 15});
  EXPECT_HOLDS(scatter_max(x, {0, Slice{1}}, 1.5), {2, 3}, {0, 1.5, 2, 3, 4, 5});
  EXPECT_HOLDS(scatter(x, {counting({0}, Int32)}, 7), {2, 3}, {0, 1, 2, 3, 4, 5});
}

TEST(Scatter, ASumStartsFromTheElementAndGoesInRuns) {
  const auto add_ones = [](double element, int count, DType dtype) {
    return scatter_add(vector_of({element}, dtype), {vector_of(std::vector<double>(count), Int32)}, 1);
  };
  // 2^24 + 1 rounds back to 2^24, so the first run is lost. The later ones are added whole.
  EXPECT_HOLDS(add_ones(0x1p24, 1024, Float32), {1}, {0x1p24});
  EXPECT_HOLDS(add_ones(0x1p24, 2 * 1024 + 6, Float32), {1}, {0x1p24 + 1030});
  // Rounded at each step, bfloat16 would stop at 256.
  EXPECT_HOLDS(add_ones(0, 320, BFloat16), {1}, {320}, BFloat16);
  EXPECT_HOLDS(add_ones(0, 300, UInt8), {1}, {44}, UInt8);
}

TEST(Scatter, Errors) {
  const Array x = counting({2, 3});
  const Array zero = vector_of({0}, Int32);
  EXPECT_ERROR(IndexError, "index 2 is out of range for an axis of size 2", scatter(x, {zero + 2}, 1));
  EXPECT_ERROR(IndexError, "index -4 is out of range for an axis of size 3",
               scatter_add(x, {zero + 1, zero - 4}, 1));
  EXPECT_ERROR(IndexError, "every index is out of range for an axis of size 0",
               scatter(counting({0}), {zero}, 1));
  EXPECT_ERROR(TypeError, "scatter_add does not take a bool array; cast it with astype",
               scatter_add(x > 0, {zero}, true));
  EXPECT_ERROR(TypeError, "index: indices must be integers, not float32", scatter(x, {counting({1})}, 1));
  EXPECT_THROW(scatter(x, {zero}, counting({2})), ShapeError);
}

}  // namespace
}  // namespace samebits::test
