// Small blocks come from malloc. Large ones are mapped, and pooled on release, because the first touch of a
// fresh page costs more than most kernels spend on it.

#include "device/host_memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <new>
#include <vector>

#include "core/fail.h"
#include "device/host_locks.h"

namespace samebits::device {
namespace {

constexpr std::size_t kAlignment = 64;
constexpr std::size_t kLargestUnpooled = std::size_t{32} << 10;
constexpr std::size_t kHugePage = std::size_t{2} << 20;
constexpr std::size_t kMaxPooledBlocks = 256;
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

struct Block {
  std::byte* mapping = nullptr;
  std::size_t mapped_size = 0;
  std::byte* address = nullptr;
  std::size_t capacity = 0;
};

/// Gives a null mapping if the system refuses.
Block map_block(std::size_t capacity) {
  static std::atomic<std::size_t> count = 0;
  const bool is_huge = capacity >= kHugePage;
  const std::size_t offset = is_huge ? count++ % kStaggerSteps * kStagger : 0;
  const std::size_t size = capacity + (is_huge ? kHugePage + offset : 0);
  void* mapping = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return {};
  std::byte* start = align(static_cast<std::byte*>(mapping), is_huge ? kHugePage : kAlignment);
#ifdef MADV_HUGEPAGE
  if (is_huge) madvise(start, capacity, MADV_HUGEPAGE);
#endif
  return {static_cast<std::byte*>(mapping), size, start + offset, capacity};
}

class Pool {
 public:
  Pool() { blocks_.reserve(kMaxPooledBlocks + 1); }

  Block take(std::size_t size) {
    // Eight sizes for each doubling.
    const std::size_t capacity = round_up(size, std::bit_floor(size) / 8);
    const std::lock_guard lock(host_locks().memory_pool);
    const auto newest = std::find_if(blocks_.rbegin(), blocks_.rend(),
                                     [&](const Block& block) { return block.capacity == capacity; });
    if (newest != blocks_.rend()) {
      const Block block = *newest;
      blocks_.erase(std::next(newest).base());
      bytes_ -= capacity;
      return block;
    }
    const Block block = map_block(capacity);
    if (block.mapping != nullptr) return block;
    shrink_to(0);
    return map_block(capacity);
  }

  void give_back(const Block& block) {
    if (block.capacity > limit_) {
      munmap(block.mapping, block.mapped_size);
      return;
    }
    const std::lock_guard lock(host_locks().memory_pool);
    blocks_.push_back(block);
    bytes_ += block.capacity;
    shrink_to(limit_);
  }

  [[nodiscard]] std::size_t bytes() const {
    const std::lock_guard lock(host_locks().memory_pool);
    return bytes_;
  }

 private:
  static std::size_t physical_memory() {
    return static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES)) *
           static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  }

  void shrink_to(std::size_t limit) {
    while (bytes_ > limit || blocks_.size() > kMaxPooledBlocks) {
      munmap(blocks_.front().mapping, blocks_.front().mapped_size);
      bytes_ -= blocks_.front().capacity;
      blocks_.erase(blocks_.begin());
    }
  }

  std::size_t limit_ = std::min(physical_memory() / 8, std::size_t{2} << 30);
  std::vector<Block> blocks_;  // oldest first
  std::size_t bytes_ = 0;
};

Pool& pool() {
  static auto* const instance = new Pool;
  return *instance;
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
  explicit PooledStorage(std::size_t bytes) : block(pool().take(bytes)) {
    if (block.mapping == nullptr) throw std::bad_alloc();
    address = block.address;
    size = bytes;
  }
  PooledStorage(const PooledStorage&) = delete;
  PooledStorage& operator=(const PooledStorage&) = delete;
  ~PooledStorage() override { pool().give_back(block); }
  Block block;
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

}  // namespace samebits::device
