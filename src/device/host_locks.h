#pragma once

#include <mutex>
#include <shared_mutex>

namespace samebits::device {

/// The locks of the host's memory pool and JIT. A fork waits for them, so a child never inherits a held one.
/// Code that holds one takes no lock from outside this struct.
struct HostLocks {
  /// Shared by every thread that is inside LLVM, which has locks of its own.
  std::shared_mutex inside_llvm;
  std::mutex code_generators;
  std::mutex memory_pool;
  /// Of precompiled kernels, to any backend.
  std::mutex offers;
};

HostLocks& host_locks();

}  // namespace samebits::device
