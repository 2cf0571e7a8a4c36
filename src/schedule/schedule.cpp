#include "schedule/schedule.h"

#include "core/fail.h"
#include "core/overloaded.h"
#include "schedule/accesses.h"
#include "schedule/strategies.h"

namespace samebits::schedule {
namespace {

Scheduled choose(Writer& w, const Group& group) {
  if (group.columns.empty()) {
    if (auto transposing = transposing_map(w, group)) return std::move(*transposing);
    return w.target().is_gpu() ? gpu_map(w, group) : cpu_map(w, group);
  }
  if (w.target().is_gpu()) return gpu_rows(w, group);
  if (auto across = cpu_across_rows(w, group)) return std::move(*across);
  return cpu_along_rows(w, group);
}

}  // namespace

Scheduled schedule(const fusion::Step& step, std::span<const fusion::Buffer> buffers, const Target& target,
                   graph::Assumptions& assumptions) {
  Scheduled scheduled = std::visit(Overloaded{
                                       [&](const Group& group) {
                                         Writer writer(buffers, group.magnitudes, target, assumptions);
                                         Scheduled result = choose(writer, group);
                                         result.launch.work_per_element = cost_of(group);
                                         return result;
                                       },
                                       [&](const fusion::ScanStep& running_sums) {
                                         Writer writer(buffers, {step.elements()}, target, assumptions);
                                         return scan(writer, running_sums);
                                       },
                                       [&](const fusion::CallStep&) -> Scheduled {
                                         fail<KernelError>("hand-written kernels are not available");
                                       },
                                   },
                                   step.work);
  scheduled.launch.elements = step.elements();
  return scheduled;
}

}  // namespace samebits::schedule
