// Holds 8-bit and 16-bit integers in 32 bits, extended by their signedness, where a target has nothing
// narrower.

#include "kernel/fold.h"
#include "kernel/passes/passes.h"
#include "kernel/rewrite.h"

namespace samebits::kernel {
namespace {

DType widened(DType dtype) { return integer_dtype(32, is_signed_integer(dtype)); }

/// The value of type `dtype` that the low bits of an integer stand for.
Value wrap(Builder& builder, Value value, DType dtype) {
  value = builder.cast(value, widened(dtype));
  if (is_unsigned_integer(dtype)) {
    return (Staged<std::uint32_t>(value) & static_cast<std::uint32_t>(bit_mask(dtype))).value();
  }
  const int unused = 32 - bit_width(dtype);
  return (Staged<std::int32_t>(value) << unused >> unused).value();
}

bool can_overflow(Op op) {
  return op == Op::Add || op == Op::Subtract || op == Op::Multiply || op == Op::Negative || op == Op::Abs ||
         op == Op::Not || op == Op::RawShiftLeft;
}

Value widen_result(Builder& builder, Instruction& instruction) {
  const DType dtype = instruction.type.dtype;
  instruction.type.dtype = widened(dtype);
  switch (instruction.kind) {
    case Kind::Constant:
      if (is_unsigned_integer(dtype)) break;
      return builder.integer(instruction.type, signed_value(instruction.immediate, dtype));
    case Kind::Parameter:
    case Kind::Load:
      if (is_unsigned_integer(dtype)) break;
      instruction.type.dtype = DType::UInt32;
      return wrap(builder, builder.append(instruction), dtype);
    case Kind::Elementwise:
      if (names_its_result(instruction.op)) return wrap(builder, instruction.operands[0], dtype);
      if (can_overflow(instruction.op)) return wrap(builder, builder.append(instruction), dtype);
      break;
    default: break;
  }
  return builder.append(instruction);
}

}  // namespace

Kernel widen_small_integers(Kernel kernel, const Target& target) {
  const auto is_emulated = [&](DType dtype) {
    return is_integer(dtype) && target.support(dtype).arithmetic == Support::Emulated &&
           bit_width(dtype) < 32;
  };
  std::ranges::replace_if(kernel.parameters, is_emulated, DType::UInt32);
  const auto matches = [&](const Instruction& instruction) {
    const bool is_sink = instruction.kind == Kind::Store ||
                         (instruction.kind == Kind::Elementwise && instruction.op == Op::Cast);
    return is_emulated(instruction.type.dtype) ||
           (is_sink && is_emulated(kernel[instruction.operands[0]].type.dtype));
  };
  return rewrite(kernel, matches, [&](Builder& builder, Instruction& instruction) {
    if (is_emulated(instruction.type.dtype)) return widen_result(builder, instruction);
    Value& value = instruction.operands[0];
    if (instruction.kind != Kind::Store) return builder.cast(value, instruction.type.dtype);
    value = builder.cast(value, DType::UInt32);
    return builder.append(instruction);
  });
}

}  // namespace samebits::kernel
