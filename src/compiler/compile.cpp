#include "compiler/compile.h"

#include <algorithm>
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

Module assemble(Lowered lowered, std::size_t input_count, symbolic::Bindings bindings, const Target& target);

/// The layers of a model are alike, so many launches share a kernel.
void add_launches(Module& module, Lowered& lowered, symbolic::Bindings bindings, const Target& target) {
  std::unordered_map<std::string, int> numbers;
  for (std::size_t i = 0; i < lowered.kernels.size(); ++i) {
    Module::Launch& launch = module.launches.emplace_back(std::move(lowered.kernels[i].launch));
    if (const auto* step = std::get_if<fusion::LoopStep>(&lowered.plan.steps[i].work)) {
      const auto body = static_cast<int>(module.bodies.size());
      module.bodies.push_back(
          assemble(std::move(lowered.bodies[body]), step->buffers.size(), bindings, target));
      launch.loop = {body, step->loop.count};
      continue;
    }
    Source source = emit::source(std::move(lowered.kernels[i].kernel), target);
    const auto [known, is_new] =
        numbers.try_emplace(identity_of(source), static_cast<int>(module.kernels.size()));
    if (is_new) module.kernels.push_back(std::move(source));
    launch.kernel = known->second;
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
  const auto note = [&](fusion::BufferId id) {
    if (plan.buffers[id].kind == fusion::Buffer::Kind::Input) inputs.insert(plan.buffers[id].index);
  };
  for (const fusion::Step& step : plan.steps) {
    if (const auto* call = std::get_if<fusion::CallStep>(&step.work))
      std::ranges::for_each(call->outputs, note);
    if (const auto* fusion = std::get_if<fusion::Fusion>(&step.work))
      std::ranges::for_each(fusion->stores, note, &fusion::Store::buffer);
  }
  return {inputs.begin(), inputs.end()};
}

/// All of a module but what concerns its caller.
Module assemble(Lowered lowered, std::size_t input_count, symbolic::Bindings bindings, const Target& target) {
  Module module{.kernel_guards = std::move(lowered.guards), .overwritten = overwritten_inputs(lowered.plan)};
  for (graph::Graph& table : lowered.tables) module.tables.push_back(compile_table(std::move(table), target));
  add_launches(module, lowered, bindings, target);
  for (const auto& [dtype, shape, buffer] : lowered.plan.outputs)
    module.results.push_back({dtype, shape, buffer});

  symbolic::Exprs sizes;
  for (const fusion::Buffer& buffer : lowered.plan.buffers) {
    module.buffers.push_back(source_of(buffer, static_cast<int>(input_count)));
    sizes.push_back(buffer.size * static_cast<std::int64_t>(item_size(buffer.dtype)));
  }
  plan_arena(module, sizes, bindings);
  return module;
}

}  // namespace

Module compile(const trace::Recording& recording, const LayoutConvention& layouts,
               symbolic::Bindings bindings, const Target& target, const Scheduler& scheduler) {
  const StandardFloatMode mode;
  Module module = assemble(lower(recording, layouts, bindings, target, scheduler), layouts.inputs.size(),
                           bindings, target);
  module.arguments = recording.arguments;
  module.layouts = layouts;
  module.trace_guards = recording.assumptions.guards();
  module.constants = recording.captures;
  for (std::size_t i = 0; i < module.results.size(); ++i)
    module.results[i].is_placed = recording.placed_outputs[i];
  return module;
}

}  // namespace samebits::compiler
