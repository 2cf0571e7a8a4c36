// Builds a minimum and a maximum that propagate NaN and order the zeros, where the hardware's do not.

#include <bit>
#include <cmath>

#include "kernel/passes/passes.h"
#include "kernel/rewrite.h"
#include "math/float_bits.h"

namespace samebits::kernel {
namespace {

using math::detail::bits_of;

template <class T>
Staged<T> against_constant(bool is_minimum, Staged<T> x, T constant) {
  // A NaN fails the comparison and so passes through. The constant must win a tie only as the extreme zero.
  if (constant == 0 && std::signbit(constant) == is_minimum) {
    return select(is_minimum ? x >= constant : x <= constant, constant, x);
  }
  return select(is_minimum ? constant < x : constant > x, constant, x);
}

/// `a < b ? a : b` is one x86 instruction. Its two orders agree unless the operands are the two zeros or one
/// is NaN, and then the union of their bits is -0 or a NaN.
template <class T>
Staged<T> from_both_orders(bool is_minimum, Staged<T> a, Staged<T> b) {
  const auto first = bits_of(select(is_minimum ? a < b : a > b, a, b));
  const auto second = bits_of(select(is_minimum ? b < a : b > a, b, a));
  const Staged<T> either = bitcast<T>(first | second);
  // The difference of the bits is +0, which changes nothing, or -0, which turns -0 into +0.
  return is_minimum ? either : either - bitcast<T>(first ^ second);
}

/// Compares integers, which no GPU driver flushes or turns into its own NaN-dropping minimum.
template <class T>
Staged<T> from_bits(bool is_minimum, Staged<T> a, Staged<T> b) {
  using Signed = math::detail::SignedBits<T>;
  const Staged<Signed> x = bitcast<Signed>(a);
  const Staged<Signed> y = bitcast<Signed>(b);
  const Staged<bool> is_less = (x < y) ^ ((x & y) < Signed{0});
  const Staged<bool> takes_a = is_nan(a) | ((is_minimum ? is_less : !is_less) & !is_nan(b));
  return bitcast<T>(select(takes_a, x, y));
}

template <class T>
Value lower(Builder& builder, const Instruction& instruction, const Target& target) {
  const bool is_minimum = instruction.op == Op::Minimum;
  Staged<T> a(instruction.operands[0]);
  Staged<T> b(instruction.operands[1]);
  if (builder.constant_bits(a.value())) std::swap(a, b);
  if (const auto bits = builder.constant_bits(b.value())) {
    const T constant = std::bit_cast<T>(static_cast<math::detail::Bits<T>>(*bits));
    if (std::isnan(constant)) return b.value();
    if (!target.is_gpu()) return against_constant(is_minimum, a, constant).value();
    if (std::isnormal(constant))
      return select(is_nan(a), a, against_constant(is_minimum, a, constant)).value();
  }
  return (target.is_gpu() ? from_bits(is_minimum, a, b) : from_both_orders(is_minimum, a, b)).value();
}

}  // namespace

Kernel lower_float_minimum(Kernel kernel, const Target& target) {
  if (target.has_float_minimum) return kernel;
  const auto matches = [](const Instruction& instruction) {
    return instruction.kind == Kind::Elementwise && is_float(instruction.type.dtype) &&
           (instruction.op == Op::Minimum || instruction.op == Op::Maximum);
  };
  return rewrite(kernel, matches, [&](Builder& builder, const Instruction& instruction) {
    return (instruction.type.dtype == DType::Float64 ? lower<double> : lower<float>)(builder, instruction,
                                                                                     target);
  });
}

}  // namespace samebits::kernel
