#include "device/cpu/headroom.h"

#include <sys/mman.h>
#include <unistd.h>

#include <atomic>

#include "core/fail.h"

namespace samebits::device::cpu {
namespace {

std::atomic<std::size_t> promised_bytes = 0;

/// Whether `bytes` can be mapped and `use` succeeds on them. No page is touched.
template <class Use>
bool try_mapping(std::size_t bytes, const Use& use) {
  void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) return false;
  const bool succeeded = use(static_cast<std::byte*>(start));
  munmap(start, bytes);
  return succeeded;
}

}  // namespace

Headroom::Headroom(std::size_t bytes) : bytes_(bytes) {
  const std::size_t total = promised_bytes += bytes;
  if (try_mapping(total, [](std::byte* /*start*/) { return true; })) return;
  promised_bytes -= bytes;
  fail<OutOfMemoryError>("the system has no room for the ", total >> 20,
                         " MiB that compiling or loading a kernel may take; free some arrays, and then call "
                         "release_memory");
}

Headroom::~Headroom() { promised_bytes -= bytes_; }

void require_spare_mappings(std::size_t loaded_kernels) {
  constexpr std::size_t kSpare = 256;
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  // Neighbouring pages with different rights are separate mappings.
  const auto split = [&](std::byte* start) {
    for (std::size_t i = 1; i < kSpare; i += 2) {
      if (mprotect(start + i * page, page, PROT_NONE) != 0) return false;
    }
    return true;
  };
  if (try_mapping(kSpare * page, split)) return;
  fail<OutOfMemoryError>("the process is at the system's limit on memory mappings, with ", loaded_kernels,
                         " kernels loaded; drop compiled functions that are no longer needed, or raise "
                         "vm.max_map_count");
}

}  // namespace samebits::device::cpu
