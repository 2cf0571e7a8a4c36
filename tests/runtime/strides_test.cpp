// Running sums of long rows, and accesses with small strides.

#include <gmock/gmock.h>

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <string>
#include <vector>

#include "samebits/samebits.hpp"
#include "schedule/schedule.h"
#include "support/arrays.h"
#include "support/guarded_memory.h"

namespace samebits {
namespace {

using testing::HasSubstr;
using testing::Not;
using Body = std::function<Array(const Array&)>;

Array every(const Array& x, int step, int start) { return slice(x, {ellipsis, Slice{start, {}, step}}); }
Array interleaved(const std::vector<Array>& parts) {
  Shape shape = parts[0].shape();
  shape.back() = shape.back() * parts.size();
  return reshape(stack(parts, -1), shape);
}

Array turned(const Array& x) {
  const Array a = every(x, 2, 0);
  const Array b = every(x, 2, 1);
  return interleaved({a * 0.6 - b * 0.8, b * 0.6 + a * 0.8});
}
/// The cast keeps the stack from being written in parts.
Array turned_and_rounded(const Array& x) { return astype(turned(astype(x, DType::Float32)), x.dtype()); }
Array sums_along_rows(const Array& x) { return cumulative_sum(x, -1); }

class Strides : public testing::TestWithParam<Device> {
 protected:
  void SetUp() override {
    if (GetParam() == test::reference_device()) GTEST_SKIP() << "the reference has no schedules";
  }

  static Array input(const Shape& shape, DType dtype = DType::Float32) {
    return test::random_array(dtype, shape, test::Mix::Ordinary, 1);
  }

  /// Compares with the reference, and returns the explanation.
  static std::string check(const Body& body, const Array& x, bool shapeless = false) {
    const auto f = compile([&](const Array& y) { return body(y); }, {.shapeless = shapeless});
    const Array there = x.to(GetParam());
    EXPECT_TRUE(test::same_bits(f(there), body(x))) << to_string(x.shape());
    return f.explain(there);
  }

  /// The accesses of the last kernel that move one element at a time.
  static int narrow_accesses(const Body& body, const Array& x, bool shapeless) {
    int count = 0;
    const schedule::ScopedPicker picker([&](const schedule::Task& task) {
      const schedule::Scheduled scheduled = schedule::emit(task, schedule::pick(task));
      const kernel::Kernel& kernel = scheduled.kernel;
      count = 0;
      for (const kernel::Instruction& access : kernel.instructions) {
        if (access.kind != kernel::Kind::Load && access.kind != kernel::Kind::Store) continue;
        const bool is_load = access.kind == kernel::Kind::Load;
        const kernel::Type moved = is_load ? access.type : kernel[access.operands[0]].type;
        count += moved.lanes == 1 || kernel[access.operands[is_load ? 0 : 1]].type.lanes > 1 ? 1 : 0;
      }
      return scheduled.config;
    });
    const auto f = compile([&](const Array& y) { return body(y); }, {.shapeless = shapeless});
    EXPECT_FALSE(f.explain(x.to(GetParam())).empty());
    return count;
  }
};

TEST_P(Strides, AFewLongRunningSumsAreSplitInTheSameOrder) {
  const bool is_cpu = GetParam().name() == "cpu";
  const Array x = input({2, is_cpu ? 1'049'901 : 34'093});
  EXPECT_THAT(check(sums_along_rows, x, true), HasSubstr("3 kernels"));
  EXPECT_THAT(compile(sums_along_rows).explain(zeros({2, 5000}, DType::Float32, GetParam())),
              Not(HasSubstr("carries")));
}

TEST_P(Strides, CarriesPassFromOneChunkOfTotalsToTheNext) {
  const std::string name = GetParam().name();
  const bool may_be_simulated = name.ends_with("-on-host") || name.starts_with("webgpu");
  if (may_be_simulated && std::getenv("SAMEBITS_TEST_THOROUGH") == nullptr)
    GTEST_SKIP() << "a simulated GPU runs it only with SAMEBITS_TEST_THOROUGH";
  check(sums_along_rows, input({4200 * 1024 + 5}));
}

TEST_P(Strides, ARunningSumTakesWholeBandsAndThenTheRest) {
  if (GetParam().name() != "cpu") GTEST_SKIP() << "only a CPU sums runs side by side";
  for (const int length : {256, 1030, 2047}) check(sums_along_rows, input({3, length}), true);
  for (const DType dtype : {DType::Float64, DType::Int32}) check(sums_along_rows, input({2, 1324}, dtype));
  check(sums_along_rows, full({300}, -0.0, DType::Float32, test::reference_device()), true);
}

TEST_P(Strides, NeighbouringPairsMoveAsVectors) {
  const Array x = input({3, 128}, DType::BFloat16);
  for (const Body& body : {Body(turned), Body(turned_and_rounded)}) {
    for (const bool shapeless : {false, true}) EXPECT_EQ(narrow_accesses(body, x, shapeless), 0);
  }
  check(turned_and_rounded, x);
  check(turned, input({70}), true);  // the last vector has a mask
}

TEST_P(Strides, RecordsOfThreeAndFourFields) {
  const auto rotated = [](const Array& x) {
    return -interleaved({every(x, 3, 1), every(x, 3, 2) * 2, every(x, 3, 0)});
  };
  EXPECT_EQ(narrow_accesses(rotated, input({2, 96}, DType::BFloat16), false), 0);
  check(rotated, input({2, 96}));
  // The buffer ends with the last element that is read, and not with its record.
  check([](const Array& x) { return every(x, 4, 0) + every(x, 4, 1); }, input({126}));
}

TEST_P(Strides, AFieldOfOnePartOfAConcatMovesAsVectorsAndStaysInsideItsBuffer) {
  if (GetParam().name() != "cpu") GTEST_SKIP() << "a GPU loads masked gaps one by one";
  for (const int step : {2, 3, 4}) {
    for (const int before : {1, 2, 3, 41}) {
      const auto padded = [=](const Array& x) { return every(pad(x, {Padding{before, 50}}), step, 0) + 1; };
      const Array x = input({1024});
      EXPECT_EQ(narrow_accesses(padded, x, false), 0);
      // It fills its page, so that a load past either end faults.
      const test::GuardedMemory memory(1024 * sizeof(float));
      std::ranges::copy(x.to_vector<float>(), reinterpret_cast<float*>(memory.data()));
      EXPECT_TRUE(
          test::same_bits(compile(padded)(Array::wrap(memory.data(), DType::Float32, {1024})), padded(x)));
    }
  }
}

TEST_P(Strides, EachFieldChecksItsOwnIndices) {
  const auto looked_up = [](const Array& x) {
    const Array at = astype(x, DType::Int32);
    return -interleaved({take(x, at), take(x, -at * 2)});
  };
  const schedule::ScopedPicker picker([](const schedule::Task& task) {
    auto config =
        schedule::nearest_candidate(task, {schedule::pick(task).schedule, {{"unrolls", 1}}}).value();
    EXPECT_EQ(config.find("unrolls"), 1);
    return config;
  });
  const auto f = compile(looked_up);
  const Array good = test::vector_of({0, 1, 2, -1});
  EXPECT_TRUE(test::same_bits(f(good.to(GetParam())), looked_up(good)));
  const Array bad = test::vector_of({0, 1, 3, -1}).to(GetParam());
  EXPECT_THROW((void)f(bad).to_vector<float>(), IndexError);
}

INSTANTIATE_TEST_SUITE_P(Devices, Strides, testing::ValuesIn(test::devices_under_test()),
                         [](const auto& info) { return test::test_name(info.param); });

}  // namespace
}  // namespace samebits
