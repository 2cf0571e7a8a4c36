#include "ops/expectations.h"
#include "samebits/function.h"

namespace samebits::test {
namespace {

using enum DType;

/// How often `body` is traced for matrices of several sizes and several values of `k`.
std::int64_t traces_of(Array (*body)(const Array& x, const Dim& k)) {
  const Function function(
      [body](std::span<const Operand> in) {
        return Function::Results{{body(in[0].array(), in[1].scalar().to_dim())}};
      },
      {.shapeless = true});
  for (const int k : {2, 3, 5}) {
    const Array x = counting({k + 4, 4 * k});
    EXPECT_TRUE(same_bits(function({.arguments = std::vector<Operand>{x, k}}).arrays[0], body(x, k)));
  }
  return function.stats().traces;
}

#define EXPECT_ONE_TRACE(...) \
  EXPECT_EQ(traces_of([](const Array& x, [[maybe_unused]] const Dim& k) { return __VA_ARGS__; }), 1)

TEST(Shapeless, ViewsKeepSizesSymbolic) {
  EXPECT_ONE_TRACE(reshape(x, {-1, 2}));
  EXPECT_ONE_TRACE(reshape(x, {x.shape(0), k, -1}));
  EXPECT_ONE_TRACE(slice(x, {Slice{1, -1}, Slice{{}, {}, -3}}));
  EXPECT_ONE_TRACE(slice(x, {k, Slice{k, k + 2}}));
  EXPECT_ONE_TRACE(slice_update(x, {k}, 7));
  EXPECT_ONE_TRACE(roll(flip(x), k, 0));
  EXPECT_ONE_TRACE(pad(x, {{k, 1}}));
  EXPECT_ONE_TRACE(tile(repeat(x, k, 0), {k}));
  EXPECT_ONE_TRACE(stack(split(x, 4, 1)));
  EXPECT_ONE_TRACE(take(x, arange(k), 1));
  EXPECT_ONE_TRACE(tril(x, k) + eye(x.shape(0), x.shape(1)));
}

TEST(Shapeless, ReductionsKeepSizesSymbolic) {
  EXPECT_ONE_TRACE(mean(x));
  EXPECT_ONE_TRACE(var(x, 0, false, k));
  EXPECT_ONE_TRACE(argmax(x));
  EXPECT_ONE_TRACE(count_nonzero(x, 1));
  EXPECT_ONE_TRACE(log_softmax(x, 0));
  EXPECT_ONE_TRACE(cumulative_sum(x, 0, {}, true));
  EXPECT_ONE_TRACE(matmul(x, matrix_transpose(x)));
  EXPECT_ONE_TRACE(tensordot(x, x));
  EXPECT_ONE_TRACE(diff(x, 0, 2));
}

}  // namespace
}  // namespace samebits::test
