#include "executor/program.h"

#include <algorithm>
#include <future>

#include "core/float_mode.h"
#include "core/integers.h"
#include "emit/emit.h"
#include "host/scalar.h"

namespace samebits::executor {

using detail::Access;
using fusion::Buffer;
using fusion::BufferId;

namespace {

/// A graph that has no input and one output, compiled.
class TableFiller {
 public:
  TableFiller(graph::Graph table, detail::DeviceState* device, registry::CompileCounters& counters)
      : frame_(call_, options_),
        traced_{.assumptions = symbolic::Assumptions({}),
                .graph = std::move(table),
                .device = device,
                .placed_outputs = {true}} {
    frame_.bind_layouts({}, device);
    // It runs once, so compiling is nearly all of its time.
    Target target = device->target();
    if (!target.is_gpu()) target.unroll_budget = 0;
    program_.emplace(traced_, frame_, counters, &target);
  }

  Array fill() {
    Array table = program_->run(traced_, frame_).front();
    traced_.device->backend().synchronize();  // later calls may come on any stream
    return table;
  }

 private:
  Function::Call call_;
  CompileOptions options_;
  CallFrame frame_;
  dispatch::Traced traced_;
  std::optional<Program> program_;
};

}  // namespace

Program::Program(const dispatch::Traced& traced, const CallFrame& frame, registry::CompileCounters& counters,
                 const Target* tuning)
    : key_(frame.layout_key().begin(), frame.layout_key().end()) {
  const StandardFloatMode mode;
  const Target& target = tuning != nullptr ? *tuning : traced.device->target();
  compiler::Lowered lowered = compiler::lower(traced, frame, target);
  // The tables compile alongside the kernels that read them.
  const auto policy = thread_count() > 1 ? std::launch::async | std::launch::deferred : std::launch::deferred;
  std::vector<std::future<std::unique_ptr<TableFiller>>> fillers;
  fillers.reserve(lowered.tables.size());
  for (graph::Graph& table : lowered.tables) {
    fillers.push_back(std::async(
        policy, [&] { return std::make_unique<TableFiller>(std::move(table), traced.device, counters); }));
  }
  std::vector<Source> sources;
  sources.reserve(lowered.kernels.size());
  for (schedule::Scheduled& scheduled : lowered.kernels) {
    sources.push_back(emit::source(std::move(scheduled.kernel), target));
  }
  const auto executables = registry::load_kernels(sources, *traced.device, counters);

  for (auto& filler : fillers) tables_.push_back(filler.get()->fill());
  guards_ = std::move(lowered.guards);
  buffers_ = std::move(lowered.plan.buffers);
  for (std::size_t i = 0; i < executables.size(); ++i) {
    steps_.push_back({executables[i], std::move(lowered.kernels[i].launch)});
  }
  for (const fusion::Plan::Output& output : lowered.plan.outputs) {
    const bool is_fixed =
        std::ranges::all_of(output.shape, [](const symbolic::Expr& e) { return e.constant().has_value(); });
    outputs_.push_back(
        {output,
         is_fixed ? array::Geometry::make(output.dtype, symbolic::evaluate(output.shape, {})) : nullptr});
  }
  plan_lifetimes();
}

void Program::plan_lifetimes() {
  std::vector<Step*> last_user(buffers_.size());
  for (Step& step : steps_) {
    for (const BufferId id : step.launch.buffers) {
      if (buffers_[id].kind != Buffer::Kind::Fresh) continue;
      if (last_user[id] == nullptr) step.allocates.push_back(id);
      last_user[id] = &step;
    }
  }
  for (const Output& output : outputs_) {
    const BufferId id = output.planned.buffer;
    if (buffers_[id].kind == Buffer::Kind::Fresh && last_user[id] == nullptr) never_written_.push_back(id);
    last_user[id] = nullptr;
  }
  for (BufferId id = 0; id < std::ssize(buffers_); ++id) {
    if (last_user[id] != nullptr) last_user[id]->releases.push_back(id);
  }
}

bool Program::serves(const CallFrame& frame) const {
  return std::ranges::equal(key_, frame.layout_key()) && guards_.hold(frame.bindings());
}

std::vector<Array> Program::run(const dispatch::Traced& traced, CallFrame& frame) const {
  const StandardFloatMode mode;
  const symbolic::Bindings bindings = frame.bindings();
  device::Backend& backend = traced.device->backend();
  const auto given_array = [&](const Buffer& buffer) -> const Array& {
    if (buffer.kind == Buffer::Kind::Output) return frame.outputs()[buffer.index];
    const auto table = buffer.index - std::ssize(frame.inputs());
    return table < 0 ? *frame.inputs()[buffer.index] : tables_[table];
  };
  std::pmr::vector<std::shared_ptr<device::Storage>> fresh(buffers_.size(), frame.memory());
  const auto allocate = [&](BufferId id) {
    const auto item = static_cast<std::int64_t>(item_size(buffers_[id].dtype));
    fresh[id] = backend.allocate(checked_multiply(buffers_[id].size.evaluate(bindings), item));
  };

  for (const BufferId id : never_written_) allocate(id);

  std::pmr::vector<device::Storage*> storages(frame.memory());
  std::pmr::vector<std::uint64_t> parameters(frame.memory());
  for (const auto& [executable, launch, allocates, releases] : steps_) {
    for (const BufferId id : allocates) allocate(id);
    if (const std::int64_t elements = launch.elements.evaluate(bindings); elements > 0) {
      storages.resize(launch.buffers.size());
      std::ranges::transform(launch.buffers, storages.begin(), [&](BufferId id) {
        return (fresh[id] ? fresh[id] : Access::data(given_array(buffers_[id])).storage).get();
      });
      parameters.resize(launch.arguments.size());
      std::ranges::transform(launch.arguments, parameters.begin(), [&](const schedule::Argument& argument) {
        return argument.is_index ? argument.number.integer()->evaluate(bindings) & bit_mask(argument.dtype)
                                 : host::bits_of(argument.number, bindings, argument.dtype);
      });
      executable->launch({storages, parameters, launch.groups.evaluate(bindings),
                          launch.scratch_elements.evaluate(bindings),
                          std::min<std::int64_t>(elements, INT32_MAX) * launch.work_per_element});
    }
    for (const BufferId id : releases) fresh[id].reset();
  }

  std::vector<Array> results;
  results.reserve(outputs_.size());
  for (const auto& [planned, geometry] : outputs_) {
    if (buffers_[planned.buffer].kind != Buffer::Kind::Fresh) {
      results.push_back(given_array(buffers_[planned.buffer]));
      continue;
    }
    results.push_back(Access::array({
        .geometry = geometry
                        ? geometry
                        : array::Geometry::make(planned.dtype, symbolic::evaluate(planned.shape, bindings)),
        .device = traced.device,
        .is_placed = traced.placed_outputs[results.size()],
        .storage = std::move(fresh[planned.buffer]),
    }));
  }
  return results;
}

}  // namespace samebits::executor
