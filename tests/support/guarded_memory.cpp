#include "support/guarded_memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

#include "core/fail.h"

namespace samebits::test {
namespace {

constexpr std::byte kPattern{0x6B};
constexpr std::size_t kLargestSize = std::size_t{1} << 34;

std::size_t round_up(std::size_t size, std::size_t step) { return (size + step - 1) / step * step; }

}  // namespace

GuardedMemory::GuardedMemory(std::size_t size, std::size_t alignment)
    : size_(size), padded_size_(round_up(size, alignment)) {
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  const std::size_t usable = round_up(padded_size_, page);
  mapped_size_ = usable + 2 * page;
  void* mapping = size > kLargestSize
                      ? MAP_FAILED
                      : mmap(nullptr, mapped_size_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) fail<OutOfMemoryError>("the host has no room for ", size, " bytes");
  mapping_ = static_cast<std::byte*>(mapping);
  if (mprotect(mapping_ + page, usable, PROT_READ | PROT_WRITE) != 0) {
    munmap(mapping_, mapped_size_);
    fail<OutOfMemoryError>("the host has no room for ", size, " bytes");
  }
  data_ = mapping_ + page + usable - padded_size_;
}

GuardedMemory::~GuardedMemory() {
#ifdef __SANITIZE_ADDRESS__
  // A fiber's frames never return, and their red zones would outlive the mapping.
  __asan_unpoison_memory_region(mapping_, mapped_size_);
#endif
  munmap(mapping_, mapped_size_);
}

void GuardedMemory::poison() const { std::memset(data_, static_cast<int>(kPattern), padded_size_); }

bool GuardedMemory::is_padding_intact() const {
  return std::all_of(data_ + size_, data_ + padded_size_, [](std::byte byte) { return byte == kPattern; });
}

}  // namespace samebits::test
