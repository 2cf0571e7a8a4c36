#pragma once

#include <cstddef>
#include <string_view>

#include "device/driver/compiler.h"

namespace samebits::device::hip {

// Values of hipDeviceAttribute_t.
inline constexpr int kProcessorCount = 63;
inline constexpr int kMaxSharedBytes = 74;
inline constexpr int kWarpSize = 87;

/// hipDeviceProp_tR0600, the only place that names a GPU's architecture.
struct alignas(8) Properties {
  char before[1160];
  char architecture[256];
  char after[56];
};

/// hiprtc for an architecture such as "gfx942". Throws DeviceError if there is none.
driver::Compiler open_hiprtc(std::string_view architecture);

}  // namespace samebits::device::hip
