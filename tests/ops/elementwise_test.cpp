#include "ops/expectations.h"

namespace samebits::test {
namespace {

using enum DType;

TEST(Promotion, FollowsTheContract) {
  const auto sum_type = [](DType a, DType b) { return (vector_of({1}, a) + vector_of({1}, b)).dtype(); };
  EXPECT_EQ(sum_type(Bool, Int8), Int8);
  EXPECT_EQ(sum_type(UInt8, Int8), Int16);
  EXPECT_EQ(sum_type(UInt32, Int32), Int64);
  EXPECT_EQ(sum_type(Int64, Float16), Float16);
  EXPECT_EQ(sum_type(Float16, BFloat16), Float32);
  EXPECT_THROW(sum_type(UInt64, Int8), TypeError);
  EXPECT_THROW(sum_type(Float8E5M2, Float32), TypeError);
}

TEST(Promotion, APlainNumberTakesTheArraysType) {
  EXPECT_HOLDS(vector_of({0}, BFloat16) + 257, {1}, {256}, BFloat16);
  EXPECT_HOLDS(vector_of({1}, Int8) * 0.5, {1}, {0.5});
  EXPECT_HOLDS(vector_of({1}, Int8) / 2, {1}, {0.5});
  EXPECT_HOLDS(vector_of({200}, UInt8) + 100, {1}, {44}, UInt8);
  EXPECT_ERROR(ValueError, "the integer 300 does not fit in uint8", vector_of({1}, UInt8) + 300);
  EXPECT_ERROR(ValueError, "the integer -1 does not fit in uint64", vector_of({1}, UInt64) + -1);
}

TEST(Operators, LeaveHostNumbersAlone) {
  static_assert(std::same_as<decltype(Dim(1) + 1), Dim>);
  static_assert(std::same_as<decltype(Scalar(1) < 2.0), bool>);
  EXPECT_HOLDS(Dim(3) - vector_of({1}), {1}, {2});
}

TEST(Integers, DivideLikePython) {
  const Array a = vector_of({7, -7, 7, -7, 5, -128}, Int8);
  const Array b = vector_of({2, 2, -2, -2, 0, -1}, Int8);
  EXPECT_HOLDS(floor_divide(a, b), {6}, {3, -4, -4, 3, 0, -128}, Int8);
  EXPECT_HOLDS(a % b, {6}, {1, 1, -1, -1, 0, 0}, Int8);
}

TEST(Integers, ShiftByAnyCount) {
  const Array counts = vector_of({0, 1, 7, 8, -1}, Int8);
  EXPECT_HOLDS(-3 << counts, {5}, {-3, -6, -128, 0, 0}, Int8);
  EXPECT_HOLDS(-3 >> counts, {5}, {-3, -2, -1, -1, -1}, Int8);
  EXPECT_HOLDS(100 >> counts, {5}, {100, 50, 0, 0, 0}, Int8);
}

TEST(Integers, Wrap) {
  EXPECT_HOLDS(pow(vector_of({3, 2, 1, -1, -1, 0, 0}, Int8), vector_of({5, -1, -3, -3, -2, 0, -1}, Int8)),
               {7}, {-13, 0, 1, -1, 1, 1, 0}, Int8);
  EXPECT_HOLDS(abs(vector_of({-128, -5}, Int8)), {2}, {-128, 5}, Int8);
  EXPECT_HOLDS(-vector_of({1}, UInt8), {1}, {255}, UInt8);
  EXPECT_EQ(bits_of(multiply_high(from_bits({UINT64_MAX}, UInt64), UINT64_MAX)), Bits{UINT64_MAX - 1});
  EXPECT_EQ(bits_of(multiply_high(from_bits({0x8000'0001}, UInt32), 6)), Bits{3});
}

TEST(Casts, RoundOnceFromTheSource) {
  // Each is just above a tie, onto which a detour through float32 would round it.
  EXPECT_HOLDS(astype(vector_of({1 + 0x1p-8 + 0x1p-40}, Float64), BFloat16), {1}, {1 + 0x1p-7}, BFloat16);
  EXPECT_HOLDS(astype(from_bits({0x1010'0000'0000'0001}, Int64), BFloat16), {1}, {0x1.02p60}, BFloat16);
}

TEST(Casts, WrapOrSaturate) {
  const Array integers = vector_of({-300, -1, 200, 300}, Int32);
  EXPECT_HOLDS(astype(integers, UInt8), {4}, {212, 255, 200, 44}, UInt8);
  EXPECT_HOLDS(astype(integers, UInt8, true), {4}, {0, 0, 200, 255}, UInt8);
  EXPECT_HOLDS(astype(integers, Int8, true), {4}, {-128, -1, 127, 127}, Int8);
  const Array reals = vector_of({-inf, 1e6, nan, -0.9});
  EXPECT_HOLDS(astype(reals, Float16), {4}, {-inf, inf, nan, -0.89990234375}, Float16);
  EXPECT_HOLDS(astype(reals, Float16, true), {4}, {-65504, 65504, nan, -0.89990234375}, Float16);
  EXPECT_HOLDS(astype(reals, Bool), {4}, {1, 1, 1, 1}, Bool);
  EXPECT_EQ(bits_of(astype(reals, Int64)), (Bits{0x8000'0000'0000'0000, 1'000'000, 0, 0}));
}

TEST(Casts, BitcastKeepsTheWidth) {
  EXPECT_EQ(bits_of(bitcast(vector_of({1}), Int32)), Bits{0x3F80'0000});
  EXPECT_ERROR(TypeError, "cannot bitcast float32 to int16: their widths differ",
               bitcast(vector_of({1}), Int16));
  EXPECT_ERROR(TypeError, "cannot bitcast uint8 to bool: bool has no fixed bits; use astype",
               bitcast(vector_of({1}, UInt8), Bool));
}

TEST(Elementwise, ComposedFunctions) {
  const Array x = vector_of({-2.5, -0.0, 0, 4, nan});
  EXPECT_HOLDS(sign(x), {5}, {-1, -0.0, 0, 1, nan});
  EXPECT_HOLDS(sign(vector_of({0, 200}, UInt8)), {2}, {0, 1}, UInt8);
  EXPECT_HOLDS(square(x), {5}, {6.25, 0, 0, 16, nan});
  EXPECT_HOLDS(reciprocal(x), {5}, {-0.4, -inf, inf, 0.25, nan});
  EXPECT_HOLDS(round(x), {5}, {-2, -0.0, 0, 4, nan});
  EXPECT_HOLDS(clip(x, 0, 3), {5}, {0, 0, 0, 3, nan});
  EXPECT_HOLDS(clip(x, {}, -0.0), {5}, {-2.5, -0.0, -0.0, -0.0, nan});
  EXPECT_HOLDS(logical_xor(x, 1), {5}, {0, 1, 1, 0, 0}, Bool);
  EXPECT_HOLDS(where(x, 1, 2.0), {5}, {1, 2, 2, 1, 1});
  EXPECT_HOLDS(floor(vector_of({16'777'217}, Int32)), {1}, {16'777'217}, Int32);
  EXPECT_ERROR(TypeError, "sign does not take bool; cast it with astype", sign(x > 0));
}

TEST(Elementwise, NextafterStepsInTheArraysOwnType) {
  const Array stepped =
      nextafter(vector_of({1, 1, 0, -inf, 2}, Float16), vector_of({2, 0, -1, 0, 2}, Float16));
  EXPECT_EQ(bits_of(stepped), (Bits{0x3C01, 0x3BFF, 0x8001, 0xFBFF, 0x4000}));
}

TEST(Printing, ShowsElementsDTypeAndDevice) {
  EXPECT_EQ(to_string(shaped({2, 2}, {1, -20, 3, 4}, Int8)),
            "Array([[  1, -20],\n       [  3,   4]], dtype=int8, device='reference')");
  EXPECT_EQ(to_string(vector_of({0.1, -0.0, 1e-7, nan, -inf}, BFloat16)),
            "Array([  0.1,  -0.0, 1e-07,   nan,  -inf], dtype=bfloat16, device='reference')");
  EXPECT_EQ(to_string(shaped({}, {1}, Bool)), "Array(True, dtype=bool, device='reference')");
  EXPECT_EQ(to_string(shaped({0, 3}, {})), "Array([], shape=(0, 3), dtype=float32, device='reference')");
  EXPECT_EQ(
      to_string(counting({1, 2000}, Int32)),
      "Array([[   0,    1,    2, ..., 1997, 1998, 1999]], shape=(1, 2000), dtype=int32, device='reference')");
}

}  // namespace
}  // namespace samebits::test
