#pragma once

#include <cstdint>
#include <functional>

namespace samebits::device::cpu {

/// Calls `body(first, end)` on ranges that cover [0, count), on at most `threads` threads, this one among
/// them. A range is split only while it is longer than `grain`.
void parallel_for(std::int64_t count, std::int64_t grain, int threads,
                  const std::function<void(std::int64_t, std::int64_t)>& body);

}  // namespace samebits::device::cpu
