#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/target.h"
#include "fusion/plan.h"
#include "kernel/ir.h"
#include "symbolic/guards.h"

/// From a step of a plan to kernel IR. Schedules see loops, reductions, strides and sizes, and never which
/// operations make up a group. Whichever is chosen, the bits are the same.
namespace samebits::schedule {

/// A scalar argument that the host works out for each launch.
struct Argument {
  DType dtype = DType::Int32;
  symbolic::Number number;
  /// Index arithmetic wraps, where a user's number that does not fit is an error.
  bool is_index = false;

  friend bool operator==(const Argument&, const Argument&) = default;
};

/// How to launch a kernel, for any call under the guards.
struct LaunchRecipe {
  std::vector<fusion::BufferId> buffers{};
  std::vector<Argument> arguments{};
  symbolic::Expr groups{};
  symbolic::Expr scratch_elements{};
  /// The launch is skipped if there are none.
  symbolic::Expr elements{};
  int work_per_element = 1;
};

struct Scheduled {
  kernel::Kernel kernel;
  LaunchRecipe launch;
  /// For `explain`.
  std::string strategy;
};

/// A choice that depends on a symbolic size is recorded in `assumptions`.
Scheduled schedule(const fusion::Step& step, std::span<const fusion::Buffer> buffers, const Target& target,
                   symbolic::Assumptions& assumptions);

}  // namespace samebits::schedule
