#include "executor/program.h"

#include <algorithm>
#include <future>
#include <tuple>

#include "array/donation.h"
#include "array/transfer.h"
#include "core/fail.h"
#include "core/float_mode.h"
#include "core/interrupt.h"
#include "executor/launches.h"

namespace samebits::executor {

using array::Geometry;
using detail::Access;
using BufferSource = Module::Buffer::Source;

Program::Program(Module module, detail::DeviceState& device, registry::CompileCounters& counters)
    : module_(std::move(module)), device_(device), turnovers_(module_.launches.size() + 1) {
  // The tables' kernels compile alongside those that read them.
  std::vector<Module> tables = std::exchange(module_.tables, {});
  const auto policy = thread_count() > 1 ? std::launch::async | std::launch::deferred : std::launch::deferred;
  std::vector<std::future<std::unique_ptr<Program>>> fillers;
  fillers.reserve(tables.size());
  for (Module& table : tables)
    fillers.push_back(
        std::async(policy, [&] { return std::make_unique<Program>(std::move(table), device, counters); }));
  kernels_ = registry::load_kernels(std::exchange(module_.kernels, {}), device, counters);
  for (auto& filler : fillers) tables_.push_back(filler.get()->call({}).front());
  if (!tables_.empty()) device.backend().synchronize();  // later calls may come on any stream

  for (int slot = 0; slot < std::ssize(module_.arena); ++slot) {
    turnovers_[module_.arena[slot].first_launch].allocated.push_back(slot);
    turnovers_[module_.arena[slot].last_launch].released.push_back(slot);
  }
  for (const Module::Result& result : module_.results) {
    const bool is_fixed = std::ranges::all_of(
        result.shape, [](const symbolic::Expr& size) { return size.constant().has_value(); });
    geometries_.push_back(is_fixed ? Geometry::make(result.dtype, symbolic::evaluate(result.shape, {}))
                                   : nullptr);
  }
  if (module_.launches.size() >= Module::kManyLaunches && device.backend().can_replay())
    replayer_ = std::make_unique<const Replayer>(module_, kernels_, device.backend());
}

std::vector<Array> Program::call(const Function::Call& call, const CompileOptions& options) const {
  CallFrame frame(call, options);
  if (!frame.bind(module_.arguments) || !module_.trace_guards.hold(frame.bindings()))
    fail<ValueError>(options.name, " was not traced for these arguments");
  if (!call.outputs.empty()) frame.check_output_count(module_.results.size());
  for (std::size_t i = 0; i < call.outputs.size(); ++i)
    frame.check_output(i, module_.results[i].dtype, module_.results[i].shape);
  // A copy on the device would take a kernel, and so a compiler.
  frame.gather_inputs(module_.constants, &device_,
                      [](const Array& x) { return array::copy_through_host(x, Access::data(x).device); });
  if (!bind(frame)) fail<ValueError>(options.name, " has no kernels for arrays of these sizes and layouts");
  return run(frame);
}

bool Program::bind(CallFrame& frame) const {
  return frame.bind(module_.layouts) && module_.kernel_guards.hold(frame.bindings());
}

void Program::allocate(int slot, const CallFrame& frame, Arena& arena) const {
  arena[slot] = device_.backend().allocate(bytes_of(module_.arena[slot], frame.bindings()));
}

const Array& Program::array_in(const Module::Buffer& buffer, const CallFrame& frame) const {
  if (buffer.source == BufferSource::Input) return *frame.inputs()[buffer.index];
  return buffer.source == BufferSource::Output ? frame.outputs()[buffer.index] : tables_[buffer.index];
}

device::Storage* Program::storage_of(const Module::Buffer& buffer, const CallFrame& frame,
                                     const Arena& arena) const {
  if (buffer.source == BufferSource::Arena) return arena[buffer.index].get();
  return Access::data(array_in(buffer, frame)).storage.get();
}

void Program::launch_each(CallFrame& frame, Arena& arena) const {
  const symbolic::Bindings bindings = frame.bindings();
  std::pmr::vector<device::Storage*> storages(frame.memory());
  std::pmr::vector<std::uint64_t> parameters(frame.memory());
  for (std::size_t i = 0; i < module_.launches.size(); ++i) {
    const Module::Launch& launch = module_.launches[i];
    if (i > 0) check_interrupt();
    for (const int slot : turnovers_[i].allocated) allocate(slot, frame, arena);
    if (const std::int64_t elements = launch.elements.evaluate(bindings); elements > 0) {
      storages.resize(launch.buffers.size());
      std::ranges::transform(launch.buffers, storages.begin(),
                             [&](int id) { return storage_of(module_.buffers[id], frame, arena); });
      parameters.resize(launch.arguments.size());
      std::ranges::transform(launch.arguments, parameters.begin(), [&](const Module::Parameter& parameter) {
        return value_of(parameter, bindings);
      });
      kernels_[launch.kernel]->launch(device_launch(launch, elements, bindings, storages, parameters));
    }
    for (const int slot : turnovers_[i].released) arena[slot].reset();
  }
  for (const int slot : turnovers_.back().allocated) allocate(slot, frame, arena);
}

bool Program::replay(CallFrame& frame, Arena& arena) const {
  const auto call =
      replayer_->plan(frame.bindings(), device::CommandList::Recording::WhenWarm, frame.memory());
  if (!call) return false;
  try {
    for (const int slot : turnovers_.back().released) allocate(slot, frame, arena);
    std::pmr::vector<device::Storage*> storages(replayer_->operands().size(), frame.memory());
    std::ranges::transform(replayer_->operands(), storages.begin(),
                           [&](const Module::Buffer& buffer) { return storage_of(buffer, frame, arena); });
    call->launch(storages);
    return true;
  } catch (const OutOfMemoryError&) {
    // One by one, the launches need less memory at a time.
    std::ranges::fill(arena, nullptr);
    return false;
  }
}

void Program::warm_up(CallFrame& frame) const {
  const StandardFloatMode mode;
  if (replayer_)
    std::ignore = replayer_->plan(frame.bindings(), device::CommandList::Recording::Now, frame.memory());
}

std::vector<Array> Program::run(CallFrame& frame) const {
  const StandardFloatMode mode;
  const symbolic::Bindings bindings = frame.bindings();
  Arena arena(module_.arena.size(), frame.memory());
  if (!replayer_ || !replay(frame, arena)) launch_each(frame, arena);

  const auto overwrites = [&](const Module::Buffer& buffer) {
    return buffer.source == BufferSource::Input &&
           std::ranges::binary_search(module_.overwritten, buffer.index);
  };
  for (const int input : module_.overwritten) array::mark_overwritten(*frame.inputs()[input]);

  std::vector<Array> results;
  results.reserve(module_.results.size());
  for (const auto& [dtype, shape, id, is_placed] : module_.results) {
    const Module::Buffer& buffer = module_.buffers[id];
    if (buffer.source != BufferSource::Arena) {
      const Array& given = array_in(buffer, frame);
      results.push_back(overwrites(buffer) ? array::successor(given) : given);
      continue;
    }
    const auto& geometry = geometries_[results.size()];
    results.push_back(Access::array({
        .geometry = geometry ? geometry : Geometry::make(dtype, symbolic::evaluate(shape, bindings)),
        .device = &device_,
        .is_placed = is_placed,
        .storage = std::move(arena[buffer.index]),
    }));
  }
  return results;
}

}  // namespace samebits::executor
