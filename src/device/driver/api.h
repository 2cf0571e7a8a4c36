#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

/// The host code of "cuda" and "hip". HIP mirrors CUDA's driver API closely enough for one table of entry
/// points, declared here so that the build needs neither toolkit.
namespace samebits::device::driver {

using Status = int;
inline constexpr Status kSuccess = 0;
inline constexpr Status kOutOfMemory = 2;
inline constexpr Status kNotInitialized = 3;
inline constexpr Status kNotReady = 600;

/// An opaque context, stream, event, module, function, graph or user object. A null stream is the legacy
/// default one.
using Handle = void*;
/// An address on the device.
using Address = std::byte*;

// Two handles that stand for other streams.
inline constexpr std::uintptr_t kLegacyStream = 1;
inline constexpr std::uintptr_t kPerThreadStream = 2;

inline constexpr unsigned kEventWithoutTiming = 2;
inline constexpr unsigned kPortableMappedMemory = 1 | 2;
inline constexpr int kNotCapturing = 0;
inline constexpr int kRelaxedCapture = 2;
inline constexpr unsigned kNoDestructorSync = 1;
inline constexpr unsigned kMoveReference = 1;
inline constexpr int kMaxDynamicSharedBytes = 8;
inline constexpr int kNonPortableClusterSize = 14;
inline constexpr int kProgrammaticSerialization = 6;

struct LaunchAttribute {
  int id = 0;
  alignas(8) std::array<int, 16> value{};
};

struct LaunchConfig {
  std::array<unsigned, 3> grid{};
  std::array<unsigned, 3> block{};
  unsigned shared_bytes = 0;
  Handle stream = nullptr;
  const LaunchAttribute* attributes = nullptr;
  unsigned attribute_count = 0;
};

struct KernelNode {
  Handle function = nullptr;
  std::array<unsigned, 3> grid{};
  std::array<unsigned, 3> block{};
  unsigned shared_bytes = 0;
  void** arguments = nullptr;
  std::array<void*, 3> unused{};
};

struct GraphEdge {
  std::uint8_t from_port = 0;
  std::uint8_t to_port = 0;
  std::uint8_t type = 0;
  std::array<std::uint8_t, 5> reserved{};
};
/// Lets a kernel start when the one before it says so.
inline constexpr GraphEdge kProgrammaticEdge{.from_port = 1, .type = 1};

struct Api {
#define ENTRY(member, cuda_name, hip_name, ...) Status (*member)(__VA_ARGS__) = nullptr;
#include "device/driver/api.def"

  const char* (*error_text)(Status) = nullptr;
  /// CUDA only: a HIP kernel needs no permission for its shared memory.
  Status (*set_function_attribute)(Handle function, int attribute, int value) = nullptr;
  /// CUDA only.
  Status (*launch_with_attributes)(const void* config, Handle function, void** arguments, void**) = nullptr;
  /// CUDA only.
  Status (*largest_cluster)(int* size, Handle function, const void* config) = nullptr;

#define ENTRY(member, cuda_name, ...) Status (*member)(__VA_ARGS__) = nullptr;
#include "device/driver/graph_api.def"
  /// From CUDA 12.3.
  Status (*add_edges)(Handle graph, const Handle* from, const Handle* to, const void* edges,
                      std::size_t count) = nullptr;
};

}  // namespace samebits::device::driver
