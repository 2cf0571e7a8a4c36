#pragma once

#include <cstdint>
#include <optional>

#include "tuner/bench.h"

namespace samebits::tuner {

/// No candidate is started after a step's search has taken this long.
inline constexpr Seconds kTimeForOneSearch{4};

struct Outcome {
  /// None if not even the heuristic's pick could be timed.
  std::optional<schedule::Config> fastest{};
  std::int64_t trials = 0;
};

/// Starts from the heuristic's pick, tries each other schedule, and then changes one setting of the best at a
/// time, until no change helps. Timing every candidate would take hours.
Outcome search(const schedule::Task& task, Bench& bench);

}  // namespace samebits::tuner
