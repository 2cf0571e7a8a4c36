#pragma once

#include <mutex>

namespace samebits::cache {

/// A mutex for the object at this address, from a fixed set that `fork` takes and releases, so that a child
/// never inherits one locked. Hold only one, and briefly: no compiling, no callbacks, no destructors of
/// arrays.
std::mutex& mutex_for(const void* object);

/// As safe across `fork`, and held while a device opens.
std::mutex& opening_mutex();

}  // namespace samebits::cache
