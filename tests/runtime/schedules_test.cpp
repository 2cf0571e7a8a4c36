// Schedules that only large arrays reach, and the rewrites that come with them.

#include <gmock/gmock.h>

#include <algorithm>

#include "core/text.h"
#include "samebits/samebits.hpp"
#include "schedule/schedule.h"
#include "support/arrays.h"

namespace samebits {
namespace {

using test::Mix;
using test::random_array;
using test::same_bits;
using testing::HasSubstr;

/// What the heuristic makes of a call's last step.
struct LastStep {
  Target target;
  schedule::Scheduled scheduled;

  [[nodiscard]] std::string config() const { return to_string(scheduled.config); }
};

template <class Compiled>
LastStep last_step(const Compiled& f, const Array& x) {
  LastStep last;
  const schedule::ScopedPicker picker([&](const schedule::Task& task) {
    last = {task.target, schedule::emit(task, schedule::pick(task))};
    return last.scheduled.config;
  });
  EXPECT_FALSE(f.explain(x).empty());
  return last;
}

class Schedules : public testing::TestWithParam<Device> {
 protected:
  void SetUp() override {
    if (GetParam() == test::reference_device()) GTEST_SKIP() << "the reference has no schedules";
  }

  /// Compares with the reference, and returns the explanation.
  template <class F>
  static std::string check(const F& body, const Array& x, bool shapeless = false) {
    const auto f = compile(body, {.shapeless = shapeless});
    const Array there = x.to(GetParam());
    EXPECT_TRUE(same_bits(f(there), body(x)));
    return f.explain(there);
  }

  /// The same, but returns the last step.
  template <class F>
  static LastStep check_step(const F& body, const Array& x, bool shapeless = false) {
    check(body, x, shapeless);
    return last_step(compile(body, {.shapeless = shapeless}), x.to(GetParam()));
  }
};

TEST_P(Schedules, AFewVeryLongRowsAreSplitInTheSameOrder) {
  const auto total = [](const Array& x) { return sum(x, 0); };
  EXPECT_THAT(check(total, random_array(DType::Float32, {1'060'001}, Mix::Ordinary, 1)),
              HasSubstr("2 kernels"));
  EXPECT_THAT(check(total, random_array(DType::Float32, {41'000, 8}, Mix::Ordinary, 2), true),
              HasSubstr("2 kernels"));
}

TEST_P(Schedules, ALongRowKeepsItsValuesFromSweepToSweep) {
  const auto min_p = [](const Array& x) {
    const Array p = softmax(x);
    return where(p >= max(p, -1, true) * 0.3, x, p);
  };
  const Array x = random_array(DType::Float32, {2, 140'004}, Mix::Ordinary, 3);
  const std::string explanation = check(min_p, x);
  const LastStep step = last_step(compile(min_p), x.to(GetParam()));
  const bool is_split = step.target.is_gpu() && step.target.max_cluster_size == 1;
  EXPECT_THAT(explanation, HasSubstr(is_split ? "5 kernels" : "1 kernel"));
  if (!step.target.is_gpu()) {
    EXPECT_EQ(step.scheduled.launch.scratch_elements, 140'004) << "no value is kept";
  } else if (step.target.max_cluster_size == 16) {
    EXPECT_THAT(step.config(), testing::AllOf(HasSubstr("cluster=16"), HasSubstr("caps_registers=1")));
    EXPECT_GT(step.scheduled.kernel.resident_groups, 1);
  }
}

TEST_P(Schedules, ASharedDivisorGivesIeeeQuotients) {
  // Every pair of binades, with zeros, infinities and NaNs at the two ends.
  const auto quotients = [](const Array& x) { return x / reshape(slice(x, {Dim(0)}), {-1, 1}); };
  constexpr int kSide = 1024;
  test::Bits bits = test::bits_of(random_array(DType::UInt32, {kSide, kSide}, Mix::Wild, 4));
  for (std::size_t i = 0; i < bits.size(); ++i) {
    const std::uint64_t mantissa =
        i % 11 == 0 ? 0 : (i % 13 == 0 ? 0x7F'FFFF : (bits[i] * 2654435761U + i) & 0x7F'FFFF);
    bits[i] = (i % 7 == 0 ? 0x8000'0000 : 0) | (i % kSide / 4) << 23 | mantissa;
  }
  const LastStep step = check_step(quotients, test::from_bits(bits, DType::Float32, {kSide, kSide}));
  // Nothing here but the correction of a product with the reciprocal is an fma.
  const bool has_fma =
      std::ranges::count(step.scheduled.kernel.instructions, Op::Fma, &kernel::Instruction::op) != 0;
  EXPECT_EQ(has_fma, step.target.language == Language::Cuda && step.target.has_float_minimum)
      << step.config();
}

TEST_P(Schedules, ACostlyFunctionOfSixteenBitsIsLookedUp) {
  if (test::is_test_driver(GetParam())) GTEST_SKIP() << "too slow here";
  const auto gelu = [](const Array& x) {
    return 0.5 * x * (1 + tanh(0.7978845608 * (x + 0.044715 * x * x * x)));
  };
  const Array every = bitcast(astype(arange(1 << 16, DType::Int32, test::reference_device()), DType::UInt16),
                              DType::BFloat16);
  const Array many = tile(every, {64}).to(GetParam());
  const auto f = compile(gelu);
  EXPECT_THAT(f.explain(many), HasSubstr("a table"));
  EXPECT_TRUE(same_bits(slice(f(many), {Slice{-(1 << 16), {}}}), gelu(every)));
}

TEST_P(Schedules, TransposedTilesCoverOddEdges) {
  const auto f = [](const Array& x) { return matrix_transpose(x) * 3; };
  EXPECT_THAT(check(f, random_array(DType::Float32, {2, 131, 70}, Mix::Ordinary, 5)),
              HasSubstr("transposed"));
  EXPECT_THAT(check(f, random_array(DType::BFloat16, {132, 200}, Mix::Ordinary, 6), true),
              HasSubstr("transposed"));
}

/// Two reductions of different kinds, and a store for each element.
Array normalized(const Array& x) {
  const Array wide = astype(x, DType::Float32);
  const Array shifted = wide - min(wide, -1, true);
  return astype(shifted / sum(shifted * shifted, -1, true), x.dtype());
}

/// How the CPU runs `normalized` on rows of up to 128. Sixteen registers of 128 bits hold only 64.
std::string short_row_schedule(int length) {
  const bool has_narrow_registers = Device("cpu").description().find("128-bit") != std::string::npos;
  return has_narrow_registers && length > 64 ? "in 3 passes" : "held in registers";
}

TEST_P(Schedules, ShortRowsOfAnyLengthKeepTheOrder) {
  for (const int length : {2, 7, 12, 17, 33, 50, 100, 127}) {
    SCOPED_TRACE(length);
    const DType dtype = length % 3 == 0 ? DType::BFloat16 : DType::Float32;
    const std::string plan = check(normalized, random_array(dtype, {37, length}, Mix::Ordinary, length));
    if (GetParam() == Device("cpu")) {
      EXPECT_THAT(plan, HasSubstr(short_row_schedule(length)));
    }
  }
  for (const int rows : {3, 37}) {
    const LastStep step = check_step(normalized, random_array(DType::Float32, {rows, 7}, Mix::Ordinary, 0));
    if (step.target.is_gpu()) continue;
    EXPECT_THAT(step.config(), HasSubstr(rows == 3 ? "side_by_side=0" : "side_by_side=1"));
  }
}

/// Compares large calls of one shapeless function with the reference, and returns the last explanation.
template <class Compiled, class F, class... Arrays>
std::string check_on_cpu(const Compiled& compiled, const F& body, const Arrays&... inputs) {
  const Device cpu("cpu");
  EXPECT_TRUE(same_bits(compiled(inputs.to(cpu)...), body(inputs...)));
  EXPECT_EQ(compiled.stats().traces, 1);
  return compiled.explain(inputs.to(cpu)...);
}

constexpr int kManyElements = 270'000;

TEST(ShapelessCpuSchedules, ManyShortRowsGetAKernelForTheirClassOfLengths) {
  const auto f = compile(normalized, {.shapeless = true});
  const auto run = [&](int length) {
    SCOPED_TRACE(length);
    return check_on_cpu(
        f, normalized, random_array(DType::Float32, {kManyElements / length, length}, Mix::Ordinary, length));
  };
  for (const int length : {1, 3, 8, 64, 128}) EXPECT_THAT(run(length), HasSubstr(short_row_schedule(length)));
  for (const int length : {33, 65, 129}) {
    run(length);
    const Array x = zeros({kManyElements / length, length}, DType::Float32, Device("cpu"));
    EXPECT_THAT(last_step(f, x).config(), HasSubstr(cat("tile=", 2 * (length - 1))));
  }
  const Stats before = f.stats();
  for (const int length : {63, 127, 256}) run(length);
  EXPECT_EQ(f.stats().compiles + f.stats().disk_hits, before.compiles + before.disk_hits);
}

TEST(ShapelessCpuSchedules, ADozenElementsAreVectorisedWithRegistersOfAnyWidth) {
  const Array x = random_array(DType::Float32, {500, 12}, Mix::Ordinary, 12);
  const auto column_sums = [](const Array& each) { return sum(each, 0); };
  EXPECT_THAT(check_on_cpu(compile(normalized, {.shapeless = true}), normalized, x),
              testing::ContainsRegex("passes of [48] lanes"));
  EXPECT_THAT(check_on_cpu(compile(column_sums, {.shapeless = true}), column_sums, x),
              testing::ContainsRegex(" [48] rows at a time"));
}

TEST(ShapelessCpuSchedules, AShortLengthMayBeAFormula) {
  const auto body = [](const Array& x) { return normalized(slice(x, {Slice{}, Slice{{}, x.shape(1) / 2}})); };
  const auto f = compile(body, {.shapeless = true});
  for (const int length : {32, 33, 7}) {
    const Array x =
        random_array(DType::Float32, {kManyElements / (length / 2), length}, Mix::Ordinary, length);
    EXPECT_THAT(check_on_cpu(f, body, x), HasSubstr("held in registers"));
  }
}

TEST(ShapelessCpuSchedules, AMapOverTinyRowsIsNeverStale) {
  const auto body = [](const Array& x) { return x * slice(x, {Slice{}, Slice{{}, 1}}) + slice(x, {Dim(0)}); };
  const auto f = compile(body, {.shapeless = true});
  for (const int length : {3, 2, 4}) {
    const Array x = random_array(DType::Float32, {kManyElements / length, length}, Mix::Ordinary, length);
    check_on_cpu(f, body, x);
    EXPECT_THAT(last_step(f, x.to(Device("cpu"))).config(),
                HasSubstr(length < 4 ? "specialises=1 unrolls=1" : "cpu_map gathers=0"));
  }
}

TEST(ShapelessCpuSchedules, RowsShareAnOperandAtAnyNumberOfTiles) {
  const auto body = [](const Array& x, const Array& weights) { return matmul(x, matrix_transpose(weights)); };
  const auto f = compile(body, {.shapeless = true});
  const auto run = [&](int length) {
    SCOPED_TRACE(length);
    return check_on_cpu(
        f, body, random_array(DType::Float32, {3, length}, Mix::Ordinary, 1),
        random_array(DType::Float32, {kManyElements / 3 / length + 2, length}, Mix::Ordinary, 2));
  };
  for (const int length : {128, 1024 + 128, 1024, 3072, 896, 5 * 1024 + 896})
    EXPECT_THAT(run(length), HasSubstr("share an operand"));
  EXPECT_THAT(run(1000), testing::Not(HasSubstr("share an operand")));
}

TEST_P(Schedules, AShortLastTileKeepsTheOrder) {
  for (const int length : {1025, 1152, 1500, 2304, 3075, 4097, 8200}) {
    SCOPED_TRACE(length);
    const DType dtype = length % 3 == 0 ? DType::BFloat16 : DType::Float32;
    const LastStep step = check_step(normalized, random_array(dtype, {5, length}, Mix::Ordinary, length));
    // A CPU has no warps to save, and WebGPU's unrolling budget holds no tile in registers.
    if (!step.target.is_gpu() || step.target.language == Language::Wgsl) continue;
    EXPECT_GT(step.scheduled.config.find("tail"), 0) << step.config();
    if (length >= 2048) {
      EXPECT_EQ(step.scheduled.kernel.group_size, length / 1024 * 32) << "a warp for each whole tile";
    }
  }
}

TEST_P(Schedules, ColumnsOfWholeAndRaggedTilesKeepTheOrder) {
  const auto total = [](const Array& x) { return sum(x, 0); };
  for (const int length : {2048, 2048 + 950}) {
    const LastStep step =
        check_step(total, random_array(DType::Float32, {length, 40}, Mix::Ordinary, length), true);
    EXPECT_THAT(step.config(), testing::ContainsRegex(step.target.is_gpu() ? "gpu_across_rows"
                                                                           : "cpu_across_rows.*peels=1"));
  }
}

TEST_P(Schedules, OneKernelHoldsDozensOfReductions) {
  if (GetParam().name() != "cpu") GTEST_SKIP() << "only a CPU needs a large array for each reduction";
  for (const int axis : {0, 1}) {
    const auto totals = [axis](const Array& x) {
      Array all = sum(x, axis);
      for (int i = 1; i < 28; ++i) all = all + sum(x + i, axis);
      return all;
    };
    EXPECT_THAT(check(totals, random_array(DType::Float64, {9, 1100}, Mix::Ordinary, 9)),
                HasSubstr(": 1 kernel"));
  }
}

TEST_P(Schedules, IndicesOfSixtyFourBitsGiveTheSameBits) {
  if (GetParam().name().starts_with("webgpu")) GTEST_SKIP() << "WebGPU does not promise 64-bit integers";
  // A view through a huge array takes no memory, and its kernel is that of one.
  const auto check_far = [](const auto& body, const Shape& shape) {
    const auto far = [&](const Array& x) {
      const Array many = broadcast_to(x, {std::int64_t{1} << 32, x.shape()[0], x.shape()[1]});
      return body(slice(many, {Dim(-1)}));
    };
    const Array x = random_array(DType::Float32, shape, Mix::Ordinary, 10);
    EXPECT_TRUE(same_bits(compile(far)(x.to(GetParam())), body(x)));
    EXPECT_THAT(compile(far).source("metal", x), HasSubstr("const long"));
  };
  check_far([](const Array& x) { return matrix_transpose(x) * 3; }, {70, 37});
  check_far([](const Array& x) { return concat({x, flip(x, 1)}, 1); }, {5, 37});
  check_far([](const Array& x) { return sum(x, 0); }, {1100, 40});
  for (const int length : {3, 2100, 40'000}) check_far(normalized, {9, length});
}

INSTANTIATE_TEST_SUITE_P(Devices, Schedules, testing::ValuesIn(test::devices_under_test()),
                         [](const auto& info) { return test::test_name(info.param); });

}  // namespace
}  // namespace samebits
