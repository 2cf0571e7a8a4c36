#include "core/op.h"

#include <algorithm>
#include <array>
#include <iterator>

#include "core/dtypes.h"

namespace samebits {

std::span<const OpInfo> all_ops() {
  static constexpr std::array kTable{
#define PRIMITIVE(Id, name, arity, rule, cost) \
  OpInfo{Op::Id, #name, arity, TypeRule::rule, cost, OpClass::Primitive},
#define FUNCTION(Id, name, arity, cost) \
  OpInfo{Op::Id, #name, arity, TypeRule::Floating, cost, OpClass::Function},
#define MACHINE(Id, name, arity, rule) OpInfo{Op::Id, #name, arity, TypeRule::rule, 1, OpClass::Machine},
#include "core/ops.def"
  };
  return kTable;
}

bool accepts(Op op, DType operand) {
  switch (info(op).rule) {
    case TypeRule::Numeric:
    case TypeRule::Reinterpretation: return operand != DType::Bool;
    case TypeRule::Floating:
    case TypeRule::FloatTest: return is_float(operand);
    case TypeRule::Bitwise: return !is_float(operand);
    case TypeRule::Integer: return is_integer(operand);
    case TypeRule::Unsigned: return operand == DType::UInt32 || operand == DType::UInt64;
    default: return true;
  }
}

DType result_of(Op op, DType operand) {
  const TypeRule rule = info(op).rule;
  return rule == TypeRule::Comparison || rule == TypeRule::FloatTest ? DType::Bool : operand;
}

bool fits_signature(Op op, std::span<const DType> operands, DType result) {
  const OpInfo& row = info(op);
  if (std::ssize(operands) != row.arity) return false;
  if (row.rule == TypeRule::Selection) {
    if (operands.front() != DType::Bool) return false;
    operands = operands.subspan(1);
  }
  const DType operand = operands.front();
  if (!accepts(op, operand) ||
      std::count(operands.begin(), operands.end(), operand) != std::ssize(operands)) {
    return false;
  }
  if (op == Op::RawCast) return is_float(operand) && is_integer(result);
  if (op == Op::Bitcast) return result != DType::Bool && item_size(result) == item_size(operand);
  return names_its_result(op) || result == result_of(op, operand);
}

}  // namespace samebits
