#include "ops/expectations.h"

namespace samebits::test {
namespace {

using enum DType;

TEST(Views, Reshape) {
  const Array x = counting({2, 3});
  EXPECT_HOLDS(reshape(x, {-1, 2}), {3, 2}, {0, 1, 2, 3, 4, 5});
  EXPECT_HOLDS(reshape(matrix_transpose(x), {6}), {6}, {0, 3, 1, 4, 2, 5});
  EXPECT_ERROR(ShapeError, "cannot reshape (2, 3) to (4, -1): the numbers of elements differ",
               reshape(x, {4, -1}));
  EXPECT_ERROR(ShapeError,
               "cannot reshape (2, 3) to (-1, -1): only one size may be negative, and it must be -1",
               reshape(x, {-1, -1}));
  EXPECT_ERROR(ShapeError, "cannot reshape (0, 3) to (0, -1): beside a size of 0, -1 could be anything",
               reshape(counting({0, 3}), {0, -1}));
}

TEST(Views, AxesOfSizeOne) {
  const Array x = expand_dims(counting({2, 3}), {0, -1});
  EXPECT_EQ(x.shape(), (Shape{1, 2, 3, 1}));
  EXPECT_EQ(squeeze(x, -1).shape(), (Shape{1, 2, 3}));
  EXPECT_EQ(squeeze(x).shape(), (Shape{2, 3}));
  EXPECT_ERROR(ShapeError, "squeeze: axis 1 of (1, 2, 3, 1) does not have size 1", squeeze(x, 1));
  EXPECT_ERROR(ShapeError, "expand_dims: axis 5 is out of range for rank 5", expand_dims(x, 5));
  EXPECT_ERROR(ShapeError, "expand_dims needs an axis", expand_dims(x, Axes()));
}

TEST(Views, Permutations) {
  const Array x = counting({2, 1, 3});
  EXPECT_HOLDS(permute_dims(x, {-1, 0, 1}), {3, 2, 1}, {0, 3, 1, 4, 2, 5});
  EXPECT_EQ(moveaxis(counting({2, 3, 4, 5}), {0, 3}, {2, 0}).shape(), (Shape{5, 3, 2, 4}));
  EXPECT_ERROR(ShapeError, "permute_dims: (0, 1) does not name each axis of (2, 1, 3)",
               permute_dims(x, {0, 1}));
  EXPECT_ERROR(ShapeError, "permute_dims: axis 2 is repeated in (0, 2, -1)", permute_dims(x, {0, 2, -1}));
  EXPECT_ERROR(ShapeError, "moveaxis: the sources (0, 1) and the destinations (2) differ in number",
               moveaxis(x, {0, 1}, 2));
  EXPECT_ERROR(ShapeError, "matrix_transpose needs at least two axes, but the shape is ()",
               matrix_transpose(counting({})));
}

TEST(Views, FlipAndRoll) {
  const Array x = counting({2, 3});
  EXPECT_HOLDS(flip(x), {2, 3}, {5, 4, 3, 2, 1, 0});
  EXPECT_HOLDS(flip(x, 1), {2, 3}, {2, 1, 0, 5, 4, 3});
  EXPECT_HOLDS(roll(x, 1), {2, 3}, {5, 0, 1, 2, 3, 4});
  EXPECT_HOLDS(roll(x, {1, -4}, {0, 1}), {2, 3}, {4, 5, 3, 1, 2, 0});
  EXPECT_HOLDS(roll(flip(counting({0})), 1), {0}, {});
  EXPECT_ERROR(ShapeError, "roll: the shifts (1, 2) and the axes (0) differ in number",
               roll(x, {1, 2}, std::vector{0}));
}

TEST(Views, Repetition) {
  const Array x = counting({2});
  EXPECT_HOLDS(broadcast_to(x, {2, 2}), {2, 2}, {0, 1, 0, 1});
  EXPECT_EQ(broadcast_arrays({x, counting({3, 1})})[0].shape(), (Shape{3, 2}));
  EXPECT_EQ(broadcast_shapes({{1, 0}, {4, 1}, {}}), (Shape{4, 0}));
  EXPECT_HOLDS(tile(x, {2, 2}), {2, 4}, {0, 1, 0, 1, 0, 1, 0, 1});
  EXPECT_HOLDS(repeat(counting({2, 2}), 2, 0), {4, 2}, {0, 1, 0, 1, 2, 3, 2, 3});
  EXPECT_HOLDS(repeat(counting({2, 1}), 2), {4}, {0, 0, 1, 1});
  EXPECT_THROW(broadcast_to(x, {3}), ShapeError);
  EXPECT_ERROR(ValueError, "tile: the count -1 is negative", tile(x, {-1}));
  EXPECT_ERROR(ValueError, "repeat: the count -2 is negative", repeat(x, -2));
}

TEST(Views, Joining) {
  const Array x = counting({2, 2});
  EXPECT_HOLDS(concat({x, counting({2, 0}), counting({2, 1}, Int8)}, 1), {2, 3}, {0, 1, 0, 2, 3, 1});
  EXPECT_HOLDS(concat({x, counting({})}, std::nullopt), {5}, {0, 1, 2, 3, 0});
  EXPECT_HOLDS(stack({counting({2}), counting({2}) + 5}, -1), {2, 2}, {0, 5, 1, 6});
  EXPECT_HOLDS(pad(x, {{0, 1}, {1, 0}}, 9), {3, 3}, {9, 0, 1, 9, 2, 3, 9, 9, 9});
  EXPECT_ERROR(ShapeError, "concat: the shapes (2, 2) and (3, 1) may differ only along axis 0",
               concat({x, counting({3, 1})}));
  EXPECT_ERROR(ShapeError, "stack: the shapes (2, 2) and (2, 1) differ", stack({x, counting({2, 1})}));
  EXPECT_ERROR(ValueError, "concat needs at least one array", concat({}));
  EXPECT_ERROR(ValueError, "stack needs at least one array", stack({}));
  EXPECT_ERROR(ValueError, "pad: a width in (1, -1) is negative", pad(x, {{1, -1}}));
  EXPECT_ERROR(ShapeError, "pad: 3 pairs of widths do not fit the shape (2, 2)",
               pad(x, std::vector<Padding>(3)));
}

TEST(Views, Cutting) {
  const Array x = counting({2, 4});
  EXPECT_HOLDS(unstack(x, 1).at(3), {2}, {3, 7});
  EXPECT_HOLDS(split(x, 2, -1).at(1), {2, 2}, {2, 3, 6, 7});
  const std::vector<Array> parts = split_at(x, {1, 9}, 1);
  EXPECT_HOLDS(parts.at(1), {2, 3}, {1, 2, 3, 5, 6, 7});
  EXPECT_HOLDS(parts.at(2), {2, 0}, {});
  EXPECT_ERROR(ShapeError, "split: axis 1 of (2, 4) does not divide into 3 equal parts", split(x, 3, 1));
  EXPECT_ERROR(ValueError, "split: the count 0 is not positive", split(x, 0));
}

TEST(Indexing, SlicesClampLikePython) {
  const Array x = counting({5});
  EXPECT_HOLDS(slice(x, {Slice{1, -1}}), {3}, {1, 2, 3});
  EXPECT_HOLDS(slice(x, {Slice{-99, 99, 2}}), {3}, {0, 2, 4});
  EXPECT_HOLDS(slice(x, {Slice{99, -99, -3}}), {2}, {4, 1});
  EXPECT_HOLDS(slice(x, {Slice{3, 0, -1}}), {3}, {3, 2, 1});
  EXPECT_HOLDS(slice(x, {Slice{3, 1}}), {0}, {});
  EXPECT_HOLDS(slice(x, {Slice{-99, {}, -1}}), {0}, {});
  EXPECT_HOLDS(slice(x, {Slice{INT64_MIN, INT64_MAX, INT64_MAX}}), {1}, {0});
  EXPECT_HOLDS(slice(x, {Slice{{}, {}, INT64_MIN}}), {1}, {4});
  EXPECT_ERROR(ValueError, "a slice's step cannot be 0", slice(x, {Slice{0, 1, 0}}));
}

TEST(Indexing, IntegersNewAxesAndEllipsis) {
  const Array x = counting({2, 3, 2});
  EXPECT_HOLDS(slice(x, {-1, 1, 0}), {}, {8});
  EXPECT_HOLDS(slice(x, {1, newaxis, ellipsis, 1}), {1, 3}, {7, 9, 11});
  EXPECT_ERROR(IndexError, "index -4 is out of range for axis 1 of (2, 3, 2)", slice(x, {0, -4}));
  EXPECT_ERROR(IndexError, "4 indices are too many for the shape (2, 3, 2)", slice(x, {0, 0, 0, 0}));
  EXPECT_ERROR(IndexError, "an index may have only one ellipsis", slice(x, {ellipsis, ellipsis}));
}

TEST(Indexing, AnArrayIsPlacedAsInNumPy) {
  const Array x = counting({2, 3, 2});
  const Array last = vector_of({-1}, Int8);
  EXPECT_HOLDS(slice(x, {Slice{}, 1, last}), {2, 1}, {3, 9});
  EXPECT_HOLDS(slice(x, {1, Slice{}, last}), {1, 3}, {7, 9, 11});
  EXPECT_HOLDS(slice(x, {1, Slice{}, vector_of({0, 1}, Bool)}), {1, 3}, {7, 9, 11});
  EXPECT_ERROR(IndexError, "a mask of shape (1,) does not fit (2, 3, 2) from axis 0 on",
               slice(x, {last < 0}));
}

TEST(Indexing, SeveralArraysBroadcast) {
  const Array x = counting({2, 3, 2});
  const Array column = shaped({2, 1}, {1, 0}, UInt8);
  const Array row = vector_of({-1, 0}, Int64);
  EXPECT_HOLDS(slice(x, {column, row, 1}), {2, 2}, {11, 7, 5, 1});
  EXPECT_HOLDS(slice(x, {Slice{1}, row, row}), {1, 2}, {11, 6});
  EXPECT_HOLDS(slice(x, {row, Slice{}, row}), {2, 3}, {7, 9, 11, 0, 2, 4});
  // Position (0, 3) would be (1, 0) if only the flat position were checked.
  EXPECT_ERROR(IndexError, "index 3 is out of range for an axis of size 3",
               slice(x, {vector_of({0}, Int32), vector_of({3}, Int32)}));
  EXPECT_ERROR(IndexError, "index arrays of the shapes (2,) and (3,) do not broadcast",
               slice(x, {row, counting({3}, Int32)}));
}

TEST(Indexing, SliceUpdate) {
  const Array x = counting({2, 3});
  EXPECT_HOLDS(slice_update(x, {ellipsis, Slice{{}, {}, -2}}, vector_of({8, 9}, Int8)), {2, 3},
               {9, 1, 8, 9, 4, 8});
  EXPECT_HOLDS(slice_update(x, {1}, -1), {2, 3}, {0, 1, 2, -1, -1, -1});
  EXPECT_HOLDS(x, {2, 3}, {0, 1, 2, 3, 4, 5});
  EXPECT_THROW(slice_update(x, {1}, counting({2})), ShapeError);
  EXPECT_ERROR(IndexError,
               "slice_update takes no index array; use scatter, which is x.at[index].set in Python",
               slice_update(x, {counting({1}, Int32)}, 0));
}

TEST(Indexing, Take) {
  const Array x = counting({2, 3});
  EXPECT_HOLDS(take(x, shaped({2, 1}, {2, -3}, Int64), 1), {2, 2, 1}, {2, 0, 5, 3});
  EXPECT_HOLDS(take(x, shaped({}, {4}, UInt64)), {}, {4});
  EXPECT_HOLDS(take_along_axis(x, shaped({2, 1}, {2, 0}, UInt8)), {2, 1}, {2, 3});
  EXPECT_HOLDS(take_along_axis(x, shaped({1, 2}, {2, 0}, Int32)), {2, 2}, {2, 0, 5, 3});
  EXPECT_ERROR(IndexError, "index 6 is out of range for an axis of size 6", take(x, vector_of({6}, Int32)));
  EXPECT_THROW(take(x, from_bits({UINT64_MAX}, UInt64)), IndexError);
  EXPECT_ERROR(IndexError, "every index is out of range for an axis of size 0",
               take(counting({0}), vector_of({0}, Int32)));
  EXPECT_ERROR(ShapeError,
               "take_along_axis: indices of shape (3, 1) do not fit the shape (2, 3) along axis 1",
               take_along_axis(x, counting({3, 1}, Int32)));
}

}  // namespace
}  // namespace samebits::test
