#include "tuner/stopwatch.h"

#include <algorithm>
#include <utility>

namespace samebits::tuner {
namespace {

thread_local Stopwatch* stopwatch_in_scope = nullptr;

}  // namespace

Seconds Stopwatch::now() const { return std::chrono::steady_clock::now().time_since_epoch(); }

// A GPU's launches only queue work, and waiting for it takes as long as a small kernel does. So launches are
// timed in batches that are long beside one wait.
Seconds Stopwatch::time(const schedule::Config& /*config*/, const std::function<void()>& launch,
                        device::Backend& backend) {
  constexpr Seconds kShortestBatch{2e-3};
  constexpr int kLargestBatch = 1024;
  // Other work can only slow a batch down, so the best of a few counts.
  constexpr int kBatches = 3;
  // One launch of this length is steady enough, and more would use up the search's time.
  constexpr Seconds kLongLaunch{50e-3};

  const auto run_batch = [&](int launches) {
    const Seconds start = now();
    for (int i = 0; i < launches; ++i) launch();
    backend.synchronize();
    return now() - start;
  };
  run_batch(1);  // the first launch pays for cold caches, and on some drivers for compiling
  int launches = 1;
  Seconds best = run_batch(launches);
  while (best < kShortestBatch && launches < kLargestBatch) best = run_batch(launches *= 2);
  for (int batch = 1; batch < kBatches && best < kLongLaunch; ++batch)
    best = std::min(best, run_batch(launches));
  return best / launches;
}

Stopwatch& Stopwatch::current() {
  static auto* const real = new Stopwatch();
  return stopwatch_in_scope != nullptr ? *stopwatch_in_scope : *real;
}

ScopedStopwatch::ScopedStopwatch(Stopwatch& stopwatch)
    : outer_(std::exchange(stopwatch_in_scope, &stopwatch)) {}
ScopedStopwatch::~ScopedStopwatch() { stopwatch_in_scope = outer_; }

}  // namespace samebits::tuner
