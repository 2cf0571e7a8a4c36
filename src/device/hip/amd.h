#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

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

/// HIP 6.2, as the driver numbers its versions.
inline constexpr int kFirstToKeepUserObjects = 60'200'000;

/// The files that may be a library of ROCm 7 or 6, such as "libhiprtc", in the order in which they are tried.
std::vector<std::string> rocm_candidates(std::string_view stem);

/// hiprtc for an architecture such as "gfx942". Throws DeviceError if there is none.
driver::Compiler open_hiprtc(std::string_view architecture);

}  // namespace samebits::device::hip
