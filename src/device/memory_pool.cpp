#include "device/memory_pool.h"

#include <unistd.h>

#include <bit>

namespace samebits::device {

std::size_t size_class(std::size_t size) {
  constexpr std::size_t kLeast = 512;
  if (size <= kLeast) return kLeast;
  const std::size_t step = std::max(kLeast, std::bit_floor(size) / 8);
  // A size so large that this wraps is left for the allocator to refuse.
  return std::max(size, (size + step - 1) & ~(step - 1));
}

PoolLimit PoolLimit::of_shared_memory(std::size_t size) {
  // Each block is a mapping or a driver's object, of which a process may have only so many.
  return {.bytes = std::min(size / 8, std::size_t{2} << 30), .blocks = 4096};
}

PoolLimit PoolLimit::of_host_memory() {
  return of_shared_memory(static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES)) *
                          static_cast<std::size_t>(sysconf(_SC_PAGESIZE)));
}

}  // namespace samebits::device
