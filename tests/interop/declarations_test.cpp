// Our declarations of DLPack against the header in PyTorch's wheel.
#include <gtest/gtest.h>

#ifdef SAMEBITS_HAS_DLPACK_HEADER
#include <ATen/dlpack.h>

#include "interop/dlpack_abi.h"

namespace samebits::dlpack {
namespace {

#define SAME_PLACE(Ours, ours, Theirs, theirs) EXPECT_EQ(offsetof(Ours, ours), offsetof(Theirs, theirs))
#define SAME_VALUE(ours, theirs) EXPECT_EQ(static_cast<int>(ours), static_cast<int>(theirs))

TEST(DLPackDeclarations, MatchTheHeader) {
  EXPECT_EQ(sizeof(Tensor), sizeof(DLTensor));
  SAME_PLACE(Tensor, device.id, DLTensor, device.device_id);
  SAME_PLACE(Tensor, ndim, DLTensor, ndim);
  SAME_PLACE(Tensor, dtype.bits, DLTensor, dtype.bits);
  SAME_PLACE(Tensor, dtype.lanes, DLTensor, dtype.lanes);
  SAME_PLACE(Tensor, shape, DLTensor, shape);
  SAME_PLACE(Tensor, strides, DLTensor, strides);
  SAME_PLACE(Tensor, byte_offset, DLTensor, byte_offset);
  EXPECT_EQ(sizeof(LegacyTensor), sizeof(DLManagedTensor));
  SAME_PLACE(LegacyTensor, deleter, DLManagedTensor, deleter);
  EXPECT_EQ(sizeof(VersionedTensor), sizeof(DLManagedTensorVersioned));
  SAME_PLACE(VersionedTensor, deleter, DLManagedTensorVersioned, deleter);
  SAME_PLACE(VersionedTensor, flags, DLManagedTensorVersioned, flags);
  SAME_PLACE(VersionedTensor, tensor, DLManagedTensorVersioned, dl_tensor);

  SAME_VALUE(VersionedTensor().major, DLPACK_MAJOR_VERSION);
  SAME_VALUE(VersionedTensor::kReadOnly, DLPACK_FLAG_BITMASK_READ_ONLY);
  SAME_VALUE(VersionedTensor::kIsCopied, DLPACK_FLAG_BITMASK_IS_COPIED);
  SAME_VALUE(TypeCode::Int, kDLInt);
  SAME_VALUE(TypeCode::UInt, kDLUInt);
  SAME_VALUE(TypeCode::Float, kDLFloat);
  SAME_VALUE(TypeCode::BFloat, kDLBfloat);
  SAME_VALUE(TypeCode::Bool, kDLBool);
  SAME_VALUE(TypeCode::Float8E4M3FN, kDLFloat8_e4m3fn);
  SAME_VALUE(TypeCode::Float8E5M2, kDLFloat8_e5m2);
  SAME_VALUE(DLPackDevice::kCpu, kDLCPU);
  SAME_VALUE(DLPackDevice::kCuda, kDLCUDA);
  SAME_VALUE(DLPackDevice::kCudaHost, kDLCUDAHost);
  SAME_VALUE(DLPackDevice::kMetal, kDLMetal);
  SAME_VALUE(DLPackDevice::kRocm, kDLROCM);
  SAME_VALUE(DLPackDevice::kRocmHost, kDLROCMHost);
  SAME_VALUE(DLPackDevice::kCudaManaged, kDLCUDAManaged);
  SAME_VALUE(DLPackDevice::kWebGpu, kDLWebGPU);
}

}  // namespace
}  // namespace samebits::dlpack
#else
#include "support/missing.h"

TEST(DLPackDeclarations, MatchTheHeader) {
  samebits::test::skip_for_lack_of("gpu-headers", "dlpack.h was not found when the build was configured");
}
#endif
