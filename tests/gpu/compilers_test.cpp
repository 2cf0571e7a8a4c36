// The vendors' compilers take our source, with no GPU present.
#include <gmock/gmock.h>

#include "core/targets.h"
#include "device/cuda/ptxas_bugs.h"
#include "device/hip/amd.h"
#include "emit/emit.h"
#include "gpu/samples.h"
#include "samebits/error.h"
#include "support/gpu_compilers.h"
#include "support/missing.h"

namespace samebits::test {
namespace {

using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

constexpr std::string_view kElf = "\177ELF";

/// Calls `check` with the source of each sample whose name contains `filter`.
template <class Check>
void for_each_source(const Target& target, std::string_view filter, const Check& check,
                     std::string_view compiler = "gpu-compilers") {
  for (const SampleMaker& maker : sample_makers()) {
    if (!maker.fits(target) || maker.name.find(filter) == std::string::npos) continue;
    try {
      check(emit::source(maker.make(target).kernel, target).text);
    } catch (const DeviceError& error) {
      skip_for_lack_of(compiler, error.what());
      return;
    } catch (const KernelError& error) {
      ADD_FAILURE() << maker.name << " for " << target.architecture << ": " << error.what();
    }
  }
}

void check_nvrtc(const char* architecture, std::string_view filter) {
  for_each_source(cuda_target(architecture), filter, [&](const std::string& source) {
    EXPECT_THAT(compile_with_nvrtc(source, architecture), StartsWith(kElf));
  });
}

TEST(Nvrtc, CompilesEverySample) { check_nvrtc("sm_90", ""); }

TEST(Nvrtc, CompilesNarrowFloatsForOlderGpus) {
  check_nvrtc("sm_75", "float16");
  check_nvrtc("sm_80", "float16");
}

TEST(Nvrtc, CompilesMatrixInstructionsForOlderGpus) {
  for (const char* architecture : {"sm_75", "sm_80"}) check_nvrtc(architecture, "_dot");
}

TEST(Nvrtc, TheSelectThatPtxasGetsWrongIsFound) {
  using device::cuda::selects_negative_zero_or_one;
  EXPECT_TRUE(selects_negative_zero_or_one("\tselp.f32 \t%f1, 0f80000000, 0fBF800000, %p1;\n"));
  EXPECT_TRUE(selects_negative_zero_or_one("mov.f32 %f2, 0f3F800000;\nselp.f32 %f1, %f2, 0f80000000, %p1;"));
  EXPECT_FALSE(selects_negative_zero_or_one("mov.f32 %f3, 0f3F800000;\nselp.f32 %f1, %f2, 0f80000000, %p1;"));
  EXPECT_FALSE(selects_negative_zero_or_one("selp.f32 %f1, 0f00000000, 0f3F800000, %p1;"));
}

class AmdClang : public testing::TestWithParam<const char*> {};

TEST_P(AmdClang, CompilesEverySampleToACodeObject) {
  for_each_source(hip_target(GetParam()), "", [](const std::string& source) {
    EXPECT_THAT(compile_with_amd_clang(source, GetParam()), StartsWith(kElf));
  });
}

TEST_P(AmdClang, KeepsEachRounding) {
  for (const char* sample : {"vector_arithmetic_float16", "vector_arithmetic_float32"}) {
    for_each_source(hip_target(GetParam()), sample, [](const std::string& source) {
      const std::string assembly = compile_with_amd_clang(source, GetParam(), "-S");
      EXPECT_THAT(assembly, testing::ContainsRegex("global_load_(dwordx4|b128)"));
      EXPECT_THAT(assembly, Not(testing::ContainsRegex("v_(pk_|dual_)?(fma|mad_mix|mac)")));
      EXPECT_THAT(assembly, HasSubstr("float_denorm_mode_32 3")) << "subnormals must be kept";
    });
  }
}

TEST_P(AmdClang, HiprtcAgrees) {
  for (const char* sample :
       {"warp_operations", "shared_memory", "atomics", "operations_float16", "operations_uint64"}) {
    for_each_source(
        hip_target(GetParam()), sample,
        [](const std::string& source) {
          EXPECT_THAT(device::hip::open_hiprtc(GetParam()).compile(source), StartsWith(kElf));
        },
        "hiprtc");
    if (IsSkipped() || HasFatalFailure()) return;
  }
}

INSTANTIATE_TEST_SUITE_P(, AmdClang, testing::Values("gfx90a", "gfx942", "gfx1100"),
                         [](const auto& info) { return info.param; });

}  // namespace
}  // namespace samebits::test
