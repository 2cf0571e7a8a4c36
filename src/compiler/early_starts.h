#pragma once

#include <span>

#include "core/target.h"
#include "fusion/plan.h"
#include "schedule/schedule.h"

namespace samebits::compiler {

/// Decides which kernels start while the one before them still runs, besides those whose schedules ask to.
///
/// Kernels are judged by their sizes under `bindings`. That needs no guard, since either choice is right for
/// any size.
void plan_early_starts(std::span<schedule::Scheduled> kernels, const fusion::Plan& plan,
                       symbolic::Bindings bindings, const Target& target);

}  // namespace samebits::compiler
