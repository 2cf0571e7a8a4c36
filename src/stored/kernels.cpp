#include "stored/kernels.h"

#include <algorithm>
#include <bit>

#include "kernel/bounds.h"
#include "kernel/rewrite.h"
#include "kernel/structure.h"
#include "stored/records.h"

namespace samebits::stored {
namespace {

using kernel::CustomKernel;
using kernel::Instruction;
using kernel::Kind;
using kernel::Space;
using kernel::Value;
using Source = CustomKernel::Parameter::Source;

constexpr int kMostLanes = 16;
constexpr int kMostThreads = 1024;
constexpr std::size_t kMostDeclarations = 1024;

/// The parameter that holds the size of a memory that is a buffer, as this dtype.
std::optional<std::size_t> size_parameter(const CustomKernel& kernel, kernel::MemoryId id, DType dtype) {
  const auto buffer =
      std::ranges::count(std::span(kernel.code.memories).first(id.id), Space::Buffer, &kernel::Memory::space);
  const Source source = dtype == DType::Int32 ? Source::BufferSize : Source::LongBufferSize;
  const auto found = std::ranges::find_if(kernel.parameters, [&](const CustomKernel::Parameter& each) {
    return each.source == source && each.index == buffer;
  });
  if (found == kernel.parameters.end()) return std::nullopt;
  return found - kernel.parameters.begin();
}

bool has_sound_declarations(const CustomKernel& kernel) {
  const kernel::Kernel& code = kernel.code;
  const std::vector<bool> is_written = kernel::written_memories(code);
  auto buffer = kernel.buffers.begin();
  for (std::size_t i = 0; i < code.memories.size(); ++i) {
    if (code.memories[i].space != Space::Buffer) continue;
    if (buffer == kernel.buffers.end() || buffer->dtype != code.memories[i].dtype) return false;
    if (!buffer->is_output && (is_written[i] || buffer->is_zeroed || buffer->start)) return false;
    if (buffer->is_zeroed && buffer->start) return false;
    ++buffer;
  }
  if (buffer != kernel.buffers.end() || kernel.parameters.size() != code.parameters.size()) return false;
  for (std::size_t i = 0; i < code.parameters.size(); ++i) {
    const auto [source, index] = kernel.parameters[i];
    if (source == Source::Argument) continue;
    const DType dtype = source == Source::BufferSize ? DType::Int32 : DType::Int64;
    if (code.parameters[i] != dtype || index < 0 || index >= std::ssize(kernel.buffers)) return false;
  }
  return true;
}

bool is_recordable(const CustomKernel& kernel, const Instruction& instruction) {
  const kernel::Kernel& code = kernel.code;
  if (kernel::is_warp_operation(instruction.kind) && code.group_size % kernel::kVirtualWarpSize != 0)
    return false;
  if (instruction.kind == Kind::WarpBallot) return instruction.type.dtype == DType::UInt32;
  if (instruction.kind == Kind::WarpShuffleXor) return instruction.immediate < kernel::kVirtualWarpSize;
  if (instruction.kind == Kind::Position) return instruction.type.dtype == DType::Int32;
  if (!kernel::names_memory(instruction.kind)) return true;
  const kernel::Type index = code[kernel::index_of(instruction)].type;
  const Value mask = instruction.kind == Kind::Atomic ? Value{} : kernel::mask_of(instruction);
  const Space space = code[instruction.memory].space;
  return index.lanes == 1 && (!mask || code[mask].type.lanes == 1) && instruction.immediate == 0 &&
         (space != Space::Buffer || size_parameter(kernel, instruction.memory, index.dtype)) &&
         (space != Space::Fault ||
          (instruction.kind == Kind::Store && code[instruction.operands[0]].type.lanes == 1));
}

}  // namespace

void verify_kernel(const CustomKernel& kernel) {
  const kernel::Kernel& code = kernel.code;
  const auto has_lanes = [](const Instruction& each) {
    return each.type.lanes <= kMostLanes && std::has_single_bit(static_cast<unsigned>(each.type.lanes)) &&
           each.operands.size() <= kMostLanes && each.selection.size() <= kMostLanes;
  };
  if (code.group_size > kMostThreads ||
      std::max({code.memories.size(), code.parameters.size()}) > kMostDeclarations ||
      !std::ranges::all_of(code.instructions, has_lanes))
    damaged("the kernel ", kernel.name, " has too many threads, arrays, parameters or lanes");
  try {
    kernel::verify(code);
  } catch (const KernelError& error) {
    damaged(kernel.name, ": ", error.what());
  }
  if (!has_sound_declarations(kernel) ||
      !std::ranges::all_of(code.instructions,
                           [&](const Instruction& each) { return is_recordable(kernel, each); }))
    damaged("the kernel ", kernel.name, " is not one that the language can record");
}

void clear_every_array(CustomKernel& kernel) {
  for (CustomKernel::Buffer& buffer : kernel.buffers) buffer.is_zeroed = buffer.is_output && !buffer.start;

  using Index = kernel::Staged<std::int32_t>;
  const kernel::Kernel& code = kernel.code;
  kernel::Builder builder;
  const kernel::Staging staging(builder);
  kernel::copy_declarations(code, builder);
  for (kernel::MemoryId id{0}; id.id < std::ssize(code.memories); ++id.id) {
    const auto [space, dtype, size] = code[id];
    if (space != Space::Shared && space != Space::Private) continue;
    const bool is_shared = space == Space::Shared;
    const Value first = is_shared ? builder.position(kernel::Position::Thread) : Index(0).value();
    builder.repeat(first, builder.integer({DType::Int32}, size),
                   Index(is_shared ? code.group_size : 1).value(),
                   [&](Value i) { builder.store(id, i, builder.constant({dtype}, 0)); });
    if (is_shared) builder.barrier();
  }
  std::vector<Value> renamed;
  renamed.reserve(code.instructions.size());
  for (Instruction instruction : code.instructions) {
    for (Value& operand : instruction.operands) operand = renamed[operand.id];
    renamed.push_back(builder.append(std::move(instruction)));
  }
  kernel.code = builder.finish();
}

void check_every_index(CustomKernel& kernel) {
  kernel::Kernel code = kernel.code;
  const auto found = std::ranges::find(code.memories, Space::Fault, &kernel::Memory::space);
  const kernel::MemoryId fault{static_cast<std::int32_t>(found - code.memories.begin())};
  if (found == code.memories.end()) code.memories.push_back({Space::Fault, DType::Int32});

  const auto checked = [&](kernel::Builder& builder, Instruction access) {
    Value& index = access.operands[kernel::writes_memory(access.kind) ? 1 : 0];
    const kernel::Type type = builder.type(index);
    const kernel::Memory memory = builder.kernel()[access.memory];
    Value size =
        builder.integer(type, memory.space == Space::Fault ? std::int64_t{kFaultSlotCount} : memory.size);
    if (memory.space == Space::Buffer) {
      size = builder.append({.kind = Kind::Parameter,
                             .type = type,
                             .immediate = size_parameter(kernel, access.memory, type.dtype).value()});
    }
    const int lanes = (access.kind == Kind::Load ? access.type : builder.type(access.operands[0])).lanes;
    const Value number = builder.apply(Op::FloorDivide, {index, builder.integer(type, lanes)});
    if (lanes > 1) index = builder.apply(Op::Multiply, {number, builder.integer(type, lanes)});
    const Value is_inside = kernel::check_bounds(builder, fault, lanes > 1 ? number : index, size, lanes);
    if (access.kind == Kind::Atomic) {
      const Value old = builder.variable(builder.constant(access.type, 0));
      builder.when(is_inside, [&] { builder.write(old, builder.append(access)); });
      return builder.read(old);
    }
    if (kernel::mask_of(access)) {
      access.operands.back() = builder.apply(Op::And, {access.operands.back(), is_inside});
    } else {
      access.operands.push_back(is_inside);
    }
    return builder.append(std::move(access));
  };
  kernel.code =
      kernel::rewrite(code, [](const Instruction& each) { return kernel::names_memory(each.kind); }, checked);
}

}  // namespace samebits::stored
