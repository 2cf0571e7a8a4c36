#include "device/hip/amd.h"

#include <algorithm>
#include <iterator>

#include "core/fail.h"
#include "core/targets.h"
#include "device/driver/gpu.h"

namespace samebits::device {
namespace hip {
namespace {

SharedLibrary load_rocm(std::string_view what, std::string_view stem, const char* variable) {
  const std::vector<std::string> chosen = under_variables({variable}, "");
  return {what, chosen.empty() ? rocm_candidates(stem) : chosen,
          cat("\"hip\" needs an AMD GPU and ROCm 6 or later; ", variable, " can name the file")};
}

struct Runtime {
  Runtime() {
    const SharedLibrary library = load_rocm("the HIP runtime", "libamdhip64", "SAMEBITS_HIP_LIBRARY");
#define ENTRY(member, cuda_name, hip_name, ...) library.bind(api.member, #hip_name);
#include "device/driver/api.def"
    library.bind(api.error_text, "hipGetErrorString");
    library.bind(properties, "hipGetDevicePropertiesR0600");
  }

  driver::Api api;
  driver::Status (*properties)(Properties*, int) = nullptr;
};

Target target_of(const Runtime& runtime, const driver::Context& context) {
  Properties properties{};
  context.check(runtime.properties(&properties, context.device()), "read the GPU's architecture");
  // Code built without the settings, as in "gfx90a:sramecc+:xnack-", runs under any of them.
  const std::string_view architecture = properties.architecture;
  Target target = hip_target(architecture.substr(0, architecture.find(':')));
  target.processor_count = context.attribute(kProcessorCount);
  target.max_shared_bytes = context.attribute(kMaxSharedBytes);
  target.warp_size = context.attribute(kWarpSize);
  return target;
}

}  // namespace

// Those before 6 cannot compile for current GPUs.
std::vector<std::string> rocm_candidates(std::string_view stem) {
  const std::string file = cat(stem, ".so.[67]");
  std::vector<std::string> patterns =
      under_variables({"ROCM_PATH", "HIP_PATH", "CONDA_PREFIX"}, "/lib/" + file);
  // PyTorch's wheels have a copy of their own, with no version in its name.
  for (const std::string& path : {"_rocm_sdk_core/lib/" + file, cat("torch/lib/", stem, ".so")})
    std::ranges::move(among_python_packages(path), std::back_inserter(patterns));
  patterns.insert(patterns.end(), {"/opt/rocm/lib/" + file, "/opt/rocm-*/lib/" + file});

  std::vector<std::string> candidates{cat(stem, ".so.7"), cat(stem, ".so.6")};
  for (const std::string& pattern : patterns)
    std::ranges::move(matching_files(pattern), std::back_inserter(candidates));
  return candidates;
}

driver::Compiler open_hiprtc(std::string_view architecture) {
  return {load_rocm("hiprtc", "libhiprtc", "SAMEBITS_HIPRTC_LIBRARY"),
          "hiprtc",
          "Code",
          {cat("--offload-arch=", architecture), "-std=c++17", "-O3", "-ffp-contract=off",
           "-fno-gpu-flush-denormals-to-zero", "-fhip-fp32-correctly-rounded-divide-sqrt"}};
}

}  // namespace hip

std::unique_ptr<Backend> open_hip(int ordinal) {
  static const hip::Runtime runtime;
  driver::Context context(runtime.api, "hip", ordinal);

  driver::Model model{.target = hip::target_of(runtime, context), .max_threads = UINT32_MAX};
  const driver::Compiler hiprtc = hip::open_hiprtc(model.target.architecture);
  const int version = context.driver_version();
  model.description = cat(context.hardware(), " (", model.target.architecture, "), HIP ",
                          version / 10'000'000, '.', version / 100'000 % 100, '.', version % 100'000);
  model.graphs_keep_user_objects = version >= hip::kFirstToKeepUserObjects;
  model.fingerprint = cat(model.description, ' ', hiprtc.name(), ' ', join(hiprtc.options(), " "));
  model.compile = [hiprtc](const std::string& source) { return hiprtc.compile(source); };
  return std::make_unique<driver::Gpu>(std::move(context), std::move(model));
}

}  // namespace samebits::device
