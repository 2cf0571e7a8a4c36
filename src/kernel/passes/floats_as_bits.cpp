// Compares, negates and rounds floats with integer operations, which no device flushes or rewrites.

#include <cmath>

#include "kernel/passes/passes.h"
#include "kernel/rewrite.h"
#include "math/float_bits.h"

namespace samebits::kernel {
namespace {

template <class T>
class FloatsAsBits {
 public:
  explicit FloatsAsBits(Builder& builder) : builder_(builder) {}

  Value lower(const Instruction& instruction) {
    const Word x = bitcast<Bits>(Staged<T>(instruction.operands.front()));
    const Word y = bitcast<Bits>(Staged<T>(instruction.operands.back()));
    switch (instruction.op) {
      case Op::IsNan: return is_nan(x).value();
      case Op::Equal: return equal(x, y).value();
      case Op::NotEqual: return (!equal(x, y)).value();
      case Op::Less: return exceeds(y, x, false).value();
      case Op::LessEqual: return exceeds(y, x, true).value();
      case Op::Greater: return exceeds(x, y, false).value();
      case Op::GreaterEqual: return exceeds(x, y, true).value();
      default: return bitcast<T>(changed(instruction.op, x)).value();
    }
  }

 private:
  using Bits = math::detail::Bits<T>;
  using Signed = math::detail::SignedBits<T>;
  using Layout = math::detail::Layout<T>;
  using Word = Staged<Bits>;
  using Bool = Staged<bool>;

  static constexpr Bits kSign = Layout::kSignBit;
  static constexpr Bits kMagnitude = kSign - 1;
  static constexpr Bits kInfinity = Layout::kExponentMask;
  static constexpr Bits kOne = Layout::kBias << Layout::kMantissaBits;

  /// The bits of a constant that is not NaN.
  [[nodiscard]] std::optional<Bits> number(Word x) const {
    const auto bits = builder_.constant_bits(x.value());
    return bits && (*bits & kMagnitude) <= kInfinity ? std::optional(static_cast<Bits>(*bits)) : std::nullopt;
  }

  [[nodiscard]] bool has_no_sign(Word x) const {
    const Instruction& source = builder_.definition(x.value());
    return source.kind == Kind::Elementwise && source.op == Op::And &&
           builder_.constant_bits(source.operands[1]) == kMagnitude;
  }

  [[nodiscard]] Word magnitude(Word x) const { return has_no_sign(x) ? x : x & kMagnitude; }
  [[nodiscard]] Bool is_nan(Word x) const { return magnitude(x) > kInfinity; }

  [[nodiscard]] Bool equal(Word x, Word y) const {
    if (number(x)) std::swap(x, y);
    if (const auto bits = number(y)) return (*bits & kMagnitude) == 0 ? magnitude(x) == Bits{0} : x == y;
    return ((x == y) & !is_nan(x)) | (magnitude(x | y) == Bits{0});
  }

  /// The numbers above a positive bound are one range of bits, and so are those above a negative one once the
  /// NaNs are taken out.
  [[nodiscard]] static Bool exceeds(Word x, Bits bound, bool or_equals, Bool is_number) {
    if ((bound & kMagnitude) == 0) bound = or_equals ? kSign : 0;
    if (bound >= kSign) return (or_equals ? x <= bound : x < bound) & is_number;
    const Bits first = or_equals ? bound : bound + 1;
    return x - first < kInfinity + 1 - first;
  }

  [[nodiscard]] Bool exceeds(Word x, Word y, bool or_equals) const {
    if (const auto bound = number(y)) return exceeds(x, *bound, or_equals, !is_nan(x));
    if (const auto bound = number(x)) {
      if (*bound < kSign && has_no_sign(y)) return or_equals ? y <= x : y < x;
      return exceeds(y + kSign, *bound ^ kSign, or_equals, !is_nan(y));
    }
    // Ordered as the floats are, with both zeros at 0.
    const auto rank = [&](Word z) { return bitcast<Signed>(select(z >= kSign, Word(kSign) - z, z)); };
    return (maximum(magnitude(x), magnitude(y)) <= kInfinity) &
           (or_equals ? rank(x) >= rank(y) : rank(x) > rank(y));
  }

  [[nodiscard]] Word changed(Op op, Word x) const {
    if (op == Op::Negative) return x ^ kSign;
    if (op == Op::Abs) return magnitude(x);
    const Word exponent = maximum(magnitude(x) >> Layout::kMantissaBits, Layout::kBias) - Layout::kBias;
    const Word fraction = Word(Layout::kImplicitOne - 1) >> minimum(exponent, Layout::kMantissaBits);
    Word increment = Bits{0};
    Bool small_gives_one = false;
    if (op == Op::Round) {
      increment = (fraction >> Bits{1}) + minimum(x & (fraction + Bits{1}), Bits{1});
      small_gives_one = magnitude(x) > kOne - Layout::kImplicitOne;
    } else if (op != Op::Trunc) {
      small_gives_one = (op == Op::Floor ? x : x ^ kSign) > kSign;
      increment = select(small_gives_one, fraction, Bits{0});
    }
    return select(magnitude(x) < kOne, (x & kSign) | select(small_gives_one, Word(kOne), Bits{0}),
                  (x + (increment & fraction)) & ~fraction);
  }

  Builder& builder_;
};

bool needs_no_arithmetic(Op op) {
  return info(op).rule == TypeRule::Comparison || op == Op::IsNan || op == Op::Negative || op == Op::Abs ||
         op == Op::Floor || op == Op::Ceil || op == Op::Trunc || op == Op::Round;
}

}  // namespace

Kernel lower_floats_to_bits(Kernel kernel, const Target& target) {
  if (target.has_exact_comparisons) return kernel;
  const auto matches = [&](const Instruction& instruction) {
    return instruction.kind == Kind::Elementwise && needs_no_arithmetic(instruction.op) &&
           is_float(operand_dtype(kernel, instruction));
  };
  return rewrite(kernel, matches, [](Builder& builder, const Instruction& instruction) {
    const bool is_double = builder.type(instruction.operands[0]).dtype == DType::Float64;
    const Value result = is_double ? FloatsAsBits<double>(builder).lower(instruction)
                                   : FloatsAsBits<float>(builder).lower(instruction);
    return builder.splat(result, instruction.type.lanes);
  });
}

}  // namespace samebits::kernel
