#include <array>
#include <charconv>

#include "core/dtypes.h"
#include "core/text.h"
#include "kernel/fold.h"
#include "kernel/structure.h"

namespace samebits::kernel {
namespace {

constexpr std::array<std::string_view, static_cast<int>(Kind::ClusterStore) + 1> kKindNames{
    "constant",     "parameter",    "position", "elementwise", "dot",          "concat",
    "permute",      "any_lane",     "load",     "store",       "prefetch",     "atomic",
    "variable",     "read",         "write",    "if",          "else",         "for",
    "loop",         "break_if",     "end",      "barrier",     "warp_shuffle", "warp_shuffle_xor",
    "warp_ballot",  "matrix_dot",   "tile_dot", "copy_commit", "copy_wait",    "cluster_barrier",
    "cluster_wait", "cluster_store"};
constexpr std::array<std::string_view, 5> kSpaceNames{"buffer", "shared", "private", "scratch", "fault"};
constexpr std::array<std::string_view, 3> kPositionNames{"thread", "group", "group_count"};
constexpr std::array<std::string_view, 3> kHintNames{"", "streaming_", "asynchronous_"};

std::string literal(DType dtype, std::uint64_t bits) {
  if (dtype == DType::Bool) return bits != 0 ? "true" : "false";
  if (is_signed_integer(dtype)) return cat(signed_value(bits, dtype));
  if (is_integer(dtype)) return cat(bits);
  std::array<char, 16> digits{};
  const char* end = std::to_chars(digits.data(), digits.data() + digits.size(), bits, 16).ptr;
  return cat("0x", std::string_view(digits.data(), end));
}

std::string heading(const Instruction& instruction) {
  const std::string_view kind = kKindNames[static_cast<int>(instruction.kind)];
  switch (instruction.kind) {
    case Kind::Constant: return literal(instruction.type.dtype, instruction.immediate);
    case Kind::Elementwise:
      return cat(instruction.op, instruction.immediate == kFlushProof ? "<flush-proof>" : "");
    case Kind::Dot:
      return instruction.immediate == kSignedBytes ? cat(kind)
                                                   : cat(kind, "<0..", instruction.immediate, '>');
    case Kind::Atomic: return cat(kind, '_', instruction.op);
    case Kind::Parameter:
    case Kind::CopyWait:
    case Kind::WarpShuffleXor: return cat(kind, '<', instruction.immediate, '>');
    case Kind::TileDot:
    case Kind::Permute: return cat(kind, '<', join(instruction.selection), '>');
    case Kind::Position:
      return cat(instruction.immediate < kPositionNames.size() ? kPositionNames[instruction.immediate]
                                                               : kind);
    case Kind::Store:
      return cat(instruction.immediate < kHintNames.size() ? kHintNames[instruction.immediate] : "", kind);
    default: return cat(kind);
  }
}

}  // namespace

std::string to_string(Type type) {
  return type.lanes == 1 ? cat(type.dtype) : cat(type.dtype, 'x', type.lanes);
}

std::string to_string(const Kernel& kernel, Value value) {
  const Instruction& instruction = kernel[value];
  std::string text = has_result(instruction.kind) ? cat('%', value.id, ": ", instruction.type, " = ") : "";
  text += heading(instruction);
  if (instruction.memory.id >= 0) text += cat(" @", instruction.memory.id);
  for (const Value operand : instruction.operands) text += cat(" %", operand.id);
  return text;
}

std::string to_string(const Kernel& kernel) {
  std::string text = cat("kernel(", join(kernel.parameters), ") in groups of ", kernel.group_size);
  if (kernel.cluster_size > 1) text += cat(", clusters of ", kernel.cluster_size);
  text += '\n';
  for (std::size_t i = 0; i < kernel.memories.size(); ++i) {
    const Memory& memory = kernel.memories[i];
    text += cat("  @", i, ": ", kSpaceNames[static_cast<int>(memory.space)], ' ', memory.dtype, '[',
                memory.size > 0 ? cat(memory.size) : "", "]\n");
  }
  std::size_t depth = 1;
  for (Value value{0}; value.id < std::ssize(kernel.instructions); ++value.id) {
    if (closes_region(kernel[value].kind) && depth > 1) --depth;
    text += cat(std::string(2 * depth, ' '), to_string(kernel, value), '\n');
    if (opens_region(kernel[value].kind)) ++depth;
  }
  return text;
}

}  // namespace samebits::kernel
