// Our declarations of CUDA's driver against NVIDIA's header.
#include <gtest/gtest.h>

#ifdef SAMEBITS_HAS_CUDA_HEADER
// Declares every version of each function under the name that the driver exports.
#define __CUDA_API_VERSION_INTERNAL  // NOLINT(bugprone-reserved-identifier)
#include <cuda.h>

#include "device/cuda/nvidia.h"
#include "gpu/declarations.h"

namespace samebits::test {
namespace {

using namespace device::driver;  // NOLINT(google-build-using-namespace)

TEST(Declarations, MatchCuda) {
#define ENTRY(member, cuda_name, hip_name, ...) \
  EXPECT_TRUE((kIsSameCall<decltype(Api::member), decltype(&::cuda_name)>)) << #cuda_name;
#include "device/driver/api.def"
#define ENTRY(member, cuda_name, ...) \
  EXPECT_TRUE((kIsSameCall<decltype(Api::member), decltype(&::cuda_name)>)) << #cuda_name;
#include "device/driver/graph_api.def"
  EXPECT_TRUE((kIsSameCall<decltype(Api::set_function_attribute), decltype(&cuFuncSetAttribute)>));
  EXPECT_TRUE((kIsSameCall<decltype(Api::launch_with_attributes), decltype(&cuLaunchKernelEx)>));
  EXPECT_TRUE((kIsSameCall<decltype(Api::largest_cluster), decltype(&cuOccupancyMaxPotentialClusterSize)>));
  EXPECT_FALSE((kIsSameCall<decltype(Api::allocate), decltype(&cuMemAlloc)>))
      << "the 32-bit version must not pass";

  EXPECT_EQ(kOutOfMemory, CUDA_ERROR_OUT_OF_MEMORY);
  EXPECT_EQ(kNotInitialized, CUDA_ERROR_NOT_INITIALIZED);
  EXPECT_EQ(kNotReady, CUDA_ERROR_NOT_READY);
  EXPECT_EQ(kLegacyStream, reinterpret_cast<std::uintptr_t>(CU_STREAM_LEGACY));
  EXPECT_EQ(kPerThreadStream, reinterpret_cast<std::uintptr_t>(CU_STREAM_PER_THREAD));
  EXPECT_EQ(kEventWithoutTiming, CU_EVENT_DISABLE_TIMING);
  EXPECT_EQ(kPortableMappedMemory, CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP);
  EXPECT_EQ(kNotCapturing, CU_STREAM_CAPTURE_STATUS_NONE);
  EXPECT_EQ(kRelaxedCapture, CU_STREAM_CAPTURE_MODE_RELAXED);
  EXPECT_EQ(kNoDestructorSync, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
  EXPECT_EQ(kMoveReference, CU_GRAPH_USER_OBJECT_MOVE);
  EXPECT_EQ(kMaxDynamicSharedBytes, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
  EXPECT_EQ(kNonPortableClusterSize, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED);
  EXPECT_EQ(kProgrammaticSerialization, CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION);
  EXPECT_EQ(sizeof(LaunchAttribute), sizeof(CUlaunchAttribute));
  EXPECT_EQ(offsetof(LaunchAttribute, value), offsetof(CUlaunchAttribute, value));
  EXPECT_EQ(sizeof(LaunchConfig), sizeof(CUlaunchConfig));
  EXPECT_EQ(offsetof(LaunchConfig, shared_bytes), offsetof(CUlaunchConfig, sharedMemBytes));
  EXPECT_EQ(offsetof(LaunchConfig, stream), offsetof(CUlaunchConfig, hStream));
  EXPECT_EQ(offsetof(LaunchConfig, attribute_count), offsetof(CUlaunchConfig, numAttrs));
  EXPECT_EQ(sizeof(KernelNode), sizeof(CUDA_KERNEL_NODE_PARAMS_v2));
  EXPECT_EQ(offsetof(KernelNode, grid), offsetof(CUDA_KERNEL_NODE_PARAMS_v2, gridDimX));
  EXPECT_EQ(offsetof(KernelNode, block), offsetof(CUDA_KERNEL_NODE_PARAMS_v2, blockDimX));
  EXPECT_EQ(offsetof(KernelNode, shared_bytes), offsetof(CUDA_KERNEL_NODE_PARAMS_v2, sharedMemBytes));
  EXPECT_EQ(offsetof(KernelNode, arguments), offsetof(CUDA_KERNEL_NODE_PARAMS_v2, kernelParams));
#if CUDA_VERSION >= 12030
  EXPECT_TRUE((kIsSameCall<decltype(Api::add_edges), decltype(&cuGraphAddDependencies_v2)>));
  EXPECT_EQ(sizeof(GraphEdge), sizeof(CUgraphEdgeData));
  EXPECT_EQ(offsetof(GraphEdge, from_port), offsetof(CUgraphEdgeData, from_port));
  EXPECT_EQ(offsetof(GraphEdge, type), offsetof(CUgraphEdgeData, type));
  EXPECT_EQ(kProgrammaticEdge.from_port, CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC);
  EXPECT_EQ(kProgrammaticEdge.type, CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC);
#endif
  EXPECT_EQ(device::cuda::kProcessorCount, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  EXPECT_EQ(device::cuda::kCapabilityMajor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
  EXPECT_EQ(device::cuda::kCapabilityMinor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  EXPECT_EQ(device::cuda::kMaxOptInSharedBytes, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
  EXPECT_EQ(device::cuda::kHasClusters, CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH);
}

}  // namespace
}  // namespace samebits::test
#else
#include "support/missing.h"

TEST(Declarations, MatchCuda) {
  samebits::test::skip_for_lack_of("gpu-headers", "cuda.h was not found when the build was configured");
}
#endif
