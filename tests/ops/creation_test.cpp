#include "ops/expectations.h"

namespace samebits::test {
namespace {

using enum DType;

TEST(Creation, Fills) {
  EXPECT_HOLDS(full({2}, 7), {2}, {7, 7}, Int64);
  EXPECT_HOLDS(full({}, 0.5), {}, {0.5});
  EXPECT_HOLDS(full({1}, true), {1}, {1}, Bool);
  EXPECT_HOLDS(ones({1, 2}, BFloat16), {1, 2}, {1, 1}, BFloat16);
  EXPECT_HOLDS(empty({2}), {2}, {0, 0});
  EXPECT_HOLDS(zeros_like(counting({2}, UInt8)), {2}, {0, 0}, UInt8);
  EXPECT_EQ(ones_like(counting({2})).device(), reference_device());
  EXPECT_ERROR(ShapeError, "zeros: the shape (2, -1) has a negative size", zeros({2, -1}));
  EXPECT_ERROR(ShapeError, "ones: rank 33 is above the limit of 32", ones(Shape(33, 1)));
}

TEST(Creation, Arange) {
  EXPECT_HOLDS(arange(3), {3}, {0, 1, 2}, Int64);
  EXPECT_HOLDS(arange(5, -2, -3), {3}, {5, 2, -1}, Int64);
  EXPECT_HOLDS(arange(5, 2), {0}, {}, Int64);
  EXPECT_HOLDS(arange(255, 0, -200, UInt8), {2}, {255, 55}, UInt8);
  EXPECT_HOLDS(arange(-2'000'000'000, INT32_MAX, 2'000'000'000, Int32), {3}, {-2e9, 0, 2e9}, Int32);
  EXPECT_HOLDS(arange(255, 259, 1, BFloat16), {4}, {255, 256, 256, 258}, BFloat16);
  EXPECT_HOLDS(arange(1, 2, 0.25), {4}, {1, 1.25, 1.5, 1.75});
  EXPECT_ERROR(ValueError, "arange: the step is 0", arange(0, 1, 0));
  EXPECT_ERROR(ValueError, "arange: the integer 299 does not fit in uint8", arange(300, UInt8));
  EXPECT_ERROR(ValueError, "arange: cannot count the steps of 1 from 0 to inf", arange(inf));
  EXPECT_ERROR(TypeError, "arange cannot make bool", arange(2, Bool));
}

TEST(Creation, Linspace) {
  EXPECT_HOLDS(linspace(0, 1, 5), {5}, {0, 0.25, 0.5, 0.75, 1});
  EXPECT_HOLDS(linspace(0, 1, 2, Float64, {}, false), {2}, {0, 0.5}, Float64);
  EXPECT_HOLDS(slice(linspace(0.1, 0.7, 42), {-1}), {}, {0.7});
  EXPECT_HOLDS(linspace(3, 9, 1), {1}, {3});
  EXPECT_HOLDS(linspace(3, 9, 0), {0}, {});
  EXPECT_ERROR(ValueError, "linspace: the count -1 is negative", linspace(0, 1, -1));
  EXPECT_ERROR(TypeError, "linspace makes floats, not int32", linspace(0, 1, 2, Int32));
}

TEST(Creation, ARangeMayBeWiderThanItsDType) {
  EXPECT_HOLDS(linspace(-3e38, 3e38, 2), {2}, {-3e38, 3e38});
  EXPECT_HOLDS(linspace(-1e308, 1e308, 2, Float64), {2}, {-1e308, 1e308}, Float64);
  EXPECT_HOLDS(linspace(-1e308, 1e308, 5, Float64), {5}, {-1e308, -5e307, 0, 5e307, 1e308}, Float64);
  EXPECT_HOLDS(arange(-0x1.8p127, 0x1.8p127, 0x1p128), {2}, {-0x1.8p127, 0x1p126});
  EXPECT_HOLDS(arange(1.0, 2.0, 1e39), {1}, {1});
  EXPECT_HOLDS(arange(-1e308, 1e308, 1e308, Float64), {2}, {-1e308, 0}, Float64);
}

TEST(Creation, Diagonals) {
  EXPECT_HOLDS(eye(2), {2, 2}, {1, 0, 0, 1});
  EXPECT_HOLDS(eye(2, 3, 1, Bool), {2, 3}, {0, 1, 0, 0, 0, 1}, Bool);
  EXPECT_HOLDS(tril(counting({2, 3}) + 1), {2, 3}, {1, 0, 0, 4, 5, 0});
  EXPECT_HOLDS(triu(counting({2, 3}) + 1, 1), {2, 3}, {0, 2, 3, 0, 0, 6});
  EXPECT_ERROR(ShapeError, "tril needs at least two axes, but the shape is (3,)", tril(counting({3})));
}

TEST(Creation, Grids) {
  const std::vector<Array> vectors{counting({3}), counting({2})};
  EXPECT_HOLDS(meshgrid(vectors)[0], {2, 3}, {0, 1, 2, 0, 1, 2});
  EXPECT_HOLDS(meshgrid(vectors, /*cartesian=*/false)[1], {3, 2}, {0, 1, 0, 1, 0, 1});
  EXPECT_HOLDS(meshgrid({counting({2})})[0], {2}, {0, 1});
  EXPECT_TRUE(meshgrid({}).empty());
  EXPECT_ERROR(ShapeError, "meshgrid takes vectors, but got the shape (1, 2)", meshgrid({counting({1, 2})}));
}

}  // namespace
}  // namespace samebits::test
