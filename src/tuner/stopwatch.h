#pragma once

#include <chrono>
#include <functional>

#include "device/backend.h"
#include "schedule/config.h"

namespace samebits::tuner {

using Seconds = std::chrono::duration<double>;

/// All that the tuner knows of time. Tests put their own in its place.
class Stopwatch {
 public:
  Stopwatch() = default;
  Stopwatch(const Stopwatch&) = delete;
  Stopwatch& operator=(const Stopwatch&) = delete;
  virtual ~Stopwatch() = default;

  [[nodiscard]] virtual Seconds now() const;
  /// How long the device takes for one `launch`, which queues the kernel of `config`.
  virtual Seconds time(const schedule::Config& config, const std::function<void()>& launch,
                       device::Backend& backend);

  /// The one that is in scope on this thread, or else the real one.
  static Stopwatch& current();
};

class ScopedStopwatch {
 public:
  explicit ScopedStopwatch(Stopwatch& stopwatch);
  ScopedStopwatch(const ScopedStopwatch&) = delete;
  ScopedStopwatch& operator=(const ScopedStopwatch&) = delete;
  ~ScopedStopwatch();

 private:
  Stopwatch* outer_;
};

}  // namespace samebits::tuner
