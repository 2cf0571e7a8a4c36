#include "support/gpu_compilers.h"

#include "core/text.h"
#include "device/cuda/nvidia.h"
#include "support/clang.h"

namespace samebits::test {

std::string compile_with_nvrtc(const std::string& source, std::string_view architecture) {
  return device::cuda::open_nvrtc(architecture).compile(source);
}

std::string compile_with_amd_clang(const std::string& source, std::string_view architecture,
                                   std::string_view flags) {
  return run_clang(source,
                   cat("-O3 -std=c++17 -w --cuda-device-only --no-gpu-bundle-output -nogpuinc -nogpulib "
                       "--offload-arch=",
                       architecture, ' ', flags, " -x hip"));
}

}  // namespace samebits::test
