#include "samebits/audit.h"

#include <gmock/gmock.h>

#include <cmath>
#include <cstdlib>

#include "audit/faulty_devices.h"
#include "core/op.h"
#include "samebits/compile.h"
#include "samebits/kernel.h"
#include "samebits/ops.h"
#include "support/arrays.h"

namespace samebits::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

Array floats(const std::vector<float>& values, Device device) { return asarray(values, device); }

TEST(Audit, PassesARightProgramOnEveryDevice) {
  for (const Device& device : devices_under_test()) {
    if (is_test_driver(device)) continue;  // a compile for each eager operation takes too long there
    const Array weight = random_array(DType::Float32, {6}, Mix::Ordinary, 1, device);
    const auto f = compile(
        [&](const Array& x, const Array& rows, const Scalar& scale) {
          const Array picked = take(flip(x, 1), rows, 0) * weight * scale + arange(6, DType::Float32);
          const Array joined =
              concat({picked, scatter_add(slice_update(x, {0}, 1.5), {rows, Slice{1}}, scale)}, 0);
          return std::tuple{sum(permute_dims(joined, {1, 0}), 1), cumulative_sum(joined, 1), x};
        },
        {.shapeless = true});
    const Array x = random_array(DType::Float32, {4, 6}, Mix::Ordinary, 2, device);
    const AuditReport report = audit(f, x, asarray<std::int32_t>({3, -1, 0}, device), 0.3);
    EXPECT_TRUE(report.ok && !report.difference) << to_string(report);
    EXPECT_GE(report.operations, 10);
    EXPECT_THAT(to_string(report), HasSubstr("ok on " + device.name()));
    EXPECT_EQ(f.stats().traces, 1);
  }
}

TEST(Audit, NamesTheFirstWrongOperationAndElement) {
  SKIP_WITHOUT("cpu");
  const auto f = compile([](const Array& x, const Array& y) { return sum(abs((x + 1) - y)); });
  const Array x = reshape(floats({1, 2, 3, 4}, wrong_subtraction()), {2, 2});
  const Array y = reshape(floats({0, 0, 1, 1}, wrong_subtraction()), {2, 2});
  const AuditReport report = audit(f, x, y);
  EXPECT_FALSE(report.ok);
  EXPECT_EQ(
      to_string(report),
      "FAILED on wrong-subtraction: subtract differs at [1, 0] of its float32 result: reference 0x40400000 "
      "(3), "
      "eager 0x40A00000 (5), compiled 0x40A00000 (5); given float32 0x40800000 (4), float32 0x3F800000 (1)");
}

TEST(Audit, FindsAFaultThatOnlyAFusedKernelHas) {
  SKIP_WITHOUT("cpu");
  const auto f = compile([](Array x, const Array& y) {
    for (int i = 0; i < 20; ++i) x = x + y;
    x = x * y - y;
    for (int i = 0; i < 20; ++i) x = x + y;
    return x;
  });
  const AuditReport report = audit(f, floats({1, 1}, wrong_when_fused()), floats({0, 1}, wrong_when_fused()));
  ASSERT_FALSE(report.ok);
  const Difference& difference = report.difference.value();
  EXPECT_EQ(difference.operation, "subtract");
  EXPECT_THAT(difference.index, ElementsAre(1));
  EXPECT_EQ(difference.reference, 0x41A00000U);  // 20
  EXPECT_EQ(difference.eager, 0x41A00000U);
  EXPECT_EQ(difference.compiled, 0x41B00000U);  // 22
}

TEST(Audit, AcceptsADeclaredDeviationAndNamesIt) {
  SKIP_WITHOUT("webgpu");
  const auto scaled = compile([](const Array& x) { return x * 0x1p-30 * 0x1p100; });
  const auto summed = compile([](const Array& x) { return sum(x); });
  const auto scattered = compile([](const Array& x) { return scatter_add(x, {Slice{1}}, -0x1p-126); });
  for (const AuditReport& report : {audit(scaled, floats({1, 0x1p-100F}, flushing_unnoticed())),
                                    audit(scattered, floats({1, 2, 0x1.8p-126F}, flushing_unnoticed())),
                                    audit(summed, floats({0x1.8p-126F, -0x1p-126F}, flushing_unnoticed()))}) {
    EXPECT_TRUE(report.ok);
    EXPECT_THAT(to_string(report), HasSubstr("declared as float32_flushed_subnormals"));
  }
}

TEST(Audit, ChecksHandWrittenKernels) {
  using namespace lang;  // NOLINT(google-build-using-namespace)
  const Kernel kernel(
      [](In<float> x, Out<float> y, Value<float> offset) { y[thread_index()] = x[thread_index()] - offset; },
      {.group_size = 2, .name = "lowering"});
  const auto f = compile([&](const Array& x, const Scalar& offset) {
    return abs(kernel({.outputs = {x.shape()}, .groups = 1}, -x, offset)[0]);
  });
  EXPECT_TRUE(audit(f, floats({1, 2}, reference_device()), 0.5).ok);
  EXPECT_TRUE(audit(f, floats({1, 2}, Device()), 0.5).ok);
  SKIP_WITHOUT("cpu");
  EXPECT_THAT(to_string(audit(f, floats({1, 2}, wrong_subtraction()), 0.5)),
              HasSubstr("FAILED on wrong-subtraction: result 0 of lowering differs at [0]"));
  SKIP_WITHOUT("webgpu");
  EXPECT_THAT(to_string(audit(f, floats({1, -0x1.8p-126F}, flushing_unnoticed()), 0x1p-126)),
              HasSubstr("ok on flushing-unnoticed: result 0 of lowering differs at [1]"));
}

TEST(Audit, LeavesTheBitsOfANanOpen) {
  const auto f = compile([](const Array& x) {
    const Array nan = subtract(x, x) * -1;
    return std::tuple{nan, signbit(nan), bitcast(nan + full({}, NAN, DType::Float32), DType::Int32) + 1};
  });
  const AuditReport report = audit(f, floats({INFINITY, -NAN, 1}, Device()));
  EXPECT_TRUE(report.ok && !report.difference) << to_string(report);
}

TEST(Audit, SparesDonatedArgumentsAndHandlesEmptyOnes) {
  const auto f =
      compile([](const Array& x) { return slice_update(x, {Slice{.stop = 1}}, sum(x)); }, {.donate = {0}});
  const Array x = floats({1, 2}, Device());
  EXPECT_TRUE(audit(f, x).ok);
  EXPECT_THAT(x.to_vector<float>(), ElementsAre(1, 2));
  EXPECT_TRUE(audit(f, floats({}, Device())).ok);
}

TEST(Audit, RefusesToRunInsideACompiledFunction) {
  const auto inner = compile([](const Array& x) { return x + 1; });
  const auto outer = compile([&](const Array& x) { return audit(inner, x).ok ? x : -x; });
  EXPECT_THAT([&] { outer(floats({1}, Device())); },
              ThrowsMessage<TraceError>(HasSubstr("an audit cannot run")));
}

// Each of these runs in a process of its own, since the variable is read once.
class AuditVariable : public testing::Test {
 protected:
  template <class Program>
  static void expect_audited_run(const Program& program, const char* expected_output) {
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    const auto run = [&] {
      ::setenv("SAMEBITS_AUDIT", "1", 1);
      try {
        std::fputs(to_string(program()).c_str(), stderr);
      } catch (const AuditError& error) {
        std::fputs(error.what(), stderr);
      }
      std::_Exit(0);
    };
    EXPECT_EXIT(run(), testing::ExitedWithCode(0), expected_output);
  }
};

TEST_F(AuditVariable, StopsAnUnchangedProgramAtAWrongKernel) {
  SKIP_WITHOUT("cpu");
  const auto f = compile([](const Array& x) { return x * x - x; }, {.name = "layer"});
  expect_audited_run([&] { return f(floats({3}, wrong_when_fused())); },
                     "the audit of layer FAILED on wrong-when-fused: subtract differs");
}

TEST_F(AuditVariable, AppliesEachUpdateInPlaceOnce) {
  const auto step = compile([](const Array& x) { return slice_update(x, {0}, sum(x)); }, {.donate = {0}});
  const auto twice = compile([](const Array& x) { return x + x; });
  const auto program = [&] {
    const Array x = step(step(asarray<std::int32_t>({1, 2})));
    twice.into({&x, 1}, x);
    return x;
  };
  expect_audited_run(program, "\\[10, +4\\]");
}

TEST(DeviceAudit, CoversEveryOperationOfADtypeAndReportsProgress) {
  std::vector<int> progress;
  int total = 0;
  const std::vector<AuditCheck> checks =
      audit_device(Device(), {.dtypes = {DType::BFloat16}, .progress = [&](int done, int all) {
                                progress.push_back(done);
                                total = all;
                              }});
  std::vector<std::string> names;
  for (const AuditCheck& check : checks) {
    names.push_back(check.operation);
    EXPECT_FALSE(check.difference) << to_string(*check.difference);
    EXPECT_GT(check.elements, 0);
  }
  EXPECT_THAT(names, testing::IsSupersetOf({"astype to float8_e4m3fn", "bitcast to int16", "sum", "take"}));
  for (const OpInfo& row : all_ops()) {
    if (row.op_class == OpClass::Machine || names_its_result(row.op) || !accepts(row.op, DType::BFloat16))
      continue;
    EXPECT_THAT(names, testing::Contains(row.name));
  }
  EXPECT_EQ(std::ssize(progress), total + 1);
  EXPECT_EQ(progress.back(), total);
}

TEST(DeviceAudit, CountsDeclaredDifferencesApartOnWebGpu) {
  SKIP_WITHOUT("webgpu");
  for (const AuditCheck& check : audit_device(flushing_unnoticed(), {.dtypes = {DType::Float32}})) {
    EXPECT_EQ(check.undeclared, 0) << to_string(*check.difference);
    if (check.operation == "multiply") {
      EXPECT_GT(check.declared, 0);
    } else if (check.operation == "less" || check.operation.starts_with("astype")) {
      EXPECT_EQ(check.declared, 0) << check.operation;
    }
  }
}

}  // namespace
}  // namespace samebits::test
