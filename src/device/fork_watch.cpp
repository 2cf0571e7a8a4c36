#include "device/fork_watch.h"

#include <pthread.h>

#include <atomic>

#include "core/fail.h"

namespace samebits::device {
namespace {

std::atomic<int> fork_depth = 0;

int watch_forks() {
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { ++fork_depth; });
  return fork_depth;
}

}  // namespace

ForkWatch::ForkWatch() : depth_(watch_forks()) {}

bool ForkWatch::is_forked() const { return fork_depth.load(std::memory_order_relaxed) != depth_; }

void ForkWatch::refuse_if_forked(std::string_view device) const {
  if (!is_forked()) return;
  fail<DeviceError>(device, " cannot be used after a fork; start the process afresh (in Python, with the ",
                    "'spawn' start method)");
}

}  // namespace samebits::device
