#include "compiler/compile.h"

#include <set>
#include <unordered_map>

#include "compiler/arena.h"
#include "core/float_mode.h"
#include "emit/emit.h"

namespace samebits::compiler {
namespace {

Module compile_table(graph::Graph table, Target target) {
  // It runs once, so compiling is nearly all of its time.
  if (!target.is_gpu()) target.unroll_budget = 0;
  return compile({.graph = std::move(table), .placed_outputs = {true}}, {}, {}, target);
}

/// The layers of a model are alike, so many launches share a kernel.
void add_launches(Module& module, std::vector<schedule::Scheduled> kernels, const Target& target) {
  std::unordered_map<std::string, int> numbers;
  for (schedule::Scheduled& scheduled : kernels) {
    Source source = emit::source(std::move(scheduled.kernel), target);
    const auto [known, is_new] =
        numbers.try_emplace(identity_of(source), static_cast<int>(module.kernels.size()));
    if (is_new) module.kernels.push_back(std::move(source));
    module.launches.emplace_back(std::move(scheduled.launch)).kernel = known->second;
  }
}

/// A buffer that the plan allocates gets its slot later.
Module::Buffer source_of(const fusion::Buffer& buffer, int input_count) {
  using Source = Module::Buffer::Source;
  if (buffer.kind == fusion::Buffer::Kind::Fresh) return {Source::Arena};
  if (buffer.kind == fusion::Buffer::Kind::Output) return {Source::Output, buffer.index};
  if (buffer.index < input_count) return {Source::Input, buffer.index};
  return {Source::Table, buffer.index - input_count};
}

std::vector<int> overwritten_inputs(const fusion::Plan& plan) {
  std::set<int> inputs;
  for (const fusion::Step& step : plan.steps) {
    const auto* fusion = std::get_if<fusion::Fusion>(&step.work);
    if (fusion == nullptr) continue;
    for (const fusion::Store& store : fusion->stores) {
      const fusion::Buffer& buffer = plan.buffers[store.buffer];
      if (buffer.kind == fusion::Buffer::Kind::Input) inputs.insert(buffer.index);
    }
  }
  return {inputs.begin(), inputs.end()};
}

}  // namespace

Module compile(const trace::Recording& recording, const LayoutConvention& layouts,
               symbolic::Bindings bindings, const Target& target, const Scheduler& scheduler) {
  const StandardFloatMode mode;
  Lowered lowered = lower(recording, layouts, bindings, target, scheduler);
  Module module{.arguments = recording.arguments,
                .layouts = layouts,
                .trace_guards = recording.assumptions.guards(),
                .kernel_guards = std::move(lowered.guards),
                .constants = recording.captures,
                .overwritten = overwritten_inputs(lowered.plan)};
  for (graph::Graph& table : lowered.tables) module.tables.push_back(compile_table(std::move(table), target));
  add_launches(module, std::move(lowered.kernels), target);
  for (const auto& [dtype, shape, buffer] : lowered.plan.outputs)
    module.results.push_back({dtype, shape, buffer, recording.placed_outputs[module.results.size()]});

  symbolic::Exprs sizes;
  for (const fusion::Buffer& buffer : lowered.plan.buffers) {
    module.buffers.push_back(source_of(buffer, static_cast<int>(layouts.inputs.size())));
    sizes.push_back(buffer.size * static_cast<std::int64_t>(item_size(buffer.dtype)));
  }
  plan_arena(module, sizes, bindings);
  return module;
}

}  // namespace samebits::compiler
