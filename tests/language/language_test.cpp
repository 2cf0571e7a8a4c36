// What kernels compute, on every device.

#include <gmock/gmock.h>

#include <algorithm>
#include <bit>
#include <numeric>

#include "language/on_each_device.h"
#include "samebits/kernel.h"
#include "samebits/samebits.hpp"

namespace samebits::test {

INSTANTIATE_TEST_SUITE_P(, OnEachDevice, testing::ValuesIn(devices_under_test()),
                         [](const auto& device) { return test_name(device.param); });

namespace {

using namespace lang;  // NOLINT(google-build-using-namespace)
using std::int32_t;
using std::uint32_t;
using testing::HasSubstr;
using testing::ThrowsMessage;

const Kernel& doubling() {
  static const Kernel kernel(
      [](In<float> x, Out<float> y, Value<float> offset) {
        const Int i = global_index();
        if_(i < y.size(), [&] { y[i] = x[i] * 2 + offset; });
      },
      {.group_size = 32, .name = "doubling"});
  return kernel;
}

Array doubled(const Array& x, const Scalar& offset) {
  return doubling()({.outputs = {x.shape()}, .groups = doubling().groups_for(x.size())}, x, offset)[0];
}

TEST_P(OnEachDevice, MathAndCastsGiveTheBitsOfTheArrayOperations) {
  const auto body = [](auto x, auto y, auto quantized, auto is_small) {
    const Int i = thread_index();
    const auto v = x.template load<4>(i);
    y.store(i, where(v > 0, tanh(v) * v + 0.1, pow(abs(v), 1.5) / 3));
    quantized.store(i, saturating_cast<F8E4M3FN>(exp(cast<float>(v))));
    is_small.store(i, cast<std::int8_t>(v * 100) % 7 < 3);
  };
  const Kernel kernel = Kernel::of<In<BF16>, Out<BF16>, Out<F8E4M3FN>, Out<bool>>(body, {.group_size = 50});
  const Array x = random_array(DType::BFloat16, {200}, Mix::Ordinary, 1);
  const auto results = kernel({.outputs = {{200}, {200}, {200}}}, on_device(x));
  EXPECT_TRUE(same_bits(results[0], where(x > 0, tanh(x) * x + 0.1, pow(abs(x), 1.5) / 3)));
  EXPECT_TRUE(same_bits(results[1], astype(exp(astype(x, DType::Float32)), DType::Float8E4M3FN, true)));
  EXPECT_TRUE(same_bits(results[2], remainder(astype(x * 100, DType::Int8), 7) < 3));
}

TEST_P(OnEachDevice, PackedDotsAreExactAtTheExtremes) {
  const Kernel kernel(
      [](In<uint32_t> a, In<uint32_t> b, Out<int32_t> of_signed, Out<int32_t> of_unsigned,
         Out<int32_t> of_nibbles) {
        const Int i = thread_index();
        const auto x = a.load<4>(i);
        const auto y = b.load<4>(i);
        of_signed.store(i, packed_dot<std::int8_t>(x, y, INT32_MAX));
        of_unsigned.store(i, packed_dot<std::uint8_t>(x, y, -7));
        of_nibbles.store(i, packed_dot<std::uint8_t>(x & 0x0F0F'0F0F, y,
                                                     packed_dot<std::uint8_t>(x >> 4 & 0x0F0F'0F0F, y, 0)));
      },
      {.group_size = 16});
  const Bits edges{0x8080'8080, 0x7F7F'7F7F, 0xFFFF'FFFF, 0,
                   0x807F'01FF, 0x0102'0304, 0xFF80'8081, 0x9E37'79B9};
  const Array words = from_bits(edges, DType::UInt32);
  const Array a = reshape(broadcast_to(reshape(words, {8, 1}), {8, 8}), {64});
  const Array b = reshape(broadcast_to(words, {8, 8}), {64});
  const auto results = kernel({.outputs = {{64}, {64}, {64}}}, on_device(a), on_device(b));

  const Array shifts = from_bits({0, 8, 16, 24}, DType::UInt32);
  const auto bytes = [&](const Array& packed, DType dtype) {
    return astype(astype(reshape(packed, {64, 1}) >> shifts, dtype), DType::Int32);
  };
  const auto dot = [&](const Array& x) { return astype(sum(x * bytes(b, DType::Int8), 1), DType::Int32); };
  const Array unsigned_bytes = bytes(a, DType::UInt8);
  EXPECT_TRUE(same_bits(results[0], dot(bytes(a, DType::Int8)) + INT32_MAX));
  EXPECT_TRUE(same_bits(results[1], dot(unsigned_bytes) - 7));
  EXPECT_TRUE(same_bits(results[2], dot((unsigned_bytes & 15) + (unsigned_bytes >> 4))));
}

TEST_P(OnEachDevice, LoopsVariablesAndLocalArrays) {
  const Kernel kernel(
      [](Out<int32_t> steps, Out<int32_t> digit_counts) {
        const Int start = global_index() + 1;
        Var n = start;
        Var<int32_t> count = 0;
        while_([&] { return n != 1; },
               [&] {
                 if_(n % 2 == 0, [&] { n /= 2; }, [&] { n = 3 * n + 1; });
                 count += 1;
               });
        steps[start - 1] = count;

        const Local<int32_t> seen(4);
        seen.store(0, Value<int32_t, 4>(0, 10, 20, 30));
        for_(0, 100, [&](Int i) {
          break_if(start >> (2 * i) == 0);
          seen[start >> (2 * i) & 3] += 1;
        });
        digit_counts.store(start - 1, seen.load<4>(0));
      },
      {.group_size = 9});
  const auto results = kernel({.outputs = {{27}, {27, 4}}, .groups = 3, .device = GetParam()});
  EXPECT_EQ(results[0].device(), GetParam());
  const auto steps = results[0].to_vector<int32_t>();
  EXPECT_THAT(std::span(steps).first(7), testing::ElementsAre(0, 1, 7, 2, 5, 8, 16));
  EXPECT_EQ(steps[26], 111);
  const auto digit_counts = results[1].to_vector<int32_t>();
  EXPECT_THAT(std::span(digit_counts).last(4), testing::ElementsAre(0, 11, 21, 31));  // 27 is 123 in base 4
}

TEST_P(OnEachDevice, WarpsHave32LanesEverywhere) {
  const Kernel kernel(
      [](In<int32_t> x, Out<int32_t> results) {
        const Int i = global_index();
        const Int v = x[i];
        const auto votes = ballot(v % 3 == 0);
        const auto flipped = shuffle_xor(Value<std::int16_t, 2>(cast<std::int16_t>(v), 0), 31)[0];
        results.store(i, Value<int32_t, 8>(warp_sum(v), warp_min(v), warp_max(v), warp_cumulative_sum(v),
                                           shuffle(v, lane_index() + 1), cast<int32_t>(flipped),
                                           bitcast<int32_t>(votes), popcount(votes)));
      },
      {.group_size = 96});
  std::vector<int32_t> x(192);
  for (int i = 0; i < 192; ++i) x[i] = i * i % 101 - 50;
  std::vector<int32_t> expected;
  for (int i = 0; i < 192; ++i) {
    const std::span warp = std::span(x).subspan(i - i % 32, 32);
    const int lane = i % 32;
    uint32_t votes = 0;
    for (int k = 0; k < 32; ++k) votes |= uint32_t{warp[k] % 3 == 0} << k;
    expected.insert(expected.end(),
                    {std::reduce(warp.begin(), warp.end()), std::ranges::min(warp), std::ranges::max(warp),
                     std::reduce(warp.begin(), warp.begin() + lane + 1), warp[(lane + 1) % 32],
                     warp[31 - lane], static_cast<int32_t>(votes), std::popcount(votes)});
  }
  EXPECT_EQ(kernel({.outputs = {{192, 8}}, .groups = 2}, asarray(x, GetParam()))[0].to_vector<int32_t>(),
            expected);
}

TEST_P(OnEachDevice, EachWarpMultipliesItsMatrices) {
  const Kernel kernel(
      [](In<uint32_t> a, In<uint32_t> b, Out<int32_t> c) {
        const Int row = warp_index() * 16 + lane_index() / 4;
        const Int word = lane_index() % 4;
        const Int in_a = row * 8 + word;
        const Int in_b = (warp_index() * 8 + lane_index() / 4) * 8 + word;
        const auto sums = matrix_dot(Value<uint32_t, 4>(a[in_a], a[in_a + 64], a[in_a + 4], a[in_a + 68]),
                                     Value<uint32_t, 2>(b[in_b], b[in_b + 4]), Value<int32_t, 4>(1, 1, 1, 1));
        for (int i = 0; i < 4; ++i) c[(row + i / 2 * 8) * 8 + word * 2 + i % 2] = sums[i];
      },
      {.group_size = 64});
  const auto byte = [](int matrix, int row, int k) {
    return static_cast<std::int8_t>((row + matrix) * 37 + k * k * 11 + 128);
  };
  const auto words = [&](int matrix, int rows) {
    std::vector<uint32_t> packed(static_cast<std::size_t>(rows) * 8);
    for (int i = 0; i < rows * 32; ++i)
      packed[i / 4] |= uint32_t{static_cast<std::uint8_t>(byte(matrix, i / 32, i % 32))} << i % 4 * 8;
    return asarray(packed, GetParam());
  };
  std::vector<int32_t> expected(256, 1);
  for (int i = 0; i < 256; ++i) {
    for (int k = 0; k < 32; ++k) expected[i] += byte(0, i / 8, k) * byte(100, i / 128 * 8 + i % 8, k);
  }
  EXPECT_EQ(kernel({.outputs = {{32, 8}}, .groups = 1}, words(0, 32), words(100, 16))[0].to_vector<int32_t>(),
            expected);
}

TEST_P(OnEachDevice, AnElementIsReadWhereItIsIndexed) {
  const Kernel rotate(
      [](Out<int32_t> result) {
        const Shared<int32_t> ring(4);
        const Int i = thread_index();
        ring[i] = i * 10;
        for_(0, 3, [&](Int) {
          barrier();
          const auto next = ring[(i + 1) % 4];
          barrier();
          ring[i] = next;
        });
        result[i] = ring[i];
      },
      {.group_size = 4});
  EXPECT_THAT(rotate({.outputs = {{4}}, .device = GetParam()})[0].to_vector<int32_t>(),
              testing::ElementsAre(30, 0, 10, 20));
}

TEST_P(OnEachDevice, AtomicsStartFromZerosOnEveryCall) {
  const Kernel kernel([](Zeroed<int32_t> result) {
    const Int i = global_index();
    result.atomic_add(0, i);
    result.atomic_min(1, 5 - i);
    result.atomic_max(2, i);
    result.atomic_or(3, i << 4);
    result.atomic_xor(4, where(i == 7, i, 0));
    result.atomic_and(5, i);
  });
  for (int call = 0; call < 2; ++call) {
    EXPECT_THAT(kernel({.outputs = {{6}}, .groups = 4, .device = GetParam()})[0].to_vector<int32_t>(),
                testing::ElementsAre(1023 * 512, -1018, 1023, 1023 << 4, 7, 0));
  }
}

TEST_P(OnEachDevice, CheckedModeReportsEachKindOfBadAccess) {
  const Kernel kernel(
      [](In<int32_t> x, Zeroed<int32_t> y, Int read, Int vector, Int shared, Int written, Int added) {
        const Shared<int32_t> staging(5);
        staging[shared] = x[read] + x.load<2>(vector)[1];
        y[written] = staging[shared];
        y.atomic_add(added, 1);
      },
      {.group_size = 1, .checked = true});
  const Array x = asarray<int32_t>({1, 2, 3, 4, 5, 6, 7}, GetParam());
  const auto run = [&](auto... indices) {
    return kernel({.outputs = {{2}}}, x, indices...)[0].template to_vector<int32_t>();
  };
  const auto reports = [](int index, int size) {
    return ThrowsMessage<IndexError>(HasSubstr(
        "index " + std::to_string(index) + " is out of range for an axis of size " + std::to_string(size)));
  };
  EXPECT_THAT([&] { run(7, 0, 0, 0, 0); }, reports(7, 7));
  EXPECT_THAT([&] { run(0, 3, 0, 0, 0); }, reports(3, 3));
  EXPECT_THAT([&] { run(0, 0, -1, 0, 0); }, reports(-1, 5));
  EXPECT_THAT([&] { run(0, 0, 0, 1 << 30, 0); }, reports(1 << 30, 2));
  EXPECT_THAT([&] { run(0, 0, 0, 0, 2); }, reports(2, 2));
  EXPECT_THAT(run(6, 2, 4, 0, 1), testing::ElementsAre(13, 1));
}

TEST_P(OnEachDevice, TakesViewsAndFusesAroundItselfInsideCompile) {
  const auto body = [](const Array& x, const Scalar& offset) {
    return sum(doubled(permute_dims(x, {1, 0}) + 1, offset) * 3, -1);
  };
  const auto compiled = compile(body, {.shapeless = true});
  for (const int rows : {6, 7}) {
    const Array x = random_array(DType::Float32, {rows, 5}, Mix::Ordinary, 1);
    const Array expected = sum(((permute_dims(x, {1, 0}) + 1) * 2 + rows * 0.5) * 3, -1);
    EXPECT_TRUE(same_bits(compiled(on_device(x), rows * 0.5), expected));
    EXPECT_TRUE(same_bits(doubled(flip(on_device(x), 0), 0.0), flip(x, 0) * 2 + 0.0));
  }
  EXPECT_EQ(compiled.stats().traces, 1);
}

TEST(Composition, AKernelIsOneStepAndIsCompiledOnce) {
  const Device cpu;
  if (cpu == reference_device()) GTEST_SKIP() << "this build has no CPU compiler";
  const auto compiled =
      compile([](const Array& x) { return exp(doubled(doubled(x, 1.0), 2.0)); }, {.shapeless = true});
  const Array x = random_array(DType::Float32, {100}, Mix::Ordinary, 1, cpu);
  EXPECT_EQ(compiled.kernel_count(x), 3);
  EXPECT_THAT(compiled.explain(x), HasSubstr("doubling"));
  EXPECT_TRUE(same_bits(compiled(x), exp((x * 2 + 1) * 2 + 2)));
  const Stats first = compiled.stats();
  EXPECT_LE(first.compiles + first.disk_hits, 2);
  compiled(random_array(DType::Float32, {101}, Mix::Ordinary, 1, cpu));
  EXPECT_EQ(compiled.stats().compiles, first.compiles);
  EXPECT_TRUE(audit(compiled, x).ok);
}

}  // namespace
}  // namespace samebits::test
