// A hand-written kernel is its own schedule, and leaves nothing to choose.

#include <utility>

#include "core/text.h"
#include "schedule/schedules.h"

namespace samebits::schedule {

Emitter hand_written(fusion::CallStep step, Planner& /*p*/) {
  return [step = std::move(step)](Writer& w) -> Scheduled {
    const kernel::CustomKernel& custom = *step.call.kernel;
    LaunchRecipe launch{.groups = step.call.groups, .work_per_element = custom.work_per_group()};
    for (const kernel::CustomKernel::Buffer& buffer : custom.buffers) {
      launch.buffers.push_back((buffer.is_output ? step.outputs : step.inputs)[buffer.position]);
    }
    for (const auto& [dtype, number] : step.call.parameters) launch.arguments.push_back({dtype, number});
    return {custom.for_target(w.target()), std::move(launch),
            cat("hand-written, in groups of ", custom.code.group_size)};
  };
}

}  // namespace samebits::schedule
