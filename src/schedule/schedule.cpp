#include "schedule/schedule.h"

#include "core/overloaded.h"
#include "core/text.h"
#include "schedule/accesses.h"
#include "schedule/strategies.h"

namespace samebits::schedule {
namespace {

Scheduled choose(Writer& w, const Fusion& group) {
  if (group.columns.empty()) {
    if (auto transposing = transposing_map(w, group)) return std::move(*transposing);
    return w.target().is_gpu() ? gpu_map(w, group) : cpu_map(w, group);
  }
  if (w.target().is_gpu()) return gpu_rows(w, group);
  if (auto across = cpu_across_rows(w, group)) return std::move(*across);
  if (auto shared = cpu_shared_rows(w, group)) return std::move(*shared);
  if (auto short_rows = cpu_short_rows(w, group)) return std::move(*short_rows);
  return cpu_along_rows(w, group);
}

Scheduled hand_written(const fusion::CallStep& step, const Target& target) {
  const kernel::CustomKernel& custom = *step.call.kernel;
  LaunchRecipe launch{.groups = step.call.groups, .work_per_element = custom.work_per_group()};
  for (const kernel::CustomKernel::Buffer& buffer : custom.buffers) {
    launch.buffers.push_back((buffer.is_output ? step.outputs : step.inputs)[buffer.position]);
  }
  for (const auto& [dtype, number] : step.call.parameters) launch.arguments.push_back({dtype, number});
  return {custom.for_target(target), std::move(launch),
          cat("hand-written, in groups of ", custom.code.group_size)};
}

}  // namespace

Scheduled schedule(const fusion::Step& step, std::span<const fusion::Buffer> buffers, const Target& target,
                   symbolic::Assumptions& assumptions) {
  Scheduled scheduled =
      std::visit(Overloaded{
                     [&](const Fusion& group) {
                       Writer writer(buffers, group.magnitudes, target, assumptions);
                       Scheduled result = choose(writer, group);
                       result.launch.work_per_element = cost_of(group);
                       return result;
                     },
                     [&](const fusion::ScanStep& running_sums) {
                       Writer writer(buffers, {step.elements()}, target, assumptions);
                       return scan(writer, running_sums);
                     },
                     [&](const fusion::CallStep& call) { return hand_written(call, target); },
                 },
                 step.work);
  scheduled.launch.elements = step.elements();
  return scheduled;
}

}  // namespace samebits::schedule
