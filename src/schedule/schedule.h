#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/target.h"
#include "fusion/plan.h"
#include "kernel/ir.h"
#include "module/module.h"
#include "schedule/config.h"
#include "symbolic/guards.h"

/// From a step of a plan to kernel IR. Schedules see loops, reductions, strides and sizes, and never which
/// operations make up a fusion. Whichever is chosen, the bits are the same.
namespace samebits::schedule {

using Argument = Module::Parameter;
using LaunchRecipe = Module::Launch;

struct Scheduled {
  kernel::Kernel kernel;
  LaunchRecipe launch;
  /// For `explain`.
  std::string strategy;
  Config config{};
};

/// A step to be scheduled, and what is known around it.
struct Task {
  const fusion::Step& step;
  std::span<const fusion::Buffer> buffers;
  const Target& target;
  symbolic::Assumptions& assumptions;
};

// These answer for the sizes of the call at hand, and record no guard.

/// The heuristic's choice.
Config pick(const Task& task);
/// Every valid configuration, with the heuristic's first. There can be thousands.
std::vector<Config> candidates(const Task& task);
/// The candidate of `wish`'s schedule that has those of its settings that are valid, and otherwise follows
/// the heuristic. None if that leads to no candidate.
std::optional<Config> nearest_candidate(const Task& task, const Config& wish);
/// For each schedule that can run the step, the candidate that follows its heuristic.
std::vector<Config> one_candidate_per_schedule(const Task& task);
/// The values that a setting can take, after the earlier choices of `nearest_candidate`.
std::vector<int> valid_values(const Task& task, const Config& wish, std::string_view setting);
/// A candidate drawn choice by choice, without listing them.
Config random_candidate(const Task& task, std::uint64_t seed);

/// Records the guards under which the kernel is right. It is an error if `config` is not a candidate.
Scheduled emit(const Task& task, const Config& config);

/// Picks and emits. A choice that depends on a symbolic size is recorded in `assumptions`.
Scheduled schedule(const fusion::Step& step, std::span<const fusion::Buffer> buffers, const Target& target,
                   symbolic::Assumptions& assumptions);

/// While it lives, `schedule` on this thread asks `picker` in place of the heuristic. This is how a test
/// forces a candidate.
class ScopedPicker {
 public:
  using Picker = std::function<Config(const Task&)>;

  explicit ScopedPicker(Picker picker);
  ScopedPicker(const ScopedPicker&) = delete;
  ScopedPicker& operator=(const ScopedPicker&) = delete;
  ~ScopedPicker();

 private:
  Picker picker_;
  const Picker* outer_;
};

}  // namespace samebits::schedule
