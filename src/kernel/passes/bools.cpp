// Keeps bools in memory as bytes, and orders them with logic.

#include "kernel/passes/passes.h"
#include "kernel/rewrite.h"

namespace samebits::kernel {
namespace {

bool needs_order(Op op) {
  return op == Op::Minimum || op == Op::Maximum || op == Op::Less || op == Op::LessEqual ||
         op == Op::Greater || op == Op::GreaterEqual;
}

Staged<bool> order(Op op, Staged<bool> a, Staged<bool> b) {
  switch (op) {
    case Op::Minimum: return a & b;
    case Op::Maximum: return a | b;
    case Op::Less: return b & !a;
    case Op::LessEqual: return b | !a;
    case Op::Greater: return a & !b;
    default: return a | !b;
  }
}

Value lower_bool(Builder& builder, Instruction& instruction) {
  std::vector<Value>& operands = instruction.operands;
  if (instruction.kind == Kind::Elementwise) {
    return order(instruction.op, Staged<bool>(operands[0]), Staged<bool>(operands[1])).value();
  }
  if (instruction.kind == Kind::Store || instruction.kind == Kind::ClusterStore) {
    operands[0] = builder.cast(operands[0], DType::UInt8);
    return builder.append(instruction);
  }
  instruction.type.dtype = DType::UInt8;
  return builder.apply(Op::NotEqual, {builder.append(instruction), builder.constant(instruction.type, 0)});
}

}  // namespace

Kernel lower_bools(Kernel kernel, const Target& /*target*/) {
  for (Memory& memory : kernel.memories) {
    if (memory.dtype == DType::Bool) memory.dtype = DType::UInt8;
  }
  std::ranges::replace(kernel.parameters, DType::Bool, DType::UInt8);
  const auto matches = [&](const Instruction& instruction) {
    switch (instruction.kind) {
      case Kind::Parameter:
      case Kind::Load: return instruction.type.dtype == DType::Bool;
      case Kind::Store:
      case Kind::ClusterStore: return kernel[instruction.operands[0]].type.dtype == DType::Bool;
      case Kind::Elementwise:
        return needs_order(instruction.op) && operand_dtype(kernel, instruction) == DType::Bool;
      default: return false;
    }
  };
  return rewrite(kernel, matches, lower_bool);
}

}  // namespace samebits::kernel
