#pragma once

#include <string>
#include <vector>

#include "samebits/device.h"

namespace samebits::test {

/// Every device that opens here, and the test drivers, which run a GPU's source on the host. Prints each one
/// that is skipped, with the reason. SAMEBITS_TEST_DEVICES, such as "cpu,cuda", narrows the list.
const std::vector<Device>& devices_under_test();

Device reference_device();

/// The device's name, fit for the name of a test.
std::string test_name(const Device& device);

bool is_test_driver(const Device& device);
/// Whether a kernel takes tens of milliseconds or more to compile, so that sweeps should be kept small.
bool compiles_slowly(const Device& device);

bool has_dtype(const Device& device, DType dtype);
std::vector<DType> dtypes_of(const Device& device);

}  // namespace samebits::test
