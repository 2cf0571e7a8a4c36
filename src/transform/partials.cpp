// The derivatives of the elementwise operations. docs/numerics.md states each; changing one changes results.

#include <numbers>

#include "core/fail.h"
#include "ops/working_float.h"
#include "transform/derivatives.h"

namespace samebits::transform {
namespace {

/// All of `g` goes to the side that wins, and half to each at a tie.
Array share_of(const Array& g, const Array& own, const Array& other, bool is_maximum) {
  return where(own == other, g * 0.5, where(is_maximum ? own < other : own > other, 0, g));
}

Array of_one(Op op, const Array& g, const Array& x, const Array& r) {
  constexpr double kSlopeOfErf = 2 * std::numbers::inv_sqrtpi;
  switch (op) {
    case Op::Negative: return -g;
    case Op::Abs: return g * sign(x);
    case Op::Sqrt: return g / (r * 2);
    case Op::Rsqrt: return g * (r / x * -0.5);
    case Op::Exp: return g * r;
    case Op::Expm1: return g * exp(x);
    case Op::Log: return g / x;
    case Op::Log1p: return g / (x + 1);
    case Op::Log2: return g / (x * std::numbers::ln2);
    case Op::Log10: return g / (x * std::numbers::ln10);
    case Op::Sin: return g * cos(x);
    case Op::Cos: return g * -sin(x);
    case Op::Tan: return g * (1 + r * r);
    case Op::Asin: return g / sqrt((1 - x) * (1 + x));
    case Op::Acos: return -g / sqrt((1 - x) * (1 + x));
    case Op::Atan: return g / (1 + x * x);
    case Op::Sinh: return g * cosh(x);
    case Op::Cosh: return g * sinh(x);
    case Op::Tanh: return g * ((1 - r) * (1 + r));
    case Op::Asinh: return g / hypot(x, 1);
    case Op::Acosh: return g / (sqrt(x - 1) * sqrt(x + 1));
    case Op::Atanh: return g / ((1 - x) * (1 + x));
    case Op::Erf: return g * (exp(-(x * x)) * kSlopeOfErf);
    case Op::Erfinv: return g * (exp(r * r) / kSlopeOfErf);
    case Op::Sigmoid: return g * (r * (1 - r));
    default: fail<TypeError>(op, " has no derivative");
  }
}

Array of_two(Op op, bool is_first, const Array& g, const Array& a, const Array& b, const Array& r) {
  const Array& own = is_first ? a : b;
  const Array& other = is_first ? b : a;
  switch (op) {
    case Op::Add: return g;
    case Op::Subtract: return is_first ? g : -g;
    case Op::Multiply: return g * other;
    case Op::Divide: return is_first ? g / b : -g * (r / b);
    case Op::Minimum:
    case Op::Maximum: return share_of(g, own, other, op == Op::Maximum);
    case Op::Remainder: return is_first ? g : -g * floor_divide(a, b);
    case Op::Pow:
      if (!is_first) return g * (r * log(where(a == 0, 1, a)));
      // The guard keeps 0 * inf away, and is narrow because it also cuts off the second derivative.
      return g * (b * pow(a, where((b == 0) & ~isfinite(1 / a), 0, b - 1)));
    case Op::Atan2: return g * ((is_first ? b : -a) / hypot(a, b) / hypot(a, b));
    case Op::Hypot: return g * (own / where(r == 0, 1, r));
    case Op::LogAddExp: return g * sigmoid(where((own == other) & isinf(own), 0, own - other));
    case Op::CopySign: return is_first ? g * (sign(a) * sign(r)) : zeros_like(g);
    case Op::NextAfter: return is_first ? g : zeros_like(g);
    default: fail<TypeError>(op, " has no derivative");
  }
}

}  // namespace

bool is_piecewise_constant(const graph::Operation& operation) {
  const auto* elementwise = std::get_if<graph::Elementwise>(&operation);
  if (elementwise == nullptr) return false;
  const Op op = elementwise->op;
  return op == Op::Floor || op == Op::Ceil || op == Op::Trunc || op == Op::Round || op == Op::FloorDivide;
}

Array times_partial(Op op, std::size_t i, const Array& change, const Arrays& inputs, const Array& result) {
  const auto wide = [&](std::size_t input) { return ops::to_working_float(inputs[input]); };
  switch (op) {
    case Op::Cast: return change;
    case Op::SaturatingCast: {
      const Array largest =
          astype(full({}, inf, result.dtype() == DType::Float64 ? result.dtype() : DType::Float32),
                 result.dtype(), /*saturate=*/true);
      return where(abs(wide(0)) > ops::to_working_float(largest), 0, change);
    }
    case Op::Where: return i == 1 ? where(inputs[0], change, 0) : where(inputs[0], 0, change);
    case Op::Fma: return i == 2 ? change : change * wide(1 - i);
    default: break;
  }
  const Array r = ops::to_working_float(result);
  return inputs.size() == 1 ? of_one(op, change, wide(0), r)
                            : of_two(op, i == 0, change, wide(0), wide(1), r);
}

}  // namespace samebits::transform
