#include <gmock/gmock.h>

#include "samebits/samebits.hpp"
#include "support/arrays.h"

namespace samebits {
namespace {

using test::same_bits;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

class Calls : public testing::TestWithParam<Device> {
 protected:
  static Array floats(const std::vector<float>& values) { return asarray(values, GetParam()); }
  static std::vector<float> read(const Array& x) { return x.to_vector<float>(); }
};

TEST_P(Calls, ScalarsChangeWithoutARecompile) {
  const auto f = compile([](const Array& x, const Scalar& beta, const Dim& n) { return x * (1 - beta) + n; });
  EXPECT_THAT(read(f(floats({2, 4}), 0.5, 1)), ElementsAre(2, 3));
  const Stats first = f.stats();
  EXPECT_THAT(read(f(floats({2, 4}), 0.25, -2)), ElementsAre(-0.5, 1));
  EXPECT_EQ(f.stats().traces, 1);
  EXPECT_EQ(f.stats().compiles, first.compiles);
}

TEST_P(Calls, ABodyCanTellThatItIsTraced) {
  const auto f = compile([](const Array& x) { return x + (is_tracing() ? 1 : 0); });
  EXPECT_THAT(read(f(floats({2}))), ElementsAre(3));
  EXPECT_FALSE(is_tracing());
}

TEST_P(Calls, OnlyRowMajorElementsWithoutGapsAreContiguous) {
  const Array x = reshape(floats({1, 2, 3, 4, 5, 6}), {2, 3});
  EXPECT_TRUE(x.is_contiguous());
  EXPECT_TRUE(slice(x, {Slice{1, {}}}).is_contiguous());
  EXPECT_FALSE(slice(x, {Slice{}, Slice{1, {}}}).is_contiguous());
  EXPECT_FALSE(matrix_transpose(x).is_contiguous());
  EXPECT_TRUE(matrix_transpose(x).copy().is_contiguous());
}

TEST_P(Calls, AScalarThatStopsFittingIsAnError) {
  const auto f = compile([](const Array& x, const Dim& n) { return x + n; });
  const Array x = asarray<std::int8_t>({1}, GetParam());
  EXPECT_THAT(f(x, 100).to_vector<std::int8_t>(), ElementsAre(101));
  EXPECT_THAT([&] { f(x, 300); }, ThrowsMessage<ValueError>(HasSubstr("300")));
}

TEST_P(Calls, BranchingOnAScalarIsGuarded) {
  const auto f = compile([](const Array& x, const Scalar& t) { return t > 0 ? x / t : -x; });
  EXPECT_THAT(read(f(floats({8}), 2.0)), ElementsAre(4));
  EXPECT_THAT(read(f(floats({8}), 0.0)), ElementsAre(-8));
  EXPECT_THAT(read(f(floats({8}), 4.0)), ElementsAre(2));
  EXPECT_EQ(f.stats().traces, 2);
}

TEST_P(Calls, ListsTuplesCapturesAndNestedCalls) {
  const Array bias = floats({10, 20});
  const auto inner = compile([&](const Array& x) { return x + bias; });
  const auto outer = compile([&](const std::vector<Array>& xs, bool negates) {
    return std::tuple(inner(xs[0] * xs[1]), negates ? -xs[0] : xs[0]);
  });
  const std::vector xs{floats({1, 2}), floats({3, 4})};
  const auto [sum, first] = outer(xs, true);
  EXPECT_THAT(read(sum), ElementsAre(13, 28));
  EXPECT_THAT(read(first), ElementsAre(-1, -2));
  EXPECT_THAT(read(std::get<1>(outer(xs, false))), ElementsAre(1, 2));
  EXPECT_EQ(outer.kernel_count(xs, true), 1);
}

TEST_P(Calls, AnArrayMadeWithoutADeviceGoesAlong) {
  const Array sum = floats({1, 2}) + arange(2, DType::Float32);
  EXPECT_EQ(sum.device(), GetParam());
  EXPECT_THAT(read(sum), ElementsAre(1, 3));
}

TEST_P(Calls, WritesIntoTheCallersOutputs) {
  const auto f = compile([](const Array& x) { return flip(x) * 2; });
  const Array whole = floats({0, 0, 0, 0, 0, 0});
  f.into(std::array{slice(whole, {Slice{1, {}, 2}})}, floats({1, 2, 3}));
  EXPECT_THAT(read(whole), ElementsAre(0, 6, 0, 4, 0, 2));

  const Array x = floats({1, 2, 3});
  f.into(std::array{x}, x);
  EXPECT_THAT(read(x), ElementsAre(6, 4, 2));
  EXPECT_THAT([&] { f.into(std::array{whole}, x); }, ThrowsMessage<ShapeError>(HasSubstr("(6,)")));
  EXPECT_THROW(f.into(std::array{broadcast_to(floats({0}), {3})}, x), ValueError);
}

TEST_P(Calls, ADonatedArrayIsUpdatedInPlace) {
  const auto f = compile(
      [](const Array& cache, const Dim& at) {
        const Array old = slice(cache, {at});
        return std::pair(slice_update(cache, {at}, old + 10), old * 2);
      },
      {.shapeless = true, .donate = {0}});
  const Array cache = floats({1, 2, 3});
  const auto [updated, doubled] = f(cache, 1);
  EXPECT_THAT(read(updated), ElementsAre(1, 12, 3));
  EXPECT_THAT(read(doubled), ElementsAre(4));
  if (GetParam() != test::reference_device()) {
    EXPECT_THAT(read(cache), ElementsAre(1, 12, 3));
    EXPECT_THAT([&] { f(cache, 1); }, ThrowsMessage<ValueError>(HasSubstr("was donated")));
    EXPECT_THAT(read(f(updated, 1).first), ElementsAre(1, 22, 3));
  }
}

TEST_P(Calls, ADonationIsDeclinedWhereAnotherArgumentSharesItsMemory) {
  const auto f = compile([](const Array& a, const Array& b) { return slice_update(a, {Slice{}}, flip(b)); },
                         {.donate = {0}});
  const Array x = floats({1, 2, 3});
  EXPECT_THAT(read(f(x, x)), ElementsAre(3, 2, 1));
  EXPECT_THAT(read(x), ElementsAre(1, 2, 3));
}

TEST_P(Calls, RunningOutOfMemoryLeavesTheLibraryWorking) {
#ifdef __SANITIZE_ADDRESS__
  if (GetParam() == test::reference_device()) GTEST_SKIP() << "AddressSanitizer's operator new never throws";
#endif
  const auto f = compile([](const Array& x, const Dim& n) { return broadcast_to(x, {n}) + 1; });
  EXPECT_THROW(f(floats({1}), std::int64_t{1} << 46), Error);
  EXPECT_THAT(read(f(floats({1}), 2)), ElementsAre(2, 2));
}

INSTANTIATE_TEST_SUITE_P(Devices, Calls, testing::ValuesIn(test::devices_under_test()),
                         [](const auto& info) { return test::test_name(info.param); });

TEST(Errors, NameTheirCause) {
  const Array x = asarray({1.0F, 2.0F});
  EXPECT_THAT([&] { x + asarray({1.0F, 2.0F, 3.0F}); },
              ThrowsMessage<ShapeError>(HasSubstr("(2,) and (3,)")));
  EXPECT_THAT([] { Device("tpu"); }, ThrowsMessage<DeviceError>(HasSubstr("unknown device 'tpu'")));
  EXPECT_THAT([] { Device("cuda:x"); }, ThrowsMessage<DeviceError>(HasSubstr("invalid ordinal")));
  EXPECT_THAT([&] { compile([](const Array& a) { return sum(a) > 0 ? a : -a; })(x); },
              ThrowsMessage<TraceError>(HasSubstr("cannot branch on")));
  EXPECT_THAT([&] { compile([](const Array& a) { return a; }, {.donate = {3}})(x); },
              ThrowsMessage<ValueError>(HasSubstr("argument 3")));
  EXPECT_THAT([] { zeros(Shape(kMaxRank + 1, 1)); }, ThrowsMessage<ShapeError>(HasSubstr("32")));
  if (Device() != test::reference_device()) {
    EXPECT_THAT([&] { x + x.to("reference"); },
                ThrowsMessage<DeviceError>(HasSubstr("'cpu' and 'reference'")));
  }
}

TEST(Errors, ACaughtOverflowIsAGuard) {
  const auto f = compile([](const Dim& n) {
    try {
      return full({}, n * n, DType::Int64);
    } catch (const ValueError&) {
      return full({}, -1, DType::Int64);
    }
  });
  EXPECT_EQ(f(std::int64_t{1} << 40).item(), -1);
  EXPECT_EQ(f(3).item(), 9);
}

TEST(Errors, ATracedValueCannotOutliveItsTrace) {
  std::optional<Array> kept;
  Dim kept_size;
  const auto keep = [&](const Array& x) {
    kept = x;
    kept_size = x.shape(0);
    return x;
  };
  compile(keep, {.shapeless = true})(asarray({1.0F}));
  EXPECT_THAT([&] { *kept + 1; }, ThrowsMessage<TraceError>(HasSubstr("outside the call")));
  EXPECT_THROW((void)kept_size.value(), TraceError);
  EXPECT_THROW(compile([&](const Array& x) { return x + *kept; })(asarray({1.0F})), TraceError);
}

TEST(Caches, DropTheTraceThatWasUsedLongestAgo) {
  const auto f = compile([](const Array& x, const Dim& n) { return x + n.value(); });
  const Array x = asarray({0}, test::reference_device());
  constexpr int kMoreThanFit = 300;
  for (int n = 0; n < kMoreThanFit; ++n) ASSERT_EQ(f(x, n).item(), n);
  f(x, kMoreThanFit - 1);
  EXPECT_EQ(f.stats().traces, kMoreThanFit);
  f(x, 0);
  EXPECT_EQ(f.stats().traces, kMoreThanFit + 1);
}

TEST(Source, NeverHoldsTheFunctionsName) {
  const auto f = compile([](const Array& x) { return exp(x); }, {.name = "*/ ../../secret"});
  for (const char* target : {"llvm", "cuda", "hip", "metal", "wgsl"}) {
    EXPECT_THAT(f.source(target, asarray({1.0F})),
                testing::AllOf(HasSubstr("samebits_kernel"), Not(HasSubstr("secret"))));
  }
}

TEST(Size, ALongChainCompiles) {
  const auto chain = [](Array x) {
    for (int i = 0; i < 20'000; ++i) x = x * (1 - 1e-6 * i) + 0.001 * i;
    return x;
  };
  const Array x = asarray({1.0F, -2.0F, 3.0F});
  EXPECT_TRUE(same_bits(compile(chain)(x), compile(chain)(x.to("reference"))));
}

}  // namespace
}  // namespace samebits
