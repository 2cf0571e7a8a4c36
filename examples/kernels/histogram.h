#pragma once

#include <samebits/kernel.h>

#include <cstdint>

namespace tutorial {

namespace sb = samebits;
using namespace samebits::lang;

constexpr int kBins = 256;

inline void count_bytes(In<std::uint8_t> bytes, Zeroed<std::int32_t> counts) {
  const Shared<std::int32_t> own_counts(kBins);
  const Int bin = thread_index();
  own_counts[bin] = 0;
  barrier();
  for_(global_index(), bytes.size(), global_count(),
       [&](Int i) { own_counts.atomic_add(cast<std::int32_t>(bytes[i]), 1); });
  barrier();
  counts.atomic_add(bin, own_counts[bin]);
}

inline sb::Array histogram(const sb::Array& bytes) {
  static const Kernel kernel(count_bytes, {.group_size = kBins, .name = "histogram"});
  constexpr int kBytesPerThread = 64;
  const sb::Dim threads = (bytes.size() + kBytesPerThread - 1) / kBytesPerThread;
  return kernel({.outputs = {{kBins}}, .groups = kernel.groups_for(threads)}, bytes)[0];
}

}  // namespace tutorial
