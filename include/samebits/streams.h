#pragma once

#include "samebits/device.h"
#include "samebits/export.h"

// Ordering samebits' work with that of other libraries. StreamScope chooses the stream.
namespace samebits {

/// The stream on which this thread queues work, which a producer must order its tensor before. Null for the
/// default stream.
SAMEBITS_API void* current_stream(Device device);

/// Makes later work on the stream `consumer` wait for what this thread has queued, without blocking.
SAMEBITS_API void hand_over(Device device, void* consumer);

/// `Device::synchronize` for every device that this process has opened.
SAMEBITS_API void synchronize();

}  // namespace samebits
