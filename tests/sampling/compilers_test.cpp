#include <gtest/gtest.h>

#include <set>

#include "samebits/compile.h"
#include "samebits/ops.h"
#include "samebits/sorting.h"
#include "sampling/kernels.h"
#include "support/gpu_compilers.h"
#include "support/missing.h"

namespace samebits::sampling {
namespace {

/// The kernels of a short row and of a long one.
std::set<std::string> sorting_sources(std::string_view target) {
  const auto both = compile([](const Array& x) { return std::pair(sort(x), sort(reshape(x, {-1}))); });
  const std::string all = both.source(target, zeros({50, 100}, DType::BFloat16));
  // Every kernel starts with the same line.
  const std::string opening = all.substr(0, all.find('\n'));
  std::set<std::string> sources;
  for (std::size_t start = 0, end = 0; end != std::string::npos; start = end) {
    end = all.find(opening, start + 1);
    sources.insert(all.substr(start, end - start));
  }
  return sources;
}

void compile_the_kernels(std::string_view target, std::string (*compiler)(const std::string&)) {
  try {
    EXPECT_FALSE(compiler(Kernel(refine<std::int32_t>).source(target)).empty());
    for (const std::string& source : sorting_sources(target)) EXPECT_FALSE(compiler(source).empty());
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
