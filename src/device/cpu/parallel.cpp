#include "device/cpu/parallel.h"

#include <oneapi/tbb/blocked_range.h>
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>
#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <memory>

#ifdef SAMEBITS_THREAD_SANITIZER
#include <sanitizer/tsan_interface.h>
#endif

namespace samebits::device::cpu {
namespace {

constexpr int kMaxThreads = 1024;

/// oneTBB's threads and locks do not survive a fork, so a child of a process that used them works alone.
std::atomic<bool> has_started = false;
std::atomic<bool> has_lost_threads = false;

[[gnu::constructor]] void watch_for_forks() {
  pthread_atfork(nullptr, nullptr, [] { has_lost_threads = has_started.load(); });
}

/// An ordering between threads that oneTBB provides inside its library, where ThreadSanitizer cannot see it.
struct Handover {
#ifdef SAMEBITS_THREAD_SANITIZER
  void send() { __tsan_release(this); }
  void receive() { __tsan_acquire(this); }
#else
  void send() {}
  void receive() {}
#endif
};

tbb::task_arena& arena_for(int threads) {
  static std::array<std::atomic<tbb::task_arena*>, kMaxThreads + 1> arenas{};
  has_started = true;
  static const int most = std::min(tbb::info::default_concurrency(), kMaxThreads);
  threads = std::min(threads, most);
  tbb::task_arena* arena = arenas[threads].load();
  if (arena != nullptr) return *arena;
  auto created = std::make_unique<tbb::task_arena>(threads);
  created->initialize();
  return arenas[threads].compare_exchange_strong(arena, created.get()) ? *created.release() : *arena;
}

}  // namespace

void parallel_for(std::int64_t count, std::int64_t grain, int threads,
                  const std::function<void(std::int64_t, std::int64_t)>& body) {
  if (has_lost_threads) return body(0, count);
  using Range = tbb::blocked_range<std::int64_t>;
  Handover start;
  Handover finish;
  const auto run = [&](const Range& range) {
    start.receive();
    body(range.begin(), range.end());
    finish.send();
  };
  start.send();
  arena_for(threads).execute([&] { tbb::parallel_for(Range(0, count, grain), run); });
  finish.receive();
}

}  // namespace samebits::device::cpu
