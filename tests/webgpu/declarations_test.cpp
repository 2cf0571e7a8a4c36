// Our declarations of wgpu-native against the headers in its wheel.
#include <gtest/gtest.h>

#ifdef SAMEBITS_HAS_WGPU_HEADER
#include <wgpu.h>

#include "device/webgpu/api.h"

namespace samebits::device::wgpu {
namespace {

// NOLINTBEGIN(bugprone-sizeof-expression, misc-redundant-expression): the types may be pointers, or equal
template <class Ours, class Theirs>
constexpr bool kIsPassedAlike =
    sizeof(Ours) == sizeof(Theirs) && std::is_pointer_v<Ours> == std::is_pointer_v<Theirs>;
template <>
constexpr bool kIsPassedAlike<void, void> = true;

template <class Ours, class Theirs>
constexpr bool kIsSameCall = false;
template <class Result, class... Ours, class TheirResult, class... Theirs>
  requires(sizeof...(Ours) == sizeof...(Theirs))
constexpr bool kIsSameCall<Result (*)(Ours...), TheirResult (*)(Theirs...)> =
    (kIsPassedAlike<Result, TheirResult> && ... && kIsPassedAlike<Ours, Theirs>);
// NOLINTEND(bugprone-sizeof-expression, misc-redundant-expression)

TEST(WgpuDeclarations, OfFunctions) {
#define SAME_CALL(name, ...) EXPECT_TRUE((kIsSameCall<decltype(Api::name), decltype(&wgpu##name)>)) << #name;
#define SAME_RELEASE(Object) SAME_CALL(Object##Release, )
  SAMEBITS_WGPU_FUNCTIONS(SAME_CALL)
  SAMEBITS_WGPU_OBJECTS(SAME_RELEASE)
  EXPECT_TRUE((kIsSameCall<ErrorCallback*, WGPUUncapturedErrorCallback>));
  EXPECT_TRUE((kIsSameCall<LostCallback*, WGPUDeviceLostCallback>));
  EXPECT_TRUE((kIsSameCall<DeviceCallback*, WGPURequestDeviceCallback>));
  EXPECT_TRUE((kIsSameCall<MapCallback*, WGPUBufferMapCallback>));
}

#define SAME_SIZE(Ours, Theirs) EXPECT_EQ(sizeof(Ours), sizeof(WGPU##Theirs))
#define SAME_PLACE(Ours, ours, Theirs, theirs) EXPECT_EQ(offsetof(Ours, ours), offsetof(WGPU##Theirs, theirs))
#define SAME_FIELD(Struct, ours, theirs) SAME_PLACE(Struct, ours, Struct, theirs)
#define SAME_VALUE(ours, theirs) EXPECT_EQ(static_cast<std::uint64_t>(ours), std::uint64_t{WGPU##theirs})

TEST(WgpuDeclarations, OfStructs) {
  SAME_SIZE(Text, StringView);
  SAME_SIZE(Header, ShaderModuleDescriptor);
  SAME_SIZE(Callback<MapCallback>, BufferMapCallbackInfo);
  SAME_PLACE(Callback<MapCallback>, context, BufferMapCallbackInfo, userdata1);
  EXPECT_GE(sizeof(InstanceExtras), sizeof(WGPUInstanceExtras));
  SAME_FIELD(InstanceExtras, backends, backends);
  SAME_SIZE(InstanceDescriptor, InstanceDescriptor);
  SAME_SIZE(AdapterInfo, AdapterInfo);
  SAME_FIELD(AdapterInfo, description, description);
  SAME_FIELD(AdapterInfo, backend, backendType);
  SAME_FIELD(AdapterInfo, type, adapterType);
  SAME_FIELD(AdapterInfo, vendor_id, vendorID);
  SAME_FIELD(AdapterInfo, min_subgroup_size, subgroupMinSize);
  SAME_SIZE(Limits, Limits);
  SAME_FIELD(Limits, storage_buffers, maxStorageBuffersPerShaderStage);
  SAME_FIELD(Limits, uniform_binding_size, maxUniformBufferBindingSize);
  SAME_FIELD(Limits, storage_binding_size, maxStorageBufferBindingSize);
  SAME_FIELD(Limits, uniform_alignment, minUniformBufferOffsetAlignment);
  SAME_FIELD(Limits, buffer_size, maxBufferSize);
  SAME_FIELD(Limits, shared_bytes, maxComputeWorkgroupStorageSize);
  SAME_FIELD(Limits, group_size, maxComputeInvocationsPerWorkgroup);
  SAME_FIELD(Limits, group_size_x, maxComputeWorkgroupSizeX);
  SAME_FIELD(Limits, groups_per_dimension, maxComputeWorkgroupsPerDimension);
  SAME_SIZE(DeviceDescriptor, DeviceDescriptor);
  SAME_FIELD(DeviceDescriptor, features, requiredFeatures);
  SAME_FIELD(DeviceDescriptor, limits, requiredLimits);
  SAME_FIELD(DeviceDescriptor, on_lost, deviceLostCallbackInfo);
  SAME_FIELD(DeviceDescriptor, on_error, uncapturedErrorCallbackInfo);
  SAME_SIZE(BufferDescriptor, BufferDescriptor);
  SAME_FIELD(BufferDescriptor, usage, usage);
  SAME_FIELD(BufferDescriptor, size, size);
  SAME_SIZE(WgslSource, ShaderSourceWGSL);
  SAME_SIZE(BindGroupLayoutEntry, BindGroupLayoutEntry);
  SAME_FIELD(BindGroupLayoutEntry, stages, visibility);
  SAME_FIELD(BindGroupLayoutEntry, type, buffer.type);
  SAME_FIELD(BindGroupLayoutEntry, has_dynamic_offset, buffer.hasDynamicOffset);
  SAME_SIZE(BindGroupLayoutDescriptor, BindGroupLayoutDescriptor);
  SAME_SIZE(PipelineLayoutDescriptor, PipelineLayoutDescriptor);
  SAME_SIZE(ComputePipelineDescriptor, ComputePipelineDescriptor);
  SAME_FIELD(ComputePipelineDescriptor, module, compute.module);
  SAME_FIELD(ComputePipelineDescriptor, entry_point, compute.entryPoint);
  SAME_SIZE(BindGroupEntry, BindGroupEntry);
  SAME_FIELD(BindGroupEntry, buffer, buffer);
  SAME_FIELD(BindGroupEntry, size, size);
  SAME_SIZE(BindGroupDescriptor, BindGroupDescriptor);
  SAME_FIELD(BindGroupDescriptor, entries, entries);
}

TEST(WgpuDeclarations, OfConstants) {
  SAME_VALUE(AdapterType::Discrete, AdapterType_DiscreteGPU);
  SAME_VALUE(AdapterType::Integrated, AdapterType_IntegratedGPU);
  SAME_VALUE(AdapterType::Cpu, AdapterType_CPU);
  SAME_VALUE(BackendType::Direct3D12, BackendType_D3D12);
  SAME_VALUE(BackendType::Metal, BackendType_Metal);
  SAME_VALUE(BackendType::Vulkan, BackendType_Vulkan);
  SAME_VALUE(BindingType::Uniform, BufferBindingType_Uniform);
  SAME_VALUE(BindingType::Storage, BufferBindingType_Storage);
  SAME_VALUE(BindingType::ReadOnlyStorage, BufferBindingType_ReadOnlyStorage);
  SAME_VALUE(ErrorType::None, ErrorType_NoError);
  SAME_VALUE(ErrorType::OutOfMemory, ErrorType_OutOfMemory);
  SAME_VALUE(Feature::Float64, NativeFeature_ShaderF64);
  SAME_VALUE(Feature::Int64, NativeFeature_ShaderInt64);
  SAME_VALUE(Feature::Subgroup, NativeFeature_Subgroup);
  SAME_VALUE(Status::Success, RequestDeviceStatus_Success);
  SAME_VALUE(Status::Success, MapAsyncStatus_Success);
  SAME_VALUE(kMapRead, BufferUsage_MapRead);
  SAME_VALUE(kMapRead, MapMode_Read);
  SAME_VALUE(kCopySource, BufferUsage_CopySrc);
  SAME_VALUE(kCopyDestination, BufferUsage_CopyDst);
  SAME_VALUE(kUniform, BufferUsage_Uniform);
  SAME_VALUE(kStorage, BufferUsage_Storage);
  SAME_VALUE(Callback<MapCallback>().mode, CallbackMode_AllowSpontaneous);
  SAME_VALUE(InstanceExtras().header.type, SType_InstanceExtras);
  SAME_VALUE(InstanceExtras().backends,
             InstanceBackend_Vulkan | WGPUInstanceBackend_Metal | WGPUInstanceBackend_DX12);
  SAME_VALUE(WgslSource().header.type, SType_ShaderSourceWGSL);
  SAME_VALUE(BindGroupLayoutEntry().stages, ShaderStage_Compute);
}

}  // namespace
}  // namespace samebits::device::wgpu
#else
#include "support/missing.h"

TEST(WgpuDeclarations, MatchTheHeader) {
  samebits::test::skip_for_lack_of("gpu-headers", "wgpu.h was not found when the build was configured");
}
#endif
