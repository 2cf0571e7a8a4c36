#pragma once

#include <gtest/gtest.h>

#include <optional>
#include <string_view>

#include "audit/tampered_backend.h"
#include "samebits/device.h"

#define SKIP_WITHOUT(device_name)                              \
  if (::samebits::test::backend_named(device_name) == nullptr) \
  GTEST_SKIP() << (device_name) << " is not under test here"

namespace samebits::test {

/// Null unless the device is among those under test.
device::Backend* backend_named(std::string_view name);

/// The CPU, where every float subtraction adds.
Device wrong_subtraction();
/// The CPU, where a float subtraction adds if the kernel also multiplies floats. Eager stays right.
Device wrong_when_fused();
/// WebGPU, where float32 arithmetic reads and writes subnormals as zero.
Device flushing();
/// The same, with a compiler that also drops the checks which would lead to the exact path.
Device flushing_unnoticed();

}  // namespace samebits::test
