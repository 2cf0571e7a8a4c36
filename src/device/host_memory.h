#pragma once

#include <cstddef>
#include <memory>

#include "device/backend.h"

namespace samebits::device {

/// Uninitialised, 64-byte aligned memory. Throws OutOfMemoryError.
std::shared_ptr<Storage> allocate_on_host(std::size_t size);

/// The bytes of released blocks that wait to be reused.
std::size_t pooled_host_bytes();
/// Returns them to the system.
void release_host_memory();

}  // namespace samebits::device
