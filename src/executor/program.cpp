#include "executor/program.h"

#include <algorithm>
#include <array>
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
  for (Module& body : std::exchange(module_.bodies, {}))
    bodies_.push_back(std::make_unique<const Program>(std::move(body), device, counters));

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
  if (module_.launches.size() >= Module::kManyLaunches && bodies_.empty() && device.backend().can_replay())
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

void Program::allocate(int slot, symbolic::Bindings bindings, Arena& arena) const {
  arena[slot] = device_.backend().allocate(bytes_of(module_.arena[slot], bindings));
}

device::Storage* Program::storage_of(const Module::Buffer& buffer, const Operands& operands,
                                     const Arena& arena) const {
  switch (buffer.source) {
    case BufferSource::Input: return operands.inputs[buffer.index];
    case BufferSource::Output: return operands.outputs[buffer.index];
    case BufferSource::Table: return Access::data(tables_[buffer.index]).storage.get();
    case BufferSource::Arena: break;
  }
  return arena[buffer.index].get();
}

void Program::run_loop(const Module::Launch& launch, const Operands& operands, Arena& arena) const {
  const auto& [number, count] = launch.loop.value();
  const Program& body = *bodies_[number];
  const std::vector<Module::Result>& results = body.module_.results;
  const auto carry = [&](std::size_t i) -> auto& { return arena[module_.buffers[launch.buffers[i]].index]; };
  const auto holds = [&] {
    std::byte condition{};
    device_.backend().download(*carry(0), 0, {&condition, 1});
    return condition != std::byte{};
  };

  std::vector<device::Storage*> inputs(launch.buffers.size());
  std::vector<std::shared_ptr<device::Storage>> next(results.size());
  const std::int64_t steps = count ? count->evaluate(operands.bindings) : 0;
  for (std::int64_t step = 0; count ? step < steps : holds(); ++step) {
    check_interrupt();
    std::ranges::transform(launch.buffers, inputs.begin(),
                           [&](int id) { return storage_of(module_.buffers[id], operands, arena); });
    std::array<std::byte, 2048> room;  // left unset on purpose
    std::pmr::monotonic_buffer_resource memory(room.data(), room.size());
    Arena made = body.launch({operands.bindings, inputs, {}, &memory});
    for (std::size_t i = 0; i < results.size(); ++i) {
      const Module::Buffer& buffer = body.module_.buffers[results[i].buffer];
      next[i] = std::move(buffer.source == BufferSource::Arena ? made[buffer.index] : carry(buffer.index));
    }
    for (std::size_t i = 0; i < results.size(); ++i) carry(i) = std::move(next[i]);
  }
}

void Program::launch_each(const Operands& operands, Arena& arena) const {
  const symbolic::Bindings bindings = operands.bindings;
  std::pmr::vector<device::Storage*> storages(operands.memory);
  std::pmr::vector<std::uint64_t> parameters(operands.memory);
  for (std::size_t i = 0; i < module_.launches.size(); ++i) {
    const Module::Launch& launch = module_.launches[i];
    if (i > 0) check_interrupt();
    for (const int slot : turnovers_[i].allocated) allocate(slot, operands.bindings, arena);
    if (launch.loop) {
      run_loop(launch, operands, arena);
    } else if (const std::int64_t elements = launch.elements.evaluate(bindings); elements > 0) {
      storages.resize(launch.buffers.size());
      std::ranges::transform(launch.buffers, storages.begin(),
                             [&](int id) { return storage_of(module_.buffers[id], operands, arena); });
      parameters.resize(launch.arguments.size());
      std::ranges::transform(launch.arguments, parameters.begin(), [&](const Module::Parameter& parameter) {
        return value_of(parameter, bindings);
      });
      kernels_[launch.kernel]->launch(device_launch(launch, elements, bindings, storages, parameters));
    }
    for (const int slot : turnovers_[i].released) arena[slot].reset();
  }
  for (const int slot : turnovers_.back().allocated) allocate(slot, operands.bindings, arena);
}

bool Program::replay(const Operands& operands, Arena& arena) const {
  const auto call =
      replayer_->plan(operands.bindings, device::CommandList::Recording::WhenWarm, operands.memory);
  if (!call) return false;
  try {
    for (const int slot : turnovers_.back().released) allocate(slot, operands.bindings, arena);
    std::pmr::vector<device::Storage*> storages(replayer_->operands().size(), operands.memory);
    std::ranges::transform(replayer_->operands(), storages.begin(),
                           [&](const Module::Buffer& buffer) { return storage_of(buffer, operands, arena); });
    call->launch(storages);
    return true;
  } catch (const OutOfMemoryError&) {
    // One by one, the launches need less memory at a time.
    std::ranges::fill(arena, nullptr);
    return false;
  }
}

Program::Arena Program::launch(const Operands& operands) const {
  Arena arena(module_.arena.size(), operands.memory);
  if (!replayer_ || !replay(operands, arena)) launch_each(operands, arena);
  return arena;
}

void Program::warm_up(CallFrame& frame) const {
  const StandardFloatMode mode;
  if (replayer_)
    std::ignore = replayer_->plan(frame.bindings(), device::CommandList::Recording::Now, frame.memory());
}

std::vector<Array> Program::run(CallFrame& frame) const {
  const StandardFloatMode mode;
  const symbolic::Bindings bindings = frame.bindings();
  std::pmr::vector<device::Storage*> storages(frame.memory());
  storages.reserve(frame.inputs().size() + frame.outputs().size());
  for (const Array* input : frame.inputs()) storages.push_back(Access::data(*input).storage.get());
  for (const Array& output : frame.outputs()) storages.push_back(Access::data(output).storage.get());
  const std::span all(storages);
  Arena arena =
      launch({bindings, all.first(frame.inputs().size()), all.last(frame.outputs().size()), frame.memory()});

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
      const Array& given = buffer.source == BufferSource::Input    ? *frame.inputs()[buffer.index]
                           : buffer.source == BufferSource::Output ? frame.outputs()[buffer.index]
                                                                   : tables_[buffer.index];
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
