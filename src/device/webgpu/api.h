#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

/// The part of wgpu-native's C interface that we use, so that building needs none of its headers. Layouts
/// change between its major versions, and only one is accepted.
namespace samebits::device::wgpu {

inline constexpr std::uint32_t kMajorVersion = 29;

struct Adapter;
struct BindGroup;
struct BindGroupLayout;
struct Buffer;
struct CommandBuffer;
struct CommandEncoder;
struct ComputePassEncoder;
struct ComputePipeline;
struct Device;
struct Instance;
struct PipelineLayout;
struct Queue;
struct ShaderModule;

enum class AdapterType : std::uint32_t { Discrete = 1, Integrated, Cpu, Unknown };
enum class BackendType : std::uint32_t { Direct3D12 = 4, Metal, Vulkan };
enum class BindingType : std::uint32_t { Uniform = 2, Storage, ReadOnlyStorage };
enum class ErrorType : std::uint32_t { None = 1, Validation, OutOfMemory };
enum class Feature : std::uint32_t { Float64 = 0x3001D, Subgroup = 0x30021, Int64 = 0x30026 };
enum class Status : std::uint32_t { Success = 1 };

// Ways to use a buffer.
inline constexpr std::uint64_t kMapRead = 0x1;
inline constexpr std::uint64_t kCopySource = 0x4;
inline constexpr std::uint64_t kCopyDestination = 0x8;
inline constexpr std::uint64_t kUniform = 0x40;
inline constexpr std::uint64_t kStorage = 0x80;

struct Text {
  const char* data = nullptr;
  std::size_t size = SIZE_MAX;

  static Text of(std::string_view text) { return {text.data(), text.size()}; }
  [[nodiscard]] std::string string() const {
    if (data == nullptr) return {};
    return size == SIZE_MAX ? std::string(data) : std::string(data, size);
  }
};

/// How most descriptors start.
struct Header {
  const void* extension = nullptr;
  Text label{};
};

struct ExtensionHeader {
  const void* next = nullptr;
  std::uint32_t type = 0;
};

template <class Function>
struct Callback {
  const void* extension = nullptr;
  std::uint32_t mode = 3;  // may be called at any time
  Function* function = nullptr;
  void* context = nullptr;
  void* second_context = nullptr;
};

using ErrorCallback = void(Device* const*, ErrorType, Text message, void* context, void*);
using LostCallback = void(Device* const*, std::uint32_t reason, Text message, void* context, void*);
using DeviceCallback = void(Status, Device*, Text message, void* context, void*);
using MapCallback = void(Status, Text message, void* context, void*);

struct InstanceExtras {
  ExtensionHeader header{.type = 0x30004};
  std::uint64_t backends = 0b1101;  // Direct3D 12, Metal and Vulkan, but not OpenGL
  std::array<std::uint64_t, 16> defaults{};
};

struct InstanceDescriptor {
  const InstanceExtras* extension = nullptr;
  std::array<std::uint64_t, 3> defaults{};
};

struct AdapterInfo {
  const void* extension;
  Text vendor, architecture, device, description;
  BackendType backend;
  AdapterType type;
  std::uint32_t vendor_id, device_id, min_subgroup_size, max_subgroup_size;
};

struct Limits {
  const void* extension;
  std::array<std::uint32_t, 11> texture_and_group_limits;
  std::uint32_t storage_buffers, storage_textures, uniform_buffers;
  std::uint64_t uniform_binding_size, storage_binding_size;
  std::uint32_t uniform_alignment, storage_alignment, vertex_buffers;
  std::uint64_t buffer_size;
  std::array<std::uint32_t, 5> render_limits;
  std::uint32_t shared_bytes, group_size, group_size_x, group_size_y, group_size_z, groups_per_dimension;
  std::uint32_t immediate_size;
};

struct DeviceDescriptor {
  Header header{};
  std::size_t feature_count = 0;
  const Feature* features = nullptr;
  const Limits* limits = nullptr;
  Header queue{};
  Callback<LostCallback> on_lost{};
  struct {
    const void* extension = nullptr;
    ErrorCallback* function = nullptr;
    std::array<void*, 2> contexts{};
  } on_error{};
};

struct BufferDescriptor {
  Header header{};
  std::uint64_t usage = 0;
  std::uint64_t size = 0;
  std::uint32_t is_mapped = 0;
};

struct WgslSource {
  ExtensionHeader header{.type = 2};
  Text code{};
};

struct BindGroupLayoutEntry {
  const void* extension = nullptr;
  std::uint32_t binding = 0;
  std::uint64_t stages = 0x4;  // compute
  std::uint32_t array_size = 0;
  const void* buffer_extension = nullptr;
  BindingType type = BindingType::Storage;
  std::uint32_t has_dynamic_offset = 0;
  std::uint64_t least_size = 0;
  std::array<std::uint64_t, 8> sampler_and_textures{};
};

struct BindGroupLayoutDescriptor {
  Header header{};
  std::size_t entry_count = 0;
  const BindGroupLayoutEntry* entries = nullptr;
};

struct PipelineLayoutDescriptor {
  Header header{};
  std::size_t group_count = 1;
  BindGroupLayout* const* groups = nullptr;
  std::uint32_t immediate_size = 0;
};

struct ComputePipelineDescriptor {
  Header header{};
  PipelineLayout* layout = nullptr;
  const void* stage_extension = nullptr;
  ShaderModule* module = nullptr;
  Text entry_point{};
  std::size_t constant_count = 0;
  const void* constants = nullptr;
};

struct BindGroupEntry {
  const void* extension = nullptr;
  std::uint32_t binding = 0;
  Buffer* buffer = nullptr;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
  std::array<void*, 2> sampler_and_texture{};
};

struct BindGroupDescriptor {
  Header header{};
  BindGroupLayout* layout = nullptr;
  std::size_t entry_count = 0;
  const BindGroupEntry* entries = nullptr;
};

// The objects that we release.
#define SAMEBITS_WGPU_OBJECTS(OBJECT) \
  OBJECT(Adapter)                     \
  OBJECT(BindGroup)                   \
  OBJECT(BindGroupLayout)             \
  OBJECT(Buffer)                      \
  OBJECT(CommandBuffer)               \
  OBJECT(CommandEncoder)              \
  OBJECT(ComputePassEncoder)          \
  OBJECT(ComputePipeline)             \
  OBJECT(PipelineLayout)              \
  OBJECT(ShaderModule)

// clang-format off
#define SAMEBITS_WGPU_FUNCTIONS(FUNCTION)                                                                    \
  FUNCTION(CreateInstance, Instance*(const InstanceDescriptor*))                                             \
  FUNCTION(InstanceEnumerateAdapters, std::size_t(Instance*, const void* options, Adapter**))                \
  FUNCTION(AdapterGetInfo, Status(Adapter*, AdapterInfo*))                                                   \
  FUNCTION(AdapterInfoFreeMembers, void(AdapterInfo))                                                        \
  FUNCTION(AdapterGetLimits, Status(Adapter*, Limits*))                                                      \
  FUNCTION(AdapterHasFeature, std::uint32_t(Adapter*, Feature))                                              \
  FUNCTION(AdapterRequestDevice, std::uint64_t(Adapter*, const DeviceDescriptor*, Callback<DeviceCallback>)) \
  FUNCTION(DeviceGetQueue, Queue*(Device*))                                                                  \
  FUNCTION(DevicePoll, std::uint32_t(Device*, std::uint32_t wait, const std::uint64_t* submission))          \
  FUNCTION(DeviceCreateBuffer, Buffer*(Device*, const BufferDescriptor*))                                    \
  FUNCTION(DeviceCreateShaderModuleTrusted, ShaderModule*(Device*, const Header*, std::uint64_t checks))     \
  FUNCTION(DeviceCreateBindGroupLayout, BindGroupLayout*(Device*, const BindGroupLayoutDescriptor*))         \
  FUNCTION(DeviceCreatePipelineLayout, PipelineLayout*(Device*, const PipelineLayoutDescriptor*))            \
  FUNCTION(DeviceCreateComputePipeline, ComputePipeline*(Device*, const ComputePipelineDescriptor*))         \
  FUNCTION(DeviceCreateBindGroup, BindGroup*(Device*, const BindGroupDescriptor*))                           \
  FUNCTION(DeviceCreateCommandEncoder, CommandEncoder*(Device*, const Header*))                              \
  FUNCTION(CommandEncoderBeginComputePass, ComputePassEncoder*(CommandEncoder*, const void* descriptor))     \
  FUNCTION(CommandEncoderCopyBufferToBuffer,                                                                 \
           void(CommandEncoder*, Buffer* from, std::uint64_t, Buffer* to, std::uint64_t, std::uint64_t size))\
  FUNCTION(CommandEncoderFinish, CommandBuffer*(CommandEncoder*, const Header*))                             \
  FUNCTION(ComputePassEncoderSetPipeline, void(ComputePassEncoder*, ComputePipeline*))                       \
  FUNCTION(ComputePassEncoderSetBindGroup,                                                                   \
           void(ComputePassEncoder*, std::uint32_t index, BindGroup*, std::size_t, const std::uint32_t*))    \
  FUNCTION(ComputePassEncoderDispatchWorkgroups,                                                             \
           void(ComputePassEncoder*, std::uint32_t x, std::uint32_t y, std::uint32_t z))                     \
  FUNCTION(ComputePassEncoderEnd, void(ComputePassEncoder*))                                                 \
  FUNCTION(QueueWriteBuffer, void(Queue*, Buffer*, std::uint64_t offset, const void* data, std::size_t))     \
  FUNCTION(QueueSubmitForIndex, std::uint64_t(Queue*, std::size_t count, CommandBuffer* const*))             \
  FUNCTION(BufferMapAsync,                                                                                   \
           std::uint64_t(Buffer*, std::uint64_t mode, std::size_t offset, std::size_t, Callback<MapCallback>))\
  FUNCTION(BufferGetConstMappedRange, const void*(Buffer*, std::size_t offset, std::size_t size))            \
  FUNCTION(BufferUnmap, void(Buffer*))
// clang-format on

/// The library's functions, named without their "wgpu" prefix.
struct Api {
  /// Loads the library at this path, or else at SAMEBITS_WGPU_LIBRARY or by its usual name. Throws
  /// DeviceError with the reason and the cure.
  explicit Api(const char* path = nullptr);

  std::string version;
#define SAMEBITS_DECLARE(name, ...) std::add_pointer_t<__VA_ARGS__> name = nullptr;
#define SAMEBITS_DECLARE_RELEASE(Object) SAMEBITS_DECLARE(Object##Release, void(Object*))
  SAMEBITS_WGPU_FUNCTIONS(SAMEBITS_DECLARE)
  SAMEBITS_WGPU_OBJECTS(SAMEBITS_DECLARE_RELEASE)
#undef SAMEBITS_DECLARE_RELEASE
#undef SAMEBITS_DECLARE
};

/// Loads the library on first use.
const Api& api();

/// Whether this process was forked from the one that loaded the library. The driver's threads and locks did
/// not come along, so no call may be made.
bool is_forked();
void refuse_if_forked();

struct Release {
#define SAMEBITS_RELEASE(Object)                     \
  void operator()(Object* object) const {            \
    if (!is_forked()) api().Object##Release(object); \
  }
  SAMEBITS_WGPU_OBJECTS(SAMEBITS_RELEASE)
#undef SAMEBITS_RELEASE
};

/// Our reference to an object. Queued work holds references of its own.
template <class Object>
using Owned = std::unique_ptr<Object, Release>;

}  // namespace samebits::device::wgpu
