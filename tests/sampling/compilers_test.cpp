#include <gtest/gtest.h>

#include "sampling/kernels.h"
#include "support/gpu_compilers.h"
#include "support/missing.h"

namespace samebits::sampling {
namespace {

void compile_the_kernels(std::string_view target, std::string (*compiler)(const std::string&)) {
  try {
    for (const Kernel& kernel :
         {Kernel(sort_runs<std::int32_t>), Kernel(merge_runs<std::int64_t>), Kernel(refine<std::int32_t>)}) {
      EXPECT_FALSE(compiler(kernel.source(target)).empty());
    }
  } catch (const DeviceError& missing) {
    test::skip_for_lack_of("gpu-compilers", missing.what());
  }
}

TEST(Kernels, CompileForCuda) {
  compile_the_kernels("cuda:sm_90",
                      [](const std::string& text) { return test::compile_with_nvrtc(text, "sm_90"); });
}

TEST(Kernels, CompileForHip) {
  compile_the_kernels("hip:gfx942",
                      [](const std::string& text) { return test::compile_with_amd_clang(text, "gfx942"); });
}

}  // namespace
}  // namespace samebits::sampling
