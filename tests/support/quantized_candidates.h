#pragma once

#include <string_view>

#include "samebits/device.h"

namespace samebits::test {

/// Runs a product in this format with a random candidate of `schedule`, and expects the reference's bits. The
/// seed also decides whether there are two products, experts, and symbolic sizes.
void expect_quantized_candidate(Device device, std::string_view schedule, std::string_view format, int seed);

}  // namespace samebits::test
