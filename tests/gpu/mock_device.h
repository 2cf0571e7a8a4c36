#pragma once

#include "gpu/mock_driver.h"
#include "samebits/device.h"

namespace samebits::test {

/// CUDA's host code on a mock driver that runs the CPU's kernels, so that whole calls can go through it.
struct MockDevice {
  MockDriver& driver;
  Device device;
};

/// Like any device, it is never destroyed. No other MockDriver may be alive at the first call.
MockDevice mock_device();

}  // namespace samebits::test
