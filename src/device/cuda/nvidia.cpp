#include "device/cuda/nvidia.h"

#include <dlfcn.h>

#include <algorithm>

#include "core/fail.h"
#include "core/targets.h"
#include "device/cuda/ptxas_bugs.h"
#include "device/driver/gpu.h"

namespace samebits::device {
namespace cuda {
namespace {

constexpr int kOldestMajor = 12;

driver::Status (*describe_status)(driver::Status, const char**) = nullptr;

driver::Api load_api() {
  const SharedLibrary library("the NVIDIA driver", {"libcuda.so.1"},
                              "\"cuda\" needs an NVIDIA GPU and its driver");
  driver::Api api;
#define ENTRY(member, cuda_name, hip_name, ...) library.bind(api.member, #cuda_name);
#include "device/driver/api.def"
#define ENTRY(member, cuda_name, ...) library.bind(api.member, #cuda_name);
#include "device/driver/graph_api.def"
  if (library.has("cuGraphAddDependencies_v2")) library.bind(api.add_edges, "cuGraphAddDependencies_v2");
  library.bind(api.set_function_attribute, "cuFuncSetAttribute");
  library.bind(api.launch_with_attributes, "cuLaunchKernelEx");
  library.bind(api.largest_cluster, "cuOccupancyMaxPotentialClusterSize");
  library.bind(describe_status, "cuGetErrorString");
  api.error_text = [](driver::Status status) {
    const char* text = nullptr;
    return describe_status(status, &text) == driver::kSuccess ? text : "unknown error";
  };
  return api;
}

std::vector<std::string> nvrtc_candidates(int newest_major) {
  if (auto chosen = under_variables({"SAMEBITS_NVRTC_LIBRARY"}, ""); !chosen.empty()) return chosen;

  std::vector<std::string> folders = under_variables({"CUDA_HOME", "CUDA_PATH"}, "/lib64");
  const auto add = [&](const std::vector<std::string>& more) {
    folders.insert(folders.end(), more.begin(), more.end());
  };
  add(among_python_packages("nvidia/*/lib"));  // cu13 or cuda_nvrtc
  add(under_variables({"CONDA_PREFIX"}, "/lib"));
  add({"/usr/local/cuda/lib64", "/usr/local/cuda-*/lib64", "/opt/cuda/lib64"});

  std::vector<std::string> candidates;
  for (int major = newest_major; major >= kOldestMajor; --major) {
    const std::string name = cat("libnvrtc.so.", major);
    candidates.push_back(name);
    for (const std::string& folder : folders) {
      for (std::string& file : matching_files(cat(folder, '/', name))) candidates.push_back(std::move(file));
    }
  }
  return candidates;
}

/// NVRTC loads this companion by name, which fails in a folder that the system does not search.
void load_builtins_beside(const std::string& nvrtc) {
  const std::size_t slash = nvrtc.rfind('/');
  if (slash == std::string::npos) return;
  for (const std::string& file : matching_files(nvrtc.substr(0, slash) + "/libnvrtc-builtins.so.*")) {
    dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  }
}

/// Each version knows only the architectures of its time.
std::string objection_to(const SharedLibrary& nvrtc, int capability) {
  const auto call = [&]<class... Results>(const char* symbol, Results*... results) {
    driver::Status (*function)(Results*...) = nullptr;
    nvrtc.bind(function, symbol);
    function(results...);
  };
  std::pair version{0, 0};
  call("nvrtcVersion", &version.first, &version.second);
  int count = 0;
  call("nvrtcGetNumSupportedArchs", &count);
  std::vector<int> known(count);
  call("nvrtcGetSupportedArchs", known.data());

  const std::string name = cat("version ", version.first, '.', version.second);
  if (std::ranges::count(known, capability) == 0) return cat(name, " does not know sm_", capability);
  const bool has_clusters = capability >= 90;
  if (has_clusters && version < std::pair(12, 1)) return cat(name, " lacks st.async, which came with 12.1");
  return {};
}

Target target_of(const driver::Context& context) {
  const std::string architecture =
      cat("sm_", context.attribute(kCapabilityMajor), context.attribute(kCapabilityMinor));
  const std::vector<std::string> held_to = under_variables({"SAMEBITS_CUDA_FEATURES"}, "");
  if (!held_to.empty() && compute_capability(held_to[0]) > compute_capability(architecture))
    fail<DeviceError>("SAMEBITS_CUDA_FEATURES is ", held_to[0], ", but this GPU is only ", architecture);
  Target target = cuda_target(held_to.empty() ? architecture : held_to[0]);
  target.architecture = architecture;
  target.processor_count = context.attribute(kProcessorCount);
  target.max_shared_bytes = held_to.empty()
                                ? context.attribute(kMaxOptInSharedBytes)
                                : std::min(target.max_shared_bytes, context.attribute(kMaxOptInSharedBytes));
  if (context.attribute(kHasClusters) == 0) target.max_cluster_size = 1;
  return target;
}

}  // namespace

SharedLibrary choose_nvrtc(const std::vector<std::string>& candidates, std::string_view architecture) {
  const int capability = compute_capability(architecture);
  return {"NVRTC", candidates,
          cat("install a CUDA toolkit, or NVRTC from pip, that knows ", architecture,
              " and is no newer in major version than the driver, or set SAMEBITS_NVRTC_LIBRARY to its file"),
          [&](const SharedLibrary& nvrtc) { return objection_to(nvrtc, capability); }};
}

driver::Compiler open_nvrtc(std::string_view architecture, int newest_major) {
  const SharedLibrary library = choose_nvrtc(nvrtc_candidates(newest_major), architecture);
  load_builtins_beside(library.path());
  // Only the architecture with the suffix has wgmma. A binary is for one kind of GPU anyway.
  if (architecture == "sm_90") architecture = "sm_90a";
  driver::Compiler nvrtc(library, "nvrtc", "CUBIN",
                         {cat("--gpu-architecture=", architecture), "--std=c++17", "--fmad=false",
                          "--ftz=false", "--prec-div=true", "--prec-sqrt=true"});
  // Saves parsing the declarations for textures and the device's runtime.
  if (nvrtc.version() >= std::pair(12, 4)) nvrtc.add_option("--minimal");
  nvrtc.add_workaround(library, {"PTX", selects_negative_zero_or_one, "--ptxas-options=-O0"});
  return nvrtc;
}

}  // namespace cuda

namespace {

std::unique_ptr<Backend> open_nvidia(int ordinal, bool needs_compiler) {
  static const driver::Api api = cuda::load_api();
  driver::Context context(api, "cuda", ordinal);
  const int major = context.driver_version() / 1000;
  const std::string version = cat(major, '.', context.driver_version() % 1000 / 10);
  if (major < cuda::kOldestMajor) {
    fail<DeviceError>("the NVIDIA driver supports CUDA ", version, ", but samebits needs ",
                      cuda::kOldestMajor, ".0");
  }

  driver::Model model{.target = cuda::target_of(context)};
  model.description = cat(context.hardware(), " (", model.target.architecture, "), CUDA ", version, ", ");
  try {
    const driver::Compiler nvrtc = cuda::open_nvrtc(model.target.architecture, major);
    model.description += nvrtc.name();
    model.fingerprint = cat(model.description, ' ', join(nvrtc.options(), " "));
    model.compile = [nvrtc](const std::string& source) { return nvrtc.compile(source); };
  } catch (const DeviceError& missing) {
    if (needs_compiler) throw;
    model.fingerprint = model.description += "no NVRTC";
    model.compile = [reason = std::string(missing.what())](const std::string&) -> std::string {
      fail<DeviceError>("this needs a kernel that no loaded file carries for this GPU and driver, and ",
                        reason);
    };
  }
  return std::make_unique<driver::Gpu>(std::move(context), std::move(model));
}

}  // namespace

std::unique_ptr<Backend> open_cuda(int ordinal) { return open_nvidia(ordinal, true); }
std::unique_ptr<Backend> open_cuda_driver(int ordinal) { return open_nvidia(ordinal, false); }

}  // namespace samebits::device
