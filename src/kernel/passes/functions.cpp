// Replaces each elementary function, and each test on a float, by its definition in src/math.

#include "math/functions.h"

#include "kernel/passes/passes.h"
#include "kernel/rewrite.h"

namespace samebits::kernel {
namespace {

template <class T, int kArity, class Function>
Value call(const std::vector<Value>& operands, const Function& function) {
  if constexpr (kArity == 1) {
    return function(Staged<T>(operands[0])).value();
  } else {
    return function(Staged<T>(operands[0]), Staged<T>(operands[1])).value();
  }
}

template <class T>
Value expand(Op op, const std::vector<Value>& operands, const Target& target) {
  const Staged<T> x(operands.front());
  const Staged<T> y(operands.back());
  // A softmax underflows too often to leave that to the slow path.
  if (op == Op::Exp && target.flushes(dtype_of<T>)) {
    const Builder::FlushProof flush_proof(Staging::builder());
    return math::unflushed_exp(x).value();
  }
  switch (op) {
#define FUNCTION(Id, name, arity, cost) \
  case Op::Id: return call<T, arity>(operands, [](auto... arguments) { return math::name(arguments...); });
#include "core/ops.def"
    case Op::FloorDivide: return math::floor_divide(x, y).value();
    case Op::Remainder: return math::remainder(x, y).value();
    case Op::Pow: return math::pow(x, y).value();
    case Op::IsInf: return (abs(x) == math::detail::kInfinity<T>).value();
    case Op::IsFinite: {
      constexpr auto kExponent = math::detail::Layout<T>::kExponentMask;
      return ((math::detail::bits_of(x) & kExponent) != kExponent).value();
    }
    default: return math::detail::has_sign_bit(x).value();
  }
}

bool has_definition(Op op) {
  return info(op).op_class == OpClass::Function || op == Op::FloorDivide || op == Op::Remainder ||
         op == Op::Pow || op == Op::IsInf || op == Op::IsFinite || op == Op::SignBit;
}

}  // namespace

Kernel expand_functions(Kernel kernel, const Target& target) {
  const auto matches = [&](const Instruction& instruction) {
    return instruction.kind == Kind::Elementwise && has_definition(instruction.op) &&
           is_float(operand_dtype(kernel, instruction));
  };
  return rewrite(kernel, matches, [&](Builder& builder, const Instruction& instruction) {
    const bool is_double = builder.type(instruction.operands[0]).dtype == DType::Float64;
    const Value result =
        (is_double ? expand<double> : expand<float>)(instruction.op, instruction.operands, target);
    return builder.splat(result, instruction.type.lanes);
  });
}

}  // namespace samebits::kernel
