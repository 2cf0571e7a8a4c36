#pragma once

#include <memory>

#include "device/backend.h"

namespace samebits::test {

/// A CPU backend whose kernels are compiled for AArch64 by clang and run under qemu-user. Throws DeviceError
/// if a tool is missing.
std::unique_ptr<device::Backend> open_emulated_aarch64(bool has_dot_product);

}  // namespace samebits::test
