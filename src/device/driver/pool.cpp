#include "device/driver/pool.h"

#include <algorithm>

namespace samebits::device::driver {

Region Pool::take(std::size_t capacity, const Queue& queue, bool may_wait) {
  const auto found = free_.find(capacity);
  if (found == free_.end() || found->second.empty()) return {};
  std::vector<Region>& regions = found->second;
  auto chosen = std::find_if(regions.rbegin(), regions.rend(), [&](const Region& region) {
    return region.last_user == nullptr || region.last_user == &queue || region.last_user->is_idle();
  });
  if (chosen == regions.rend()) {
    if (!may_wait) return {};
    chosen = regions.rbegin();
  }
  const Region region = *chosen;
  *chosen = regions.back();
  regions.pop_back();
  return region;
}

std::vector<Region> Pool::take_all() {
  std::vector<Region> all;
  for (const auto& [capacity, regions] : free_) all.insert(all.end(), regions.begin(), regions.end());
  free_.clear();
  return all;
}

}  // namespace samebits::device::driver
