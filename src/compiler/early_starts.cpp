#include "compiler/early_starts.h"

#include <algorithm>
#include <utility>
#include <variant>
#include <vector>

#include "kernel/structure.h"

namespace samebits::compiler {
namespace {

using kernel::Instruction;
using kernel::Kernel;
using kernel::Kind;
using kernel::Value;

/// Whether its schedule has planned the wait, the registers or a pipeline of copies.
bool has_own_order(const Kernel& kernel) {
  return kernel.starts_early || kernel.resident_groups > 0 ||
         kernel::has_instruction(kernel, Kind::CopyCommit);
}

/// The first loads of inputs that every thread reaches, and whose addresses need no memory.
std::vector<Value> opening_loads(const Kernel& kernel) {
  // They will all be in flight at once, each in its own registers.
  constexpr std::size_t kMostBytes = 320;

  const std::vector<bool> is_written = kernel::written_memories(kernel);
  std::vector<bool> is_known(kernel.instructions.size());
  std::vector<Value> loads;
  std::size_t bytes = 0;
  int depth = 0;
  for (std::int32_t id = 0; id < std::ssize(kernel.instructions); ++id) {
    const Instruction& instruction = kernel.instructions[id];
    depth += int{kernel::opens_region(instruction.kind)} - int{kernel::closes_region(instruction.kind)};
    if (depth > 0 || !std::ranges::all_of(instruction.operands, [&](Value x) { return is_known[x.id]; }))
      continue;
    is_known[id] = kernel::is_pure(instruction.kind);
    if (instruction.kind != Kind::Load || kernel[instruction.memory].space != kernel::Space::Buffer ||
        is_written[instruction.memory.id]) {
      continue;
    }
    bytes += instruction.type.lanes * std::max<std::size_t>(item_size(instruction.type.dtype), 2);
    if (bytes > kMostBytes) break;
    loads.push_back({id});
  }
  return loads;
}

/// Puts the wait to use: before it come the addresses of the opening loads, and prefetches for those that
/// `is_cold`. Right after it come the loads, which the GPU's compiler may no longer move past a store.
void reorder_opening(Kernel& kernel, const std::vector<bool>& is_cold) {
  const std::vector<Value> loads = opening_loads(kernel);
  std::vector<Instruction> old = std::exchange(kernel.instructions, {});
  std::vector<Value> moved(old.size());
  const auto move = [&](std::int32_t id) {
    if (moved[id]) return;
    moved[id] = {static_cast<std::int32_t>(kernel.instructions.size())};
    for (Value& operand : kernel.instructions.emplace_back(old[id]).operands) operand = moved[operand.id];
  };

  std::vector<bool> is_address(old.size());
  for (const Value load : loads) {
    for (const Value operand : old[load.id].operands) is_address[operand.id] = true;
  }
  for (std::size_t id = old.size(); id-- > 0;) {
    if (!is_address[id]) continue;
    for (const Value operand : old[id].operands) is_address[operand.id] = true;
  }
  for (std::int32_t id = 0; id < std::ssize(old); ++id) {
    if (is_address[id]) move(id);
  }
  for (const Value load : loads) {
    const Value index = moved[kernel::index_of(old[load.id]).id];
    if (is_cold[old[load.id].memory.id] && kernel[index].type.lanes == 1)
      kernel.instructions.push_back(
          {.kind = Kind::Prefetch, .memory = old[load.id].memory, .operands = {index}});
  }
  for (const Value load : loads) move(load.id);
  for (std::int32_t id = 0; id < std::ssize(old); ++id) move(id);
}

/// For each memory, whether it is the caller's. A temporary was written just now, and is in the cache.
std::vector<bool> cold_memories(const schedule::Scheduled& scheduled,
                                std::span<const fusion::Buffer> buffers) {
  std::vector<bool> is_cold;
  is_cold.reserve(scheduled.kernel.memories.size());
  auto next = scheduled.launch.buffers.begin();
  for (const kernel::Memory& memory : scheduled.kernel.memories)
    is_cold.push_back(memory.space == kernel::Space::Buffer &&
                      buffers[*next++].kind != fusion::Buffer::Kind::Fresh);
  return is_cold;
}

}  // namespace

void plan_early_starts(std::span<schedule::Scheduled> kernels, const fusion::Plan& plan,
                       symbolic::Bindings bindings, const Target& target) {
  // A kernel that starts early loses the read-only cache, and its workgroups go wherever there is room at the
  // time. That costs more than it gains unless the kernel is over in a few microseconds.
  constexpr std::int64_t kMostElements = std::int64_t{1} << 23;

  const bool is_long = target.has_early_start && kernels.size() >= Module::kManyLaunches;
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    Kernel& kernel = kernels[i].kernel;
    // Only for these do the elements tell how long it runs.
    const bool is_measurable = std::holds_alternative<fusion::Fusion>(plan.steps[i].work) ||
                               std::holds_alternative<fusion::ScanStep>(plan.steps[i].work);
    const bool is_brief =
        is_long && is_measurable && kernels[i].launch.elements.evaluate_wide(bindings) <= kMostElements;
    if (is_brief && !has_own_order(kernel)) reorder_opening(kernel, cold_memories(kernels[i], plan.buffers));
    // A kernel can only start early if the one before it says when, which it does by starting early itself.
    const bool next_asks = i + 1 < kernels.size() && kernels[i + 1].kernel.starts_early;
    kernel.starts_early = kernel.starts_early || is_brief || next_asks;
  }
}

}  // namespace samebits::compiler
