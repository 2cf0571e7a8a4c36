// Our declarations of HIP's runtime against AMD's header.
#include <gtest/gtest.h>

#ifdef __HIP_PLATFORM_AMD__
// Leaves out the templates that overload some functions.
#define __HIP_DISABLE_CPP_FUNCTIONS__  // NOLINT(bugprone-reserved-identifier)
#include <hip/hip_runtime_api.h>

#include "device/hip/amd.h"
#include "gpu/declarations.h"

namespace samebits::test {
namespace {

using namespace device::driver;  // NOLINT(google-build-using-namespace)

TEST(Declarations, MatchHip) {
#define ENTRY(member, cuda_name, hip_name, ...) \
  EXPECT_TRUE((kIsSameCall<decltype(Api::member), decltype(&::hip_name)>)) << #hip_name;
#include "device/driver/api.def"

  EXPECT_EQ(kOutOfMemory, hipErrorOutOfMemory);
  EXPECT_EQ(kNotInitialized, hipErrorNotInitialized);
  EXPECT_EQ(kNotReady, hipErrorNotReady);
  EXPECT_EQ(kPerThreadStream, reinterpret_cast<std::uintptr_t>(hipStreamPerThread));
  EXPECT_EQ(kEventWithoutTiming, hipEventDisableTiming);
  EXPECT_EQ(kPortableMappedMemory, hipHostMallocPortable | hipHostMallocMapped);
  EXPECT_EQ(kNotCapturing, hipStreamCaptureStatusNone);
  EXPECT_EQ(kRelaxedCapture, hipStreamCaptureModeRelaxed);
  EXPECT_EQ(kNoDestructorSync, hipUserObjectNoDestructorSync);
  EXPECT_EQ(kMoveReference, hipGraphUserObjectMove);
  EXPECT_EQ(device::hip::kProcessorCount, hipDeviceAttributeMultiprocessorCount);
  EXPECT_EQ(device::hip::kMaxSharedBytes, hipDeviceAttributeMaxSharedMemoryPerBlock);
  EXPECT_EQ(device::hip::kWarpSize, hipDeviceAttributeWarpSize);
  EXPECT_EQ(sizeof(device::hip::Properties), sizeof(hipDeviceProp_tR0600));
  EXPECT_EQ(offsetof(device::hip::Properties, architecture), offsetof(hipDeviceProp_tR0600, gcnArchName));
}

}  // namespace
}  // namespace samebits::test
#else
#include "support/missing.h"

TEST(Declarations, MatchHip) {
  samebits::test::skip_for_lack_of(
      "gpu-headers", "the headers of ROCm 6 or later were not found when the build was configured");
}
#endif
