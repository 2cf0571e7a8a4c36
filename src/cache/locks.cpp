#include "cache/locks.h"

#include <pthread.h>

#include <array>
#include <cstdint>

#include "core/hash.h"

namespace samebits::cache {
namespace {

struct alignas(64) PaddedMutex {
  std::mutex mutex;
};

constexpr std::size_t kObjectMutexes = 16;
using Mutexes = std::array<PaddedMutex, 1 + kObjectMutexes>;

Mutexes& mutexes() {
  static Mutexes* const all = [] {
    const auto lock = [] {
      for (PaddedMutex& each : mutexes()) each.mutex.lock();
    };
    const auto unlock = [] {
      for (PaddedMutex& each : mutexes()) each.mutex.unlock();
    };
    pthread_atfork(lock, unlock, unlock);
    return new Mutexes;
  }();
  return *all;
}

}  // namespace

std::mutex& mutex_for(const void* object) {
  return mutexes()[1 + hash_all(reinterpret_cast<std::uintptr_t>(object)) % kObjectMutexes].mutex;
}

std::mutex& opening_mutex() { return mutexes().front().mutex; }

}  // namespace samebits::cache
