#include <gmock/gmock.h>

#include "samebits/samebits.hpp"

namespace samebits {
namespace {

using testing::HasSubstr;
using testing::Not;

Array matrix(int rows, int columns) { return ones({rows, columns}); }

TEST(Fusion, ExplainNamesWhatIsFusedAndEachBoundary) {
  const auto f =
      compile([](const Array& x) { return exp(x) - sum(x, 0) - sum(x, 1, true); }, {.name = "centre"});
  const std::string text = f.explain(matrix(40, 50));
  EXPECT_THAT(text, HasSubstr("centre on "));
  EXPECT_THAT(text, HasSubstr("2 kernels"));
  EXPECT_THAT(text, HasSubstr("float32[40] from sum: its rows are not those of the kernel that needs it"));
  EXPECT_THAT(text, HasSubstr("exp"));
}

TEST(Fusion, ARowChainIsOneKernelAlongAnyAxis) {
  for (const int axis : {0, 1}) {
    const auto f = compile([&](const Array& x) { return std::pair(softmax(x, axis), argmax(x, axis)); });
    EXPECT_LE(f.kernel_count(matrix(40, 50)), 2);
    EXPECT_EQ(compile([&](const Array& x) { return softmax(x, axis); }).kernel_count(matrix(40, 50)), 1);
  }
}

TEST(Fusion, ACostlyOperandOfAMatmulIsWorkedOutOnce) {
  const auto f = compile([](const Array& x, const Array& w) { return matmul(tanh(x), matrix_transpose(w)); });
  EXPECT_THAT(f.explain(matrix(2, 64), matrix(96, 64)),
              HasSubstr("from tanh: every row of a reduction needs it"));
}

TEST(Fusion, ADonatedUpdateWritesOnlyThePatch) {
  const auto update = [](const Array& cache, const Array& row) {
    return slice_update(cache, {Dim(3)}, row * 2);
  };
  EXPECT_EQ(compile(update).kernel_count(matrix(8, 4), ones({4})), 2);
  EXPECT_EQ(compile(update, {.donate = {0}}).kernel_count(matrix(8, 4), ones({4})), 1);
}

TEST(Fusion, SharedReadsOfAStencilDoNotMultiply) {
  const auto f = compile([](Array x) {
    for (int i = 0; i < 200; ++i) x = slice(x, {Slice{1, {}}}) + slice(x, {Slice{{}, -1}});
    return x;
  });
  EXPECT_LE(f.kernel_count(ones({300})), 60);
}

TEST(Simplify, MergesFoldsAndDrops) {
  const auto f = compile([](const Array& x) {
    [[maybe_unused]] const Array unused = tanh(x);
    return exp(x) * exp(x) / sqrt(full({}, 16.0));
  });
  const std::string text = f.explain(ones({4}));
  EXPECT_THAT(text, HasSubstr("fuses: exp, 2 x multiply\n"));
  EXPECT_THAT(text, Not(HasSubstr("tanh")));
}

}  // namespace
}  // namespace samebits
