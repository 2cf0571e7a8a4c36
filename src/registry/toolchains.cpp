#include "registry/toolchains.h"

#include "core/access.h"
#include "core/fail.h"
#include "core/targets.h"
#include "device/cuda/nvidia.h"
#include "device/hip/amd.h"
#include "probe/probe.h"
#include "registry/devices.h"

namespace samebits::registry {
namespace {

bool has_toolchain(const Target& gpu) {
  return gpu.language == Language::Cuda || gpu.language == Language::Hip;
}

std::string name_of(const Target& gpu) {
  return cat(gpu.language == Language::Cuda ? "cuda:" : "hip:",
             gpu.architecture.substr(0, gpu.architecture.find(':')));
}

}  // namespace

Toolchain toolchain_for(std::string_view name) {
  if (name == "cpu") {
    detail::DeviceState& cpu = *detail::Access::state(Device("cpu"));
    return {cat("cpu (", cpu.backend().description(), ')'), machine_of(cpu.backend()), cpu.target(),
            probe::first_sources(cpu.backend().claimed_target()),
            [&cpu](const Source& source) { return cpu.backend().compile(source); }};
  }
  if (!name.starts_with("cuda") && !name.starts_with("hip")) {
    fail<ValueError>(
        "a file can carry kernels for cpu, cuda:sm_90 and the like, and hip:gfx942 and the like, but not for "
        "'",
        name, "'; it runs there without");
  }
  const Target target = target_named(name);
  const device::driver::Compiler compiler = target.language == Language::Cuda
                                                ? device::cuda::open_nvrtc(target.architecture)
                                                : device::hip::open_hiprtc(target.architecture);
  return {cat(name_of(target), " (", compiler.name(), ')'), name_of(target), target,
          probe::first_sources(target),
          [compiler](const Source& source) { return compiler.compile(source.text); }};
}

std::string machine_of(const device::Backend& backend) {
  const Target target = backend.claimed_target();
  return has_toolchain(target) ? name_of(target) : backend.fingerprint();
}

}  // namespace samebits::registry
