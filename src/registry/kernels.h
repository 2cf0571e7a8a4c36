#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "registry/devices.h"

namespace samebits::registry {

struct CompileCounters {
  std::atomic<std::int64_t> compiles = 0;
  std::atomic<std::int64_t> disk_hits = 0;
};

/// Calls `task` with each number below `count`, on up to `thread_count()` threads.
void run_side_by_side(std::size_t count, const std::function<void(std::size_t)>& task);

/// Each source's kernel, from memory, from the disk cache, or else compiled, several at a time.
std::vector<std::shared_ptr<const device::Executable>> load_kernels(std::span<const Source> sources,
                                                                    detail::DeviceState& device,
                                                                    CompileCounters& counters);

}  // namespace samebits::registry
