#include "samebits/sorting.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <numeric>

#include "core/dtypes.h"
#include "samebits/compile.h"
#include "samebits/ops.h"
#include "sampling/speed.h"
#include "support/arrays.h"

namespace samebits::test {
namespace {

using enum DType;
using Positions = std::vector<std::int64_t>;

template <class T>
Positions stable_order(const Array& matrix, bool descending, std::int64_t k) {
  const auto values = astype(matrix, dtype_of<T>).template to_vector<T>();
  const auto less = [](T a, T b) { return a < b || (std::isnan(b) && !std::isnan(a)); };
  Positions all;
  Positions order(matrix.shape(1).value());
  for (auto row = values.begin(); row != values.end(); row += std::ssize(order)) {
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(
        order, [&](auto a, auto b) { return descending ? less(row[b], row[a]) : less(row[a], row[b]); });
    all.insert(all.end(), order.begin(), order.begin() + k);
  }
  return all;
}

/// The first `k` positions of each row of a matrix on the reference device, by std::stable_sort.
Array expected_order(const Array& matrix, bool descending, const Dim& k) {
  const auto order = is_float(matrix.dtype())   ? stable_order<double>
                     : matrix.dtype() == UInt64 ? stable_order<std::uint64_t>
                                                : stable_order<std::int64_t>;
  return Array::from(order(matrix, descending, k.value()), {matrix.shape(0), k}, reference_device());
}

class Sorting : public testing::TestWithParam<Device> {
 protected:
  /// Whether to spare an emulated GPU, on which a kernel of the radix sort takes up to a second to compile.
  static bool is_spared() {
    return runs_slowly(GetParam()) && GetParam() != reference_device() &&
           std::getenv("SAMEBITS_TEST_THOROUGH") == nullptr;
  }

  static void check_argsort(const Array& x, bool descending) {
    EXPECT_TRUE(
        same_bits(argsort(x.to(GetParam()), -1, descending), expected_order(x, descending, x.shape(1))))
        << to_string(x.shape()) << (descending ? " descending" : "");
  }

  /// Compares the elements as integers, since a NaN must keep its payload too.
  static void check_sort(const Array& x, bool descending) {
    const Array expected = take_along_axis(x, expected_order(x, descending, x.shape(1)));
    EXPECT_TRUE(bits_of(sort(x.to(GetParam()), -1, descending)) == bits_of(expected))
        << to_string(x.shape()) << (descending ? " descending" : "");
  }

  static void check_top_k(const Array& x, int k) {
    const auto [values, positions] = top_k(x.to(GetParam()), k);
    const Array expected = expected_order(x, true, k);
    EXPECT_TRUE(same_bits(positions, expected)) << k << " of " << to_string(x.shape());
    EXPECT_TRUE(same_bits(values, take_along_axis(x, expected)));
  }
};

TEST_P(Sorting, MatchesStableSort) {
  for (const int length : {2, 33, 256, 257, 777})
    check_argsort(random_array(Float32, {2, length}, Mix::Wild, 1), false);
  if (!runs_slowly(GetParam())) check_argsort(random_array(Float32, {2, 70'001}, Mix::Wild, 2), false);
}

TEST_P(Sorting, RowsOfSeveralTiles) {
  if (is_spared() && !is_test_driver(GetParam())) GTEST_SKIP() << "the test of chunks covers this device";
  check_argsort(random_array(Float16, {2, 4099}, Mix::Wild, 8), true);
  if (is_spared()) return;
  check_sort(random_array(Float32, {3, 16'385}, Mix::Wild, 9), false);
  if (has_dtype(GetParam(), Float64)) check_sort(random_array(Float64, {1, 20'000}, Mix::Wild, 10), true);
}

TEST_P(Sorting, EveryMethodKeepsEachElementsBits) {
  if (is_spared()) GTEST_SKIP() << "kernels compile slowly here";
  for (const int length : {1, 4, 5, 17, 129, 256, 1024, 1025, 4096, 16'384})
    check_sort(random_array(Float32, {std::max(600 / length, 2), length}, Mix::Wild, length), false);
}

// So many tiles that a workgroup takes several, and digits that are all alike, sorted or few.
TEST_P(Sorting, ChunksOfSeveralTiles) {
  if (is_spared() && is_test_driver(GetParam())) GTEST_SKIP() << "too slow here";
  const int length = runs_slowly(GetParam()) && !is_test_driver(GetParam()) ? 50'001 : 400'001;
  const Array rising = arange(length, Int32, reference_device());
  check_argsort(stack({rising, -rising, rising % 3}), false);
}

TEST_P(Sorting, RowsLongEnoughForWideDigits) {
  if (GetParam() != Device("cpu")) GTEST_SKIP() << "only a CPU has wide digits";
  check_argsort(random_array(Float32, {1, (1 << 22) + 5}, Mix::Wild, 11), true);
  check_sort(random_array(Int64, {1, 1 << 22}, Mix::Wild, 12), false);
}

TEST_P(Sorting, OrdersEveryDType) {
  if (compiles_slowly(GetParam())) GTEST_SKIP() << "kernels compile slowly here";
  for (const DType dtype : dtypes_of(GetParam())) {
    SCOPED_TRACE(testing::PrintToString(dtype));
    check_argsort(random_array(dtype, {2, 70}, Mix::Wild, 3), static_cast<int>(dtype) % 2 == 0);
    check_sort(random_array(dtype, {2, 300}, Mix::Wild, 3), static_cast<int>(dtype) % 2 == 1);
  }
}

TEST_P(Sorting, TopKIsHowADescendingSortBegins) {
  for (const int k : {2, 30}) check_top_k(random_array(Float32, {2, 1001}, Mix::Wild, 4), k);
}

TEST_P(Sorting, TopKOfShortRows) {
  if (is_spared()) GTEST_SKIP() << "kernels compile slowly here";
  const Array rising = arange(128, Float32, reference_device());
  const Array rows =
      concat({stack({rising, -rising, rising % 3, full_like(rising, NAN), full_like(rising, -inf)}),
              random_array(Float32, {4, 128}, Mix::Wild, 11)});
  for (const int k : {1, 8, 16, 17, 128}) check_top_k(rows, k);
  for (const int k : {64, 65}) check_top_k(concat({rows, rows, rows, rows, rows}, 1), k);
}

TEST_P(Sorting, TopKOfWideKeys) {
  if (is_test_driver(GetParam())) GTEST_SKIP() << "kernels compile slowly here";
  check_top_k(random_array(Int64, {2, 300}, Mix::Wild, 5), 3);
}

// Ties and sorted rows fill the pool of candidates, and the lowest key is also the padding.
TEST_P(Sorting, TopKWhenEveryCandidatePasses) {
  if (runs_slowly(GetParam())) GTEST_SKIP() << "too slow here";
  const Array rising = arange(9001, Int32, reference_device());
  const Array rows = stack({rising, -rising, rising % 3, full_like(rising, INT32_MIN)});
  for (const int k : {1, 28, 29, 256, 257, 9001}) check_top_k(rows, k);
  check_top_k(concat({rows, rows}, 1), 300);
}

TEST_P(Sorting, TopKOfAVocabulary) {
  if (runs_slowly(GetParam())) GTEST_SKIP() << "too slow here";
  check_top_k(random_array(BFloat16, {2, 151'936}, Mix::Ordinary, 6), 50);
}

TEST_P(Sorting, SearchFindsWhatTheStandardLibraryDoes) {
  const auto less = [](float a, float b) { return a < b || (std::isnan(b) && !std::isnan(a)); };
  for (const int size : {0, 1, 7, 8, 100}) {
    const Array ascending = sort(random_array(Float32, {size}, Mix::Wild, size));
    const Array values = concat({ascending, random_array(Float32, {20}, Mix::Wild, 1)});
    const std::vector<float> elements = ascending.to_vector<float>();
    Positions left;
    Positions right;
    for (const float value : values.to_vector<float>()) {
      const auto equals = std::ranges::equal_range(elements, value, less);
      left.push_back(equals.begin() - elements.begin());
      right.push_back(equals.end() - elements.begin());
    }
    const Array there = ascending.to(GetParam());
    EXPECT_EQ(searchsorted(there, values.to(GetParam())).to_vector<std::int64_t>(), left);
    EXPECT_EQ(searchsorted(there, values.to(GetParam()), true).to_vector<std::int64_t>(), right);
  }
}

INSTANTIATE_TEST_SUITE_P(Devices, Sorting, testing::ValuesIn(devices_under_test()),
                         [](const auto& each) { return test_name(each.param); });

TEST(Sort, KeepsZerosInTheirOrderAndPutsNanLast) {
  const Array x = vector_of({NAN, 0.0, -0.0, INFINITY, -NAN, 0.0, -1});
  EXPECT_TRUE(same_bits(sort(x), vector_of({-1, 0.0, -0.0, 0.0, INFINITY, NAN, NAN})));
  EXPECT_EQ(argsort(x).to_vector<std::int64_t>(), (Positions{6, 1, 2, 5, 3, 0, 4}));
  EXPECT_EQ(argsort(x, 0, true).to_vector<std::int64_t>(), (Positions{0, 4, 3, 1, 2, 5, 6}));
}

TEST(Sort, TakesAnyAxisAndEmptyArrays) {
  const Array x = random_array(Int16, {5, 3}, Mix::Ordinary, 7);
  EXPECT_TRUE(same_bits(argsort(x, 0), matrix_transpose(expected_order(matrix_transpose(x), false, 5))));
  for (const Shape& shape : {Shape{0}, Shape{3, 0}, Shape{0, 3}, Shape{1}}) {
    const Array nothing = zeros(shape, Float32, reference_device());
    EXPECT_TRUE(same_bits(sort(nothing), nothing));
    EXPECT_TRUE(same_bits(argsort(nothing), astype(nothing, Int64)));
  }
  EXPECT_EQ(top_k(x, 0, 0).first.shape(), (Shape{0, 3}));
}

TEST(Sort, OneShapelessTraceServesManySizes) {
  const auto best =
      compile([](const Array& x, const Dim& k) { return top_k(-x, k).second; }, {.shapeless = true});
  for (const int k : {3, 4, 7}) {
    const Array x = random_array(Float32, {k - 1, 130 * k}, Mix::Wild, k);
    EXPECT_TRUE(same_bits(best(x.to(Device()), k), expected_order(-x, true, k)));
  }
  EXPECT_EQ(best.stats().traces, 1);
}

TEST(Sort, OneShapelessTraceServesEveryLength) {
  const auto order = compile([](const Array& x) { return argsort(x); }, {.shapeless = true});
  for (const int length : {3, 100, 1000, 20'000, 40'000}) {
    const Array x = random_array(Float32, {2, length}, Mix::Wild, length);
    EXPECT_TRUE(same_bits(order(x.to(Device())), expected_order(x, false, length)));
  }
  EXPECT_EQ(order.stats().traces, 1);
}

TEST(Sort, MembershipIsByEquality) {
  const Array x = vector_of({-inf, -0.0, 2, 3, nan, 9});
  const Array candidates = vector_of({nan, 3, 0, 3});
  EXPECT_TRUE(same_bits(isin(x, candidates), vector_of({0, 1, 0, 1, 0, 0}, Bool)));
  EXPECT_TRUE(same_bits(isin(x, 9, /*invert=*/true), vector_of({1, 1, 1, 1, 1, 0}, Bool)));
  EXPECT_FALSE(any(isin(x, zeros({0}))));
  EXPECT_TRUE(isin(3, candidates));
}

TEST(Sort, RefusesBadArguments) {
  const Array x = vector_of({1, 2, 3});
  EXPECT_THROW(sort(x, 1), ShapeError);
  EXPECT_THROW(argsort(sum(x)), ShapeError);
  EXPECT_THROW(searchsorted(sum(x), 1), ShapeError);
  EXPECT_THROW(sort(broadcast_to(x, {1 << 30, 3})), ValueError);
  EXPECT_THROW(top_k(x, -1), ValueError);
  EXPECT_THROW(top_k(x, 4), ValueError);
}

}  // namespace
}  // namespace samebits::test
