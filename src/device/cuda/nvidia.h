#pragma once

#include <string_view>

#include "device/driver/compiler.h"

namespace samebits::device::cuda {

// Values of CUdevice_attribute.
inline constexpr int kProcessorCount = 16;
inline constexpr int kCapabilityMajor = 75;
inline constexpr int kCapabilityMinor = 76;
inline constexpr int kMaxOptInSharedBytes = 97;
inline constexpr int kHasClusters = 120;

inline constexpr int kNewestKnownMajor = 13;

/// The first of these files that can compile our kernels for the architecture.
SharedLibrary choose_nvrtc(const std::vector<std::string>& candidates, std::string_view architecture);

/// NVRTC for an architecture such as "sm_90". A driver runs no code from a later major version than its own.
/// Throws DeviceError if there is none.
driver::Compiler open_nvrtc(std::string_view architecture, int newest_major = kNewestKnownMajor);

}  // namespace samebits::device::cuda
