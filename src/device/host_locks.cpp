#include "device/host_locks.h"

#include <pthread.h>

#include <memory>

namespace samebits::device {
namespace {

void lock_all() {
  host_locks().inside_llvm.lock();
  host_locks().memory_pool.lock();
  host_locks().offers.lock();
}

void unlock_all() {
  host_locks().offers.unlock();
  host_locks().memory_pool.unlock();
  host_locks().inside_llvm.unlock();
}

// A shared mutex remembers which thread owns it, so the child makes a new one in place of unlocking it.
void renew_all() {
  host_locks().offers.unlock();
  host_locks().memory_pool.unlock();
  std::construct_at(&host_locks().inside_llvm);
}

// A fork runs the handlers that were registered first last, which is where these innermost locks belong.
[[gnu::constructor(101)]] void register_fork_handlers() { pthread_atfork(lock_all, unlock_all, renew_all); }

}  // namespace

HostLocks& host_locks() {
  static auto* const locks = new HostLocks;
  return *locks;
}

}  // namespace samebits::device
