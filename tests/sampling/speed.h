#pragma once

#include "support/devices.h"

namespace samebits::test {

/// Whether the device may be an emulation, for which a whole vocabulary is too much.
inline bool runs_slowly(const Device& device) {
  return device == reference_device() || is_test_driver(device) || device.name() == "webgpu";
}

}  // namespace samebits::test
