#include <cmath>
#include <numbers>

#include "ops/expectations.h"

namespace samebits::test {
namespace {

TEST(Neural, NormsScaleEachRow) {
  const Array x = shaped({2, 2}, {1, 7, 0, 0});
  EXPECT_HOLDS(rms_norm(x, vector_of({8, 16}), 39), {2, 2}, {1, 14, 0, 0});
  EXPECT_HOLDS(layer_norm(x, vector_of({4, 8}), vector_of({1, 2}), 7), {2, 2}, {-2, 8, 1, 2});
  EXPECT_HOLDS(layer_norm(x, {}, vector_of({1, 2}), 7), {2, 2}, {0.25, 2.75, 1, 2});
  EXPECT_HOLDS(rms_norm(vector_of({2, -2}, DType::Int8), {}, 0), {2}, {1, -1});
  EXPECT_HOLDS(layer_norm(shaped({2, 0}, {})), {2, 0}, {});
  // The squares are beyond float16, and a wider weight does not widen the result.
  EXPECT_HOLDS(rms_norm(vector_of({4096, -4096}, DType::Float16), vector_of({2, 3})), {2}, {2, -3},
               DType::Float16);
}

TEST(Neural, ActivationsHaveTheirLimitsAtTheEnds) {
  for (const DType dtype : {DType::BFloat16, DType::Float32, DType::Float64}) {
    const Array x = vector_of({-inf, -0x1p127, -0.0, 0, 0x1p127, inf, nan}, dtype);
    for (const Array& y : {silu(x), gelu(x), gelu(x, "tanh")})
      EXPECT_HOLDS(y, {7}, {-0.0, -0.0, -0.0, 0, 0x1p127, inf, nan}, dtype);
  }
}

TEST(Neural, GeluKeepsItsDigitsWhereErfCancels) {
  for (int eighths = -96; eighths < 40; ++eighths) {
    const double x = eighths / 8.0;
    const double exact = x * std::erfc(-x / std::numbers::sqrt2) / 2;
    EXPECT_NEAR(gelu(vector_of({x})).item().value(), exact, std::abs(exact) * 4e-5) << x;
    EXPECT_NEAR(gelu(vector_of({x}, DType::Float64)).item().value(), exact, std::abs(exact) * 1e-7) << x;
  }
}

TEST(Neural, RopeTurnsHalvesOrNeighbours) {
  const Array x = shaped({1, 5}, {1, 2, 3, 4, 5});
  const Array quarter_and_half = vector_of({pi / 2, pi});
  EXPECT_HOLDS(round(rope(x, 1, {.frequencies = quarter_and_half})), {1, 5}, {-3, -2, 1, -4, 5});
  EXPECT_HOLDS(round(rope(x, 1, {.frequencies = quarter_and_half, .interleaved = true, .amplitude = 2})),
               {1, 5}, {-4, 2, -6, -8, 5});
  EXPECT_TRUE(
      same_bits(rope(x, 3, {.base = 16, .dims = 4}), rope(x, 3, {.frequencies = vector_of({1, 0.25})})));
  EXPECT_TRUE(same_bits(rope(x, 3, {.dims = 0}), x));
}

TEST(Neural, RopeDependsOnlyOnATokensPosition) {
  const Array x = counting({2, 4, 6});
  for (const int offset : {0, -2, (1 << 24) + 1}) {
    const Array whole = rope(x, offset);
    const Array positions = arange(offset, offset + 4, 1, DType::Int32);
    EXPECT_TRUE(same_bits(rope(x, positions), whole));
    EXPECT_TRUE(same_bits(rope(x, slice(positions, {0})), whole));
    EXPECT_TRUE(
        same_bits(rope(slice(x, {Slice{}, Slice{1}}), offset + 1), slice(whole, {Slice{}, Slice{1}})));
    EXPECT_TRUE(same_bits(rope(moveaxis(x, 0, 1), expand_dims(positions, 1)), moveaxis(whole, 0, 1)));
  }
}

TEST(Neural, NamesWhatIsWrong) {
  const Array x = counting({2, 2, 3, 4});
  EXPECT_ERROR(ShapeError,
               "layer_norm: the bias has the shape (3,), but must be a vector as long as the last axis of "
               "(2, 2, 3, 4)",
               layer_norm(x, {}, counting({3})));
  EXPECT_ERROR(ShapeError, "rms_norm needs an axis, but the shape is ()", rms_norm(counting({})));
  EXPECT_ERROR(ValueError, "rms_norm: eps is -1, but must be 0 or more", rms_norm(x, {}, -1));
  EXPECT_ERROR(ValueError, "gelu: approximate is 'none' or 'tanh', not 'fast'", gelu(x, "fast"));
  EXPECT_ERROR(ValueError, "rope takes a base or frequencies, but not both", rope(x, 0, {2, counting({2})}));
  EXPECT_ERROR(ValueError, "rope: the base is 0, but must be finite and above 0", rope(x, 0, {.base = 0}));
  EXPECT_ERROR(ShapeError, "rope: 1 frequencies do not fit 4 dims",
               rope(x, 0, {.frequencies = counting({1}), .dims = 4}));
  EXPECT_ERROR(TypeError, "rope: an offset is an integer, not 0.5", rope(x, 0.5));
  for (const int dims : {-2, 3, 6}) EXPECT_THROW(rope(x, 0, {.dims = dims}), ShapeError);
  for (const Shape& shape : {Shape{2}, Shape{2, 3}, Shape{3, 1, 3}, Shape{2, 2, 3, 1}})
    EXPECT_THROW(rope(x, counting(shape)), ShapeError);
  EXPECT_THROW(rope(counting({4})), ShapeError);
}

}  // namespace
}  // namespace samebits::test
