#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>

#include "cache/bounded_cache.h"
#include "registry/kernels.h"
#include "schedule/schedule.h"

/// Chooses among a step's candidate configurations by timing them on the device.
namespace samebits::tuner {

/// One function's tuning. Any thread may call it.
class Tuner {
 public:
  explicit Tuner(registry::CompileCounters& counters) : counters_(counters) {}

  /// Like schedule::schedule, with the fastest configuration that is known from memory or the disk cache, or
  /// else found now. `bindings` are those of the task's assumptions.
  schedule::Scheduled schedule(const schedule::Task& task, symbolic::Bindings bindings,
                               detail::DeviceState& device);

  /// Distinct kernels whose configuration was tuned, here or earlier.
  [[nodiscard]] std::int64_t tuned_kernels() const { return tuned_kernels_; }
  /// Candidates timed.
  [[nodiscard]] std::int64_t trials() const { return trials_; }

 private:
  static constexpr std::size_t kCapacity = 4096;

  struct Record {
    std::string key;
    schedule::Config fastest;
  };

  std::optional<schedule::Config> fastest(const schedule::Task& task, symbolic::Bindings bindings,
                                          detail::DeviceState& device, const std::string& key);

  registry::CompileCounters& counters_;
  cache::BoundedCache<const Record> records_{kCapacity};
  std::atomic<std::int64_t> tuned_kernels_ = 0;
  std::atomic<std::int64_t> trials_ = 0;
};

}  // namespace samebits::tuner
