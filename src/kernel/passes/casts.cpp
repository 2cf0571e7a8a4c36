// Builds the contract's total casts from the partial ones that hardware has.

#include <cmath>
#include <limits>

#include "kernel/fold.h"
#include "kernel/passes/passes.h"
#include "kernel/rewrite.h"

namespace samebits::kernel {
namespace {

bool is_small_integer(DType dtype) { return is_integer(dtype) && bit_width(dtype) < 32; }

Value truncate_in_range(Builder& builder, Value x, DType to) {
  return builder.cast(builder.convert(Op::RawCast, x, is_small_integer(to) ? DType::Int32 : to), to);
}

Value float_to_integer(Builder& builder, Value x, Type to) {
  const Type from = builder.type(x);
  const bool is_signed = is_signed_integer(to.dtype);
  // Both bounds are powers of two or zero, so they are exact. A NaN fails every comparison and gives 0.
  const double limit = std::ldexp(1.0, bit_width(to.dtype) - (is_signed ? 1 : 0));
  const Value least = builder.real(from, is_signed ? -limit : 0.0);
  const Value is_high = builder.apply(Op::GreaterEqual, {x, builder.real(from, limit)});
  const Value fits = builder.apply(Op::Xor, {builder.apply(Op::GreaterEqual, {x, least}), is_high});
  const Value zero = builder.real(from, 0.0);
  const Value otherwise =
      is_signed ? builder.apply(Op::Where, {builder.apply(Op::Less, {x, least}), least, zero}) : zero;
  const Value truncated =
      truncate_in_range(builder, builder.apply(Op::Where, {fits, x, otherwise}), to.dtype);
  return builder.apply(Op::Where, {is_high, builder.constant(to, highest_bits(to.dtype)), truncated});
}

Value clamp_integer(Builder& builder, Value x, DType to) {
  const Type from = builder.type(x);
  if (highest_bits(to) < highest_bits(from.dtype)) {
    x = builder.apply(Op::Minimum, {x, builder.constant(from, highest_bits(to))});
  }
  if (is_signed_integer(from.dtype) && (is_unsigned_integer(to) || bit_width(to) < bit_width(from.dtype))) {
    x = builder.apply(Op::Maximum, {x, builder.integer(from, signed_value(lowest_bits(to), to))});
  }
  return x;
}

Value clamp_to_finite(Builder& builder, Value x) {
  const Type type = builder.type(x);
  const double largest =
      type.dtype == DType::Float32 ? std::numeric_limits<float>::max() : std::numeric_limits<double>::max();
  const Value raised = builder.apply(Op::Maximum, {x, builder.real(type, -largest)});
  return builder.apply(Op::Minimum, {raised, builder.real(type, largest)});
}

Value lower_cast(Builder& builder, const Instruction& cast) {
  const Value x = cast.operands[0];
  const Type from = builder.type(x);
  const Type to = cast.type;
  const bool saturates = cast.op == Op::SaturatingCast;
  if (cast.op == Op::RawCast) return truncate_in_range(builder, x, to.dtype);
  if (to.dtype == DType::Bool) return builder.apply(Op::NotEqual, {x, builder.constant(from, 0)});
  if (is_integer(to.dtype)) {
    if (is_float(from.dtype)) return float_to_integer(builder, x, to);
    return builder.cast(saturates ? clamp_integer(builder, x, to.dtype) : x, to.dtype);
  }
  if (from.dtype == DType::Bool)
    return builder.apply(Op::Where, {x, builder.real(to, 1), builder.real(to, 0)});
  const Value converted =
      builder.cast(is_small_integer(from.dtype) ? builder.cast(x, DType::Int32) : x, to.dtype);
  return saturates && is_float(from.dtype) ? clamp_to_finite(builder, converted) : converted;
}

bool is_direct(Op op, DType from, DType to) {
  if (op == Op::RawCast) return !is_small_integer(to);
  if (op == Op::SaturatingCast || to == DType::Bool) return false;
  return is_integer(to) ? !is_float(from) : from != DType::Bool && !is_small_integer(from);
}

}  // namespace

Kernel lower_casts(Kernel kernel, const Target& /*target*/) {
  const auto matches = [&](const Instruction& instruction) {
    return instruction.kind == Kind::Elementwise && info(instruction.op).rule == TypeRule::Conversion &&
           !is_direct(instruction.op, operand_dtype(kernel, instruction), instruction.type.dtype);
  };
  return rewrite(kernel, matches, lower_cast);
}

}  // namespace samebits::kernel
