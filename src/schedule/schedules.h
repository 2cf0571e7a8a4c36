#pragma once

#include <functional>

#include "schedule/planner.h"
#include "schedule/writer.h"

/// A schedule is one function, with a line in schedules.def. It makes all its choices through the planner,
/// and returns an emitter that only carries them out. It returns no emitter for a step that it cannot run.
/// gpu_map.cpp is a short example.
namespace samebits::schedule {

using Emitter = std::function<Scheduled(Writer&)>;

// The kinds of step.
using fusion::AttentionStep;
using fusion::CallStep;
using fusion::Fusion;
using fusion::ScanStep;
/// A fusion that has quantised products. The schedules of a plain Fusion never get one.
struct QuantizedFusion : Fusion {};
/// The same for a fusion that has a scatter.
struct ScatterFusion : Fusion {};

// A schedule gets its own copy of the work, in which it may rewrite sizes and reorder loops.
#define SCHEDULE(name, Work, devices) Emitter name(Work, Planner&);
#include "schedule/schedules.def"
#undef SCHEDULE

}  // namespace samebits::schedule
