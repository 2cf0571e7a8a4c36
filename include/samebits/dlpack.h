#pragma once

#include <cstdint>
#include <memory>

#include "samebits/array.h"
#include "samebits/export.h"
#include "samebits/streams.h"

// Only declared, so that any version of <dlpack/dlpack.h> may be included beside this header, or none.
struct DLManagedTensorVersioned;
struct DLManagedTensor;

// Exchange of arrays with other libraries, without a copy. A host tensor arrives on the default device.
namespace samebits {

/// Takes the tensor over: its deleter runs when the memory is no longer in use, or at once if this throws.
/// A legacy tensor cannot say whether it may be written, so it counts as read-only.
SAMEBITS_API Array from_dlpack(DLManagedTensorVersioned* tensor);
SAMEBITS_API Array from_dlpack(DLManagedTensor* tensor);

/// Leaves the tensor to the caller, and holds `owner` while the memory is in use.
SAMEBITS_API Array view_dlpack(const DLManagedTensorVersioned* tensor, std::shared_ptr<void> owner);
SAMEBITS_API Array view_dlpack(const DLManagedTensor* tensor, std::shared_ptr<void> owner);

/// A tensor that keeps the array's memory alive until its deleter is called. On a GPU, call `hand_over` too.
SAMEBITS_API DLManagedTensorVersioned* to_dlpack(const Array& array);
SAMEBITS_API DLManagedTensor* to_legacy_dlpack(const Array& array);
/// Tells the consumer that the tensor is a copy, whose memory nobody else uses.
SAMEBITS_API void mark_as_copied(DLManagedTensorVersioned* tensor);

/// Calls the tensor's deleter, if it has one.
SAMEBITS_API void delete_dlpack(DLManagedTensorVersioned* tensor);
SAMEBITS_API void delete_dlpack(DLManagedTensor* tensor);

/// DLPack's `DLDevice`.
struct DLPackDevice {
  enum Type : std::int32_t {
    kCpu = 1,
    kCuda = 2,
    kCudaHost = 3,
    kMetal = 8,
    kRocm = 10,
    kRocmHost = 11,
    kCudaManaged = 13,
    kWebGpu = 15,
  };
  std::int32_t type = kCpu;
  std::int32_t id = 0;

  [[nodiscard]] bool has_streams() const { return type == kCuda || type == kCudaManaged || type == kRocm; }
  friend bool operator==(const DLPackDevice&, const DLPackDevice&) = default;
};

SAMEBITS_API DLPackDevice dlpack_device(Device device);
/// Throws DeviceError for a device whose memory samebits cannot share.
SAMEBITS_API Device to_device(DLPackDevice device);

}  // namespace samebits
