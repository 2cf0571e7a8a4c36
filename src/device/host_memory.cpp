// Small blocks come from malloc. Large ones are mapped, and pooled on release, because the first touch of a
// fresh page costs more than most kernels spend on it.

#include "device/host_memory.h"

#include <sys/mman.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <new>
#include <vector>

#include "core/fail.h"
#include "device/host_locks.h"
#include "device/memory_pool.h"

namespace samebits::device {
namespace {

constexpr std::size_t kAlignment = 64;
constexpr std::size_t kLargestUnpooled = std::size_t{32} << 10;
constexpr std::size_t kHugePage = std::size_t{2} << 20;
constexpr std::size_t kAddressSpace = std::size_t{1} << 47;

// Arrays that start at the same offset in a page compete for the same cache sets, so large ones are
// staggered.
constexpr std::size_t kStagger = 4096 + 5 * kAlignment;
constexpr std::size_t kStaggerSteps = 12;

std::size_t round_up(std::size_t n, std::size_t power_of_two) {
  return (n + power_of_two - 1) & ~(power_of_two - 1);
}

std::byte* align(std::byte* address, std::size_t alignment) {
  const auto number = reinterpret_cast<std::uintptr_t>(address);
  return address + (round_up(number, alignment) - number);
}

struct Mapping {
  void* start = nullptr;
  std::size_t length = 0;
  std::byte* address = nullptr;
  std::size_t capacity = 0;
};

class PageAllocator final : public Allocator<Mapping> {
 public:
  std::optional<Mapping> allocate_block(std::size_t capacity) override {
    const bool is_huge = capacity >= kHugePage;
    const std::size_t offset = is_huge ? huge_count_++ % kStaggerSteps * kStagger : 0;
    const std::size_t length = capacity + (is_huge ? kHugePage + offset : 0);
    void* start = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) return {};
    std::byte* aligned = align(static_cast<std::byte*>(start), is_huge ? kHugePage : kAlignment);
#ifdef MADV_HUGEPAGE
    if (is_huge) madvise(aligned, capacity, MADV_HUGEPAGE);
#endif
    return Mapping{start, length, aligned + offset, capacity};
  }

  void free_blocks(const std::vector<Mapping>& mappings) override {
    for (const Mapping& mapping : mappings) munmap(mapping.start, mapping.length);
  }

 private:
  std::atomic<std::size_t> huge_count_ = 0;
};

MemoryPool<Mapping>& pool() {
  struct Host {
    PageAllocator allocator;
    MemoryPool<Mapping> pool{allocator, host_locks().memory_pool, PoolLimit::of_host_memory()};
  };
  static auto* const host = new Host;
  return host->pool;
}

/// Shares one allocation with its reference count.
template <std::size_t kCapacity>
struct InlineStorage final : Storage {
  explicit InlineStorage(std::size_t bytes) {
    address = align(room.data(), kAlignment);
    size = bytes;
  }
  std::array<std::byte, kCapacity + kAlignment> room;
};

struct HeapStorage final : Storage {
  explicit HeapStorage(std::size_t bytes) : room(new std::byte[bytes + kAlignment]) {
    address = align(room.get(), kAlignment);
    size = bytes;
  }
  std::unique_ptr<std::byte[]> room;  // NOLINT(modernize-avoid-c-arrays): left uninitialised
};

struct PooledStorage final : Storage {
  explicit PooledStorage(std::size_t bytes) {
    const std::optional<Mapping> taken = pool().take(size_class(bytes));
    if (!taken) throw std::bad_alloc();
    mapping = *taken;
    address = mapping.address;
    size = bytes;
  }
  PooledStorage(const PooledStorage&) = delete;
  PooledStorage& operator=(const PooledStorage&) = delete;
  ~PooledStorage() override { pool().give_back(mapping); }
  Mapping mapping;
};

}  // namespace

std::shared_ptr<Storage> allocate_on_host(std::size_t size) {
  try {
    if (size <= 128) return std::make_shared<InlineStorage<128>>(size);
    if (size <= 1024) return std::make_shared<InlineStorage<1024>>(size);
    if (size <= kLargestUnpooled) return std::make_shared<HeapStorage>(size);
    if (size < kAddressSpace) return std::make_shared<PooledStorage>(size);
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): reported below
  }
  fail<OutOfMemoryError>("cannot allocate ", size, " bytes of host memory");
}

std::size_t pooled_host_bytes() { return pool().bytes(); }
void release_host_memory() { pool().release(); }

}  // namespace samebits::device
