#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "core/signature.h"

/// What the WGSL printer and the WebGPU backend agree on. Everything is in bind group 0.
namespace samebits::wgsl {

enum Binding : std::uint8_t { kLaunchBinding, kStatusBinding, kFirstBufferBinding };

/// How buffers are declared. One launch may not bind the same memory in both ways.
inline constexpr std::string_view kReadOnly = "var<storage, read>";
inline constexpr std::string_view kWritable = "var<storage, read_write>";

/// The start of the uniform block. A 64-bit word for each parameter follows.
struct LaunchHeader {
  /// Zeros that the driver cannot know to be zero.
  std::array<std::uint32_t, 3> zeros{};
  std::uint32_t group_count = 0;
};

/// The status block is the fault record and one more int32, set if the driver ended a loop early.
inline constexpr int kLoopCutSlot = kFaultSlotCount;
inline constexpr int kStatusSlotCount = kLoopCutSlot + 1;

}  // namespace samebits::wgsl
