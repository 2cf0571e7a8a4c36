#include "probe/probe.h"

#include <gmock/gmock.h>

#include <bit>

#include "audit/faulty_devices.h"
#include "probe/deviation.h"
#include "registry/devices.h"
#include "samebits/audit.h"
#include "samebits/compile.h"
#include "samebits/ops.h"
#include "support/arrays.h"

namespace samebits::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::ThrowsMessage;

bool has(const std::string& text, std::string_view part) { return text.find(part) != std::string::npos; }

std::string current_test() { return testing::UnitTest::GetInstance()->current_test_info()->name(); }

Target probe(std::string_view real, TamperedBackend::Tamper tamper) {
  TamperedBackend backend(*backend_named(real), current_test(), std::move(tamper));
  return probe::probed_target(backend);
}

void expect_emulated_and_right(std::string_view real, DType dtype, TamperedBackend::Tamper tamper) {
  if (backend_named(real)->claimed_target().support(dtype).conversion != Support::Native) {
    GTEST_SKIP() << real << " claims no native " << name(dtype) << " here";
  }
  const Device device = registry::register_device(
      current_test(),
      std::make_unique<TamperedBackend>(*backend_named(real), current_test(), std::move(tamper)));
  EXPECT_EQ(device.support(dtype).conversion, Support::Emulated);
  EXPECT_EQ(device.support(dtype).arithmetic, Support::Emulated);
  EXPECT_EQ(device.support(DType::Float32).arithmetic, Support::Native);
  EXPECT_THAT(device.deviations(), IsEmpty());

  const Array x = random_array(DType::Float32, {500}, Mix::Wild, 1);
  const auto squared = [&](const Array& wide) { return astype(wide, dtype) * astype(wide, dtype); };
  EXPECT_TRUE(same_bits(squared(x.to(device)), squared(x)));
}

TEST(Probe, ConfirmsEveryClaimOfTheDevicesUnderTest) {
  for (const Device& device : devices_under_test()) {
    const Target claimed = backend_named(device.name())->claimed_target();
    if (device == reference_device()) continue;
    EXPECT_THAT(device.deviations(), IsEmpty()) << device.name();
    for (const DType dtype : kAllDTypes) {
      const TypeSupport found = device.support(dtype);
      SCOPED_TRACE(device.name() + ' ' + std::string(name(dtype)));
      EXPECT_EQ(found.buffer, claimed.support(dtype).buffer);
      EXPECT_EQ(found.conversion, claimed.support(dtype).conversion);
      EXPECT_EQ(found.arithmetic, claimed.support(dtype).arithmetic);
      const bool has_instruction = dtype == DType::Int8 && claimed.dot_instruction != DotInstruction::None;
      const bool is_possible = found.arithmetic != Support::Absent && dtype != DType::Bool;
      EXPECT_EQ(found.dot_product, has_instruction ? Support::Native
                                   : is_possible   ? Support::Emulated
                                                   : Support::Absent);
    }
  }
}

TEST(Probe, CostsOneKernelAndThenNone) {
  SKIP_WITHOUT("cpu");
  int compiles = 0;
  const auto count = [&](std::string&) { ++compiles; };
  EXPECT_THAT(probe("cpu", count).deviations, IsEmpty());
  EXPECT_EQ(compiles, 1);
  EXPECT_EQ(probe("cpu", count).support(DType::Float64).arithmetic, Support::Native);
  EXPECT_EQ(compiles, 1);

  TamperedBackend newer_driver(*backend_named("cpu"), "a newer driver", count);
  probe::probed_target(newer_driver);
  EXPECT_EQ(compiles, 2);
}

TEST(Probe, EmulatesFloat16IfItsKernelDoesNotCompile) {
  SKIP_WITHOUT("metal-on-host");
  expect_emulated_and_right("metal-on-host", DType::Float16, [](std::string& text) {
    if (has(text, "half")) throw KernelError("unknown type name 'half'");
  });
}

TEST(Probe, EmulatesFloat16IfItsKernelGivesWrongBits) {
  SKIP_WITHOUT("cpu");
  expect_emulated_and_right("cpu", DType::Float16,
                            [](std::string& text) { replace_all(text, "bitcast i16", "uitofp i16"); });
}

TEST(Probe, EmulatesTheDotProductIfItsInstructionLosesASign) {
  SKIP_WITHOUT("cuda-on-host");
  const Target found =
      probe("cuda-on-host", [](std::string& text) { replace_all(text, "dp4a<true>", "dp4a<false>"); });
  EXPECT_EQ(found.dot_instruction, DotInstruction::None);
  EXPECT_EQ(found.support(DType::Int8).dot_product, Support::Emulated);
  EXPECT_EQ(found.support(DType::Int8).arithmetic, Support::Native);
  const Target cached = probe("cuda-on-host", [](std::string&) { FAIL() << "probed again"; });
  EXPECT_EQ(cached.dot_instruction, DotInstruction::None);
}

TEST(Probe, EmulatesTheDotProductIfItsInstructionDoesNotCompile) {
  SKIP_WITHOUT("webgpu");
  const Target found =
      probe("webgpu", [](std::string& text) { replace_all(text, "dot4I8Packed", "unknown"); });
  EXPECT_EQ(found.support(DType::Int8).dot_product, Support::Emulated);
  EXPECT_EQ(found.support(DType::UInt32).arithmetic, Support::Native);
}

TEST(Probe, KeepsMatrixInstructionsThatGiveTheRightBits) {
  SKIP_WITHOUT("cuda-on-host");
  const Target found = probe("cuda-on-host", [](std::string&) {});
  EXPECT_TRUE(found.has_matrix_dot && found.has_tile_dot);
}

TEST(Probe, WithdrawsATileDotThatDoesNotCompile) {
  SKIP_WITHOUT("cuda-on-host");
  const Target found = probe("cuda-on-host", [](std::string& text) {
    if (has(text, "wgmma")) throw KernelError("not supported on this target");
  });
  EXPECT_TRUE(found.has_matrix_dot);
  EXPECT_FALSE(found.has_tile_dot);
}

TEST(Probe, WithdrawsMatrixInstructionsWhoseOperandsArriveLate) {
  SKIP_WITHOUT("cuda-on-host");
  const Target found =
      probe("cuda-on-host", [](std::string& text) { replace_all(text, "copy_wait<0>", "copy_wait<1>"); });
  EXPECT_FALSE(found.has_matrix_dot || found.has_tile_dot);
  EXPECT_THAT(found.deviations, IsEmpty());
}

TEST(Probe, WithdrawsATypeThatCannotBeEmulated) {
  SKIP_WITHOUT("cpu");
  const Target found = probe("cpu", [](std::string& text) {
    if (has(text, "double")) throw KernelError("no double here");
  });
  EXPECT_EQ(found.support(DType::Float64).buffer, Support::Absent);
  EXPECT_EQ(found.support(DType::Float64).dot_product, Support::Absent);
  EXPECT_EQ(found.support(DType::Int64).arithmetic, Support::Native);
}

TEST(Probe, DeclaresWhatItCannotReplaceAndRemembersIt) {
  SKIP_WITHOUT("cpu");
  const Target found = probe("cpu", [](std::string& text) { replace_all(text, "fdiv float", "fmul float"); });
  EXPECT_THAT(found.deviations, ElementsAre("float32_inexact_divide"));
  const Target cached = probe("cpu", [](std::string&) { FAIL() << "probed again"; });
  EXPECT_EQ(cached.deviations, found.deviations);
  EXPECT_FALSE(cached.has_exact_divide);
  EXPECT_TRUE(cached.has_exact_sqrt);
}

TEST(Probe, ABrokenCompilerIsAnErrorAndIsNotRemembered) {
  SKIP_WITHOUT("cpu");
  EXPECT_THAT([] { probe("cpu", [](std::string&) { throw KernelError("the compiler's log"); }); },
              ThrowsMessage<KernelError>(HasSubstr("the compiler's log")));
  EXPECT_THAT([] { probe("cpu", [](std::string& text) { replace_all(text, "fadd float", "fsub float"); }); },
              ThrowsMessage<DeviceError>(HasSubstr("failed a test of float32")));
  EXPECT_THAT(probe("cpu", [](std::string&) {}).deviations, IsEmpty());
}

TEST(Probe, ReplacesWebGpusInexactOperations) {
  SKIP_WITHOUT("webgpu");
  const Target found = probe("webgpu", [](std::string& text) {
    replace_all(text, "opaque_f32(a, 0) / opaque_f32(b, 1)",
                "opaque_f32(a, 0) * opaque_f32(bitcast<u32>(1 / opaque_f32(b, 1)), 2)");
    replace_all(text, "sqrt(opaque_f32(a, 0))",
                "1 / opaque_f32(bitcast<u32>(inverseSqrt(opaque_f32(a, 0))), 1)");
    replace_all(text, "fma(opaque_f32(a, 0), opaque_f32(b, 1), opaque_f32(c, 2))",
                "opaque_f32(multiply_f32(a, b), 0) + opaque_f32(c, 2)");
  });
  EXPECT_FALSE(found.has_exact_fma || found.has_exact_divide || found.has_exact_sqrt);
  EXPECT_THAT(found.deviations, IsEmpty());
}

TEST(Probe, WebGpuWithout64BitTypesRunsTheRestAndNamesWhatItLacks) {
  SKIP_WITHOUT("webgpu");
  const auto reject = [](std::string& text) {
    if (has(text, "u64") || has(text, "i64")) throw KernelError("no 64-bit types");
  };
  const Device device = registry::register_device(
      current_test(), std::make_unique<TamperedBackend>(*backend_named("webgpu"), current_test(), reject));
  const auto f = compile([](const Array& x, const Array& rows) { return softmax(take(x, rows, 0)); },
                         {.shapeless = true});
  const Array x = random_array(DType::Float32, {5, 7}, Mix::Ordinary, 1);
  const Array rows = asarray<std::int32_t>({4, -2, 0}, reference_device());
  EXPECT_TRUE(same_bits(f(x.to(device), rows.to(device)), f(x, rows)));
  EXPECT_THAT([&] { sum(rows.to(device)); }, ThrowsMessage<TypeError>(HasSubstr("int64")));
  EXPECT_THAT([&] { audit_device(device, {.dtypes = {DType::Float64}}); },
              ThrowsMessage<TypeError>(HasSubstr("float64")));
  for (const AuditCheck& check : audit_device(device, {.dtypes = {DType::Bool}}))
    EXPECT_FALSE(check.difference);
}

TEST(Probe, FindsFlushedSubnormalsAndMakesUpForThem) {
  SKIP_WITHOUT("webgpu");
  EXPECT_THAT(flushing().deviations(), IsEmpty());
  const auto f = compile([](const Array& x) { return sum(x * 0x1p-30 / 3 + sqrt(abs(x)) * 0x1p-100); });
  const Array x = random_array(DType::Float32, {100}, Mix::Ordinary, 1) * 0x1p-110;
  EXPECT_TRUE(same_bits(f(x.to(flushing())), f(x)));

  EXPECT_THAT(flushing_unnoticed().deviations(), Contains("float32_flushed_subnormals"));
  EXPECT_THAT(flushing_unnoticed().deviations(), Not(Contains("float32_flushed_comparisons")));
}

TEST(Probe, WithdrawsSubgroupsWhoseThreadsAreNotNeighbours) {
  SKIP_WITHOUT("webgpu");
  const Target found = probe(
      "webgpu", [](std::string& text) { replace_all(text, "subgroupShuffleXor(", "subgroupShuffleDown("); });
  EXPECT_EQ(found.subgroup_size, 1);
  EXPECT_FALSE(found.has_warp_operations);
}

TEST(Deviation, CoversOnlyTheResultsThatItCanChange) {
  const std::vector<std::string> declared{"float32_flushed_subnormals"};
  const auto is_tolerated = [&](Op op, std::vector<float> values, DType dtype = DType::Float32) {
    std::vector<std::uint64_t> bits(values.size());
    std::ranges::transform(values, bits.begin(), [](float x) { return std::bit_cast<std::uint32_t>(x); });
    return !probe::deviation_behind(declared, op, dtype, result_of(op, dtype), bits).empty();
  };
  EXPECT_TRUE(is_tolerated(Op::Add, {0x1p-140F, 0}));
  EXPECT_TRUE(is_tolerated(Op::Subtract, {0x1.8p-126F, 0x1p-126F}));
  EXPECT_TRUE(
      is_tolerated(Op::Multiply, {0x1.fffffcp-64F, 0x1.000002p-63F}));  // rounds up to the least normal
  EXPECT_TRUE(is_tolerated(Op::Exp, {-100}));
  EXPECT_FALSE(is_tolerated(Op::Add, {1, 0x1p-126F}));
  EXPECT_FALSE(is_tolerated(Op::Exp, {1}));
  EXPECT_FALSE(is_tolerated(Op::Less, {0x1p-140F, 0}));
  EXPECT_FALSE(is_tolerated(Op::Add, {0x1p-140F, 0}, DType::Int32));
  EXPECT_FALSE(is_tolerated(Op::Add, {0x1p-140F, 0}, DType::Float64));
}

}  // namespace
}  // namespace samebits::test
