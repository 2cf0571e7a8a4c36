#pragma once

#include <functional>

#include "kernel/custom_kernel.h"
#include "samebits/kernel.h"

namespace samebits::lang {

/// Runs `body`, and returns the verified kernel that its calls to `recording` describe.
kernel::CustomKernel record_kernel(const KernelOptions& options, const std::function<void()>& body);

}  // namespace samebits::lang
