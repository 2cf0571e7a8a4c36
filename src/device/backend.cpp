#include "device/backend.h"

#include "core/fail.h"

namespace samebits::device {

// NOLINTBEGIN(performance-unnecessary-value-param): overrides keep the owner
std::shared_ptr<Storage> Backend::adopt(std::byte* /*address*/, std::size_t /*size*/,
                                        std::shared_ptr<void> /*owner*/) {
  fail<DeviceError>(description(), " cannot use the caller's memory; copy the data to it");
}
// NOLINTEND(performance-unnecessary-value-param)

void* Backend::exchange_stream(void* /*stream*/) { fail<DeviceError>(description(), " has no streams"); }

void throw_fault(std::span<const std::int32_t, kFaultSlotCount> record) {
  // The record holds 32 bits of each number, saturated.
  const auto shown = [](std::int32_t n) {
    return cat(n, n == INT32_MAX || n == INT32_MIN ? " (or beyond)" : "");
  };
  fail<IndexError>("index ", shown(record[kFaultIndex]), " is out of range for an axis of size ",
                   shown(record[kFaultExtent]));
}

}  // namespace samebits::device
