// Builds a minimum and a maximum that propagate NaN and order the zeros, where the hardware's do not.

#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <unordered_map>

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

/// Compares integer keys, which no GPU driver flushes or turns into its own NaN-dropping minimum.
class Keys {
 public:
  template <class T>
  Staged<T> extreme(bool is_minimum, Staged<T> a, Staged<T> b) {
    using Signed = math::detail::SignedBits<T>;
    using Key = Staged<Signed>;
    // Undoes itself. Negative floats count downwards, and integers upwards.
    const auto reordered = [](Key x) {
      return x ^ ((x >> Signed{math::detail::Layout<T>::kWidth - 1}) & std::numeric_limits<Signed>::max());
    };
    // NaNs lie at both ends. This wraps those at the losing end round to the winning one.
    constexpr auto kNanCount = static_cast<Signed>(math::detail::Layout<T>::kImplicitOne - 1);
    const Signed offset = is_minimum ? kNanCount : -kNanCount;
    std::unordered_map<int, Value>& known = known_[is_minimum ? 1 : 0];
    const auto key_of = [&](Staged<T> x) {
      const auto found = known.find(x.value().id);
      return found != known.end() ? Key(found->second) : reordered(bitcast<Signed>(x)) + offset;
    };
    const Key key = is_minimum ? minimum(key_of(a), key_of(b)) : maximum(key_of(a), key_of(b));
    const Staged<T> result = bitcast<T>(reordered(key - offset));
    known[result.value().id] = key.value();
    return result;
  }

 private:
  /// Those of earlier maxima and minima, so that a chain of them never turns back into floats.
  std::array<std::unordered_map<int, Value>, 2> known_;
};

template <class T>
Value lower_extremum(Builder& builder, const Instruction& instruction, const Target& target, Keys& keys) {
  const bool is_minimum = instruction.op == Op::Minimum;
  Staged<T> a(instruction.operands[0]);
  Staged<T> b(instruction.operands[1]);
  if (builder.constant_bits(a.value())) std::swap(a, b);
  if (const auto bits = builder.constant_bits(b.value())) {
    const T constant = std::bit_cast<T>(static_cast<math::detail::Bits<T>>(*bits));
    if (std::isnan(constant)) return b.value();
    if (!target.is_gpu() || !target.has_exact_comparisons)
      return against_constant(is_minimum, a, constant).value();
    if (std::isnormal(constant))
      return select(is_nan(a), a, against_constant(is_minimum, a, constant)).value();
  }
  return (target.is_gpu() ? keys.extreme(is_minimum, a, b) : from_both_orders(is_minimum, a, b)).value();
}

}  // namespace

Kernel lower_float_minimum(Kernel kernel, const Target& target) {
  if (target.has_float_minimum) return kernel;
  const auto matches = [](const Instruction& instruction) {
    return instruction.kind == Kind::Elementwise && is_float(instruction.type.dtype) &&
           (instruction.op == Op::Minimum || instruction.op == Op::Maximum);
  };
  Keys keys;
  return rewrite(kernel, matches, [&](Builder& builder, const Instruction& instruction) {
    const bool is_double = instruction.type.dtype == DType::Float64;
    return (is_double ? lower_extremum<double> : lower_extremum<float>)(builder, instruction, target, keys);
  });
}

}  // namespace samebits::kernel
