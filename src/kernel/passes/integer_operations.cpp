// Builds the contract's total division, shifts and power from operations that never see a bad operand.

#include <bit>

#include "core/dtypes.h"
#include "kernel/passes/passes.h"
#include "kernel/rewrite.h"

namespace samebits::kernel {
namespace {

class IntegerOperations {
 public:
  IntegerOperations(Builder& builder, Type type, const Target& target)
      : builder_(builder),
        type_(type),
        is_signed_(is_signed_integer(type.dtype)),
        may_reach_metal_(target.language == Language::Metal || target.language == Language::Wgsl) {}

  Value divide(Value x, Value y, bool wants_remainder) {
    const std::uint64_t known = builder_.constant_bits(y).value_or(0);
    if (std::has_single_bit(known) && known <= highest_bits(type_.dtype)) {
      return wants_remainder ? apply(Op::And, x, builder_.constant(type_, known - 1))
                             : apply(Op::RawShiftRight, x, number(std::countr_zero(known)));
    }
    const Value is_by_zero = is(Op::Equal, y, 0);
    Value is_bad = is_by_zero;
    if (is_signed_) {
      const Value is_lowest = apply(Op::Equal, x, builder_.constant(type_, lowest_bits(type_.dtype)));
      is_bad = apply(Op::Or, is_by_zero, apply(Op::And, is_lowest, is(Op::Equal, y, -1)));
    }
    // Dividing by 1 in their place gives MIN // -1 = MIN, and a remainder of 0 for both.
    const Value divisor = where(is_bad, number(1), y);
    Value quotient = truncated_quotient(x, divisor);
    Value rest = apply(Op::Subtract, x, apply(Op::Multiply, quotient, divisor));
    if (is_signed_) {
      const Value rounded_up =
          apply(Op::And, is(Op::NotEqual, rest, 0), is(Op::Less, apply(Op::Xor, rest, y), 0));
      quotient = where(rounded_up, apply(Op::Subtract, quotient, number(1)), quotient);
      rest = where(rounded_up, apply(Op::Add, rest, y), rest);
    }
    return wants_remainder ? rest : where(is_by_zero, number(0), quotient);
  }

  Value shift(Op raw, Value x, Value count) {
    // A negative count is huge as an unsigned number.
    const Value natural = builder_.bitcast(count, unsigned_twin(type_.dtype));
    const Value last = builder_.integer(builder_.type(natural), bit_width(type_.dtype) - 1);
    const Value shifted = apply(raw, x, builder_.bitcast(apply(Op::Minimum, natural, last), type_.dtype));
    if (raw == Op::RawShiftRight && is_signed_) return shifted;
    return where(apply(Op::LessEqual, natural, last), shifted, number(0));
  }

  Value power(Value base, Value exponent) {
    const Value bits = builder_.bitcast(exponent, unsigned_twin(type_.dtype));
    const auto known = builder_.constant_bits(bits);
    const Value product = known ? unrolled_power(base, *known) : looped_power(base, bits);
    if (!is_signed_) return product;
    // The powers of 1 and -1 depend only on the exponent's parity, so they are right already.
    const Value is_unit = apply(Op::Or, is(Op::Equal, base, 1), is(Op::Equal, base, -1));
    return where(apply(Op::Or, is(Op::GreaterEqual, exponent, 0), is_unit), product, number(0));
  }

 private:
  Value number(std::int64_t value) { return builder_.integer(type_, value); }
  Value apply(Op op, Value a, Value b) { return builder_.apply(op, {a, b}); }
  Value is(Op comparison, Value x, std::int64_t value) {
    return apply(comparison, x, builder_.integer(builder_.type(x), value));
  }
  Value where(Value condition, Value a, Value b) { return builder_.apply(Op::Where, {condition, a, b}); }

  /// Metal's compiler gets a dividend within 128 of 2^32 wrong if it can see it, so it is given half of it.
  Value truncated_quotient(Value x, Value y) {
    if (!may_reach_metal_ || type_.dtype != DType::UInt32) return apply(Op::Quotient, x, y);
    const Value half = apply(Op::Quotient, apply(Op::RawShiftRight, x, number(1)), y);
    const Value even = apply(Op::Add, half, half);
    const Value is_short = apply(Op::GreaterEqual, apply(Op::Subtract, x, apply(Op::Multiply, even, y)), y);
    return apply(Op::Add, even, builder_.cast(is_short, type_.dtype));
  }

  Value unrolled_power(Value square, std::uint64_t exponent) {
    Value product = number(1);
    for (; exponent != 0; exponent >>= 1U) {
      if ((exponent & 1U) != 0) product = apply(Op::Multiply, product, square);
      square = apply(Op::Multiply, square, square);
    }
    return product;
  }

  Value looped_power(Value base, Value exponent) {
    const Value one = builder_.integer(builder_.type(exponent), 1);
    const Value product = builder_.variable(number(1));
    const Value square = builder_.variable(base);
    const Value remaining = builder_.variable(exponent);
    builder_.begin_loop();
    const Value bits = builder_.read(remaining);
    builder_.break_if(builder_.apply(Op::Not, {builder_.any_lane(is(Op::NotEqual, bits, 0))}));
    const Value factor = builder_.read(square);
    const Value taken = where(is(Op::Equal, apply(Op::And, bits, one), 1), factor, number(1));
    builder_.write(product, apply(Op::Multiply, builder_.read(product), taken));
    builder_.write(square, apply(Op::Multiply, factor, factor));
    builder_.write(remaining, apply(Op::RawShiftRight, bits, one));
    builder_.end();
    return builder_.read(product);
  }

  Builder& builder_;
  Type type_;
  bool is_signed_;
  bool may_reach_metal_;
};

bool is_total_form(const Instruction& instruction) {
  const Op op = instruction.op;
  return instruction.kind == Kind::Elementwise &&
         (op == Op::FloorDivide || op == Op::Remainder || op == Op::Pow || op == Op::ShiftLeft ||
          op == Op::ShiftRight);
}

Value lower_integer_operation(Builder& builder, const Instruction& instruction, const Target& target) {
  IntegerOperations operations(builder, instruction.type, target);
  const Value x = instruction.operands[0];
  const Value y = instruction.operands[1];
  switch (instruction.op) {
    case Op::Pow: return operations.power(x, y);
    case Op::ShiftLeft: return operations.shift(Op::RawShiftLeft, x, y);
    case Op::ShiftRight: return operations.shift(Op::RawShiftRight, x, y);
    default: return operations.divide(x, y, instruction.op == Op::Remainder);
  }
}

}  // namespace

Kernel lower_integer_operations(Kernel kernel, const Target& target) {
  return rewrite(kernel, is_total_form, [&](Builder& builder, const Instruction& instruction) {
    return lower_integer_operation(builder, instruction, target);
  });
}

}  // namespace samebits::kernel
