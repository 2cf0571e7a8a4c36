#include "emit/wgsl_cells.h"

#include <algorithm>
#include <climits>

#include "core/dtypes.h"
#include "core/fail.h"
#include "emit/wgsl_expressions.h"

namespace samebits::emit {
namespace {

std::string_view memory_prefix(kernel::Space space) {
  switch (space) {
    case kernel::Space::Buffer: return "buffer";
    case kernel::Space::Shared: return "shared";
    case kernel::Space::Private: return "private";
    default: fail<KernelError>("WebGPU has no scratch memory");
  }
}

Cells cells_of(const kernel::Memory& memory, std::size_t number) {
  Cells cells;
  cells.is_atomic = memory.space == kernel::Space::Fault;
  cells.name = cells.is_atomic ? "status" : cat(memory_prefix(memory.space), number);
  cells.element_bits = bit_width(memory.dtype);
  if (cells.element_bits >= 32) {
    cells.dtype = memory.dtype;
  } else if (memory.space != kernel::Space::Private) {
    cells.elements_per_cell = 32 / cells.element_bits;
  }
  return cells;
}

}  // namespace

std::string Cells::type() const {
  if (is_atomic) return cat("atomic<", wgsl_type(dtype), '>');
  return cells_per_vector == 1 ? cat(wgsl_type(dtype))
                               : cat("vec", cells_per_vector, '<', wgsl_type(dtype), '>');
}

std::string Cells::element_mask() const { return wgsl_constant(DType::UInt32, (1U << element_bits) - 1); }

std::string Cells::load(const std::string& cell) const {
  return is_atomic ? cat("atomicLoad(&", cell, ')') : cell;
}

std::string Cells::store(const std::string& cell, const std::string& value) const {
  return is_atomic ? cat("atomicStore(&", cell, ", ", value, ");") : cat(cell, " = ", value, ';');
}

std::vector<Cells> lay_out_cells(const kernel::Kernel& kernel) {
  using kernel::Kind;
  std::vector<Cells> all;
  all.reserve(kernel.memories.size());
  for (const kernel::Memory& memory : kernel.memories) all.push_back(cells_of(memory, all.size()));

  std::vector<int> widest_access(all.size(), 1);
  std::vector<int> narrowest_store(all.size(), INT_MAX);
  for (const kernel::Instruction& instruction : kernel.instructions) {
    const int id = instruction.memory.id;
    if (id < 0) continue;
    const bool is_store = instruction.kind == Kind::Store;
    const int lanes = (is_store ? kernel[instruction.operands[0]] : instruction).type.lanes;
    widest_access[id] = std::max(widest_access[id], lanes);
    if (is_store) narrowest_store[id] = std::min(narrowest_store[id], lanes);
    all[id].is_loaded |= instruction.kind == Kind::Load;
    all[id].is_stored |= is_store || instruction.kind == Kind::Atomic;
    all[id].is_atomic |= instruction.kind == Kind::Atomic;
  }
  for (std::size_t id = 0; id < all.size(); ++id) {
    Cells& cells = all[id];
    cells.is_atomic |= narrowest_store[id] < cells.elements_per_cell;
    // A store to a part of a vector may write all of it, and so race with its neighbours'.
    const int lanes = std::min(widest_access[id], narrowest_store[id]);
    if (!cells.is_atomic) cells.cells_per_vector = std::max(lanes / cells.elements_per_cell, 1);
  }
  return all;
}

}  // namespace samebits::emit
