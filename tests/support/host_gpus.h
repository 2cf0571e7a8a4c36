#pragma once

#include <memory>
#include <string_view>

#include "device/backend.h"
#include "device/metal/driver.h"

/// Test equipment that runs a GPU's source on the host. Each throws DeviceError if there is no clang.
/// With SAMEBITS_TEST_CROSS_COMPILE set, each CUDA and HIP kernel also goes through the real compiler.
namespace samebits::test {

/// Compiles unmodified Metal source against a strict stand-in for its library. Nothing runs before a `wait`.
std::unique_ptr<device::metal::Driver> open_host_metal_driver();
/// The real Metal backend on that driver.
std::unique_ptr<device::Backend> open_metal_on_host();

/// Unmodified HIP source: waves of 64 for gfx9, and of 32 for later architectures. An empty one means
/// SAMEBITS_TEST_HIP_ARCHITECTURE, or else gfx942.
std::unique_ptr<device::Backend> open_hip_on_host(std::string_view architecture = {});

/// An H100's kernels, with pairs and clusters. Only the definitions in PTX above the kernel are replaced.
std::unique_ptr<device::Backend> open_cuda_on_host();

}  // namespace samebits::test
