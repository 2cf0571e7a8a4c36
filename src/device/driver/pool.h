#pragma once

#include <unordered_map>
#include <vector>

#include "device/driver/queue.h"

namespace samebits::device::driver {

/// Device memory, with the queue that used it last. Any other queue must wait for that one before using it.
struct Region {
  Address address = nullptr;
  std::size_t capacity = 0;
  Queue* last_user = nullptr;
};

/// Freed regions, kept for reuse because the driver's own calls are slow and wait for the GPU. A region may
/// come back while work still uses it. Not thread-safe.
class Pool {
 public:
  /// Prefers a region that `queue` can use without waiting, and takes no other unless it `may_wait`. The
  /// address is null if there is none.
  Region take(std::size_t capacity, const Queue& queue, bool may_wait);
  void give(const Region& region) { free_[region.capacity].push_back(region); }
  std::vector<Region> take_all();

 private:
  std::unordered_map<std::size_t, std::vector<Region>> free_;
};

}  // namespace samebits::device::driver
