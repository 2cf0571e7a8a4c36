#pragma once

#include <cstdint>

#include "support/stand_in/host.h"

namespace samebits::test {

struct HostGrid {
  void (*thread)(HostLaunch* launch) = nullptr;
  void* const* arguments = nullptr;
  std::int64_t groups = 1;
  int group_size = 1;
  int warp_size = 32;
  int cluster_size = 1;
  int shared_bytes = 0;
};

/// Runs every thread of a GPU launch, each on a fiber. Throws KernelError if the kernel breaks a rule.
///
/// A warp runs as far as it can before another starts, and every other cluster starts its threads from the
/// last, so a missing barrier gives a wrong result every time.
void run_on_host(const HostGrid& grid);

}  // namespace samebits::test
