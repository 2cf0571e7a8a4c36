#include "samebits/ops/elementwise.h"

#include <initializer_list>
#include <string_view>

#include "core/dtypes.h"
#include "core/fail.h"
#include "primitive/primitives.h"

namespace samebits {
namespace {

Array apply(Op op, std::initializer_list<Operand> operands) { return primitive::elementwise(op, operands); }

Array as_array(const Operand& x) {
  return x.is_array() ? x.array()
                      : primitive::fill(x.scalar(), primitive::common_type({&x, 1}), {}, std::nullopt);
}

Array as_number(std::string_view caller, const Operand& x) {
  Array array = as_array(x);
  if (array.dtype() == DType::Bool) fail<TypeError>(caller, " does not take bool; cast it with astype");
  return array;
}

Array as_truth(const Operand& x) {
  return x.is_array() ? astype(x.array(), DType::Bool)
                      : primitive::fill(x.scalar(), DType::Bool, {}, std::nullopt);
}

Array round_by(Op op, const Operand& x) {
  const Array array = as_array(x);
  return is_float(array.dtype()) ? apply(op, {array}) : array;
}

}  // namespace

Array astype(const Array& x, DType dtype, bool saturate) {
  // Saturating to the same type still clamps the infinities.
  if (x.dtype() == dtype && !(saturate && is_float(dtype))) return x;
  return primitive::convert(saturate ? Op::SaturatingCast : Op::Cast, x, dtype);
}

Array bitcast(const Array& x, DType dtype) {
  if (x.dtype() == dtype) return x;
  if (x.dtype() == DType::Bool || dtype == DType::Bool) {
    fail<TypeError>("cannot bitcast ", x.dtype(), " to ", dtype, ": bool has no fixed bits; use astype");
  }
  if (item_size(x.dtype()) != item_size(dtype)) {
    fail<TypeError>("cannot bitcast ", x.dtype(), " to ", dtype, ": their widths differ");
  }
  return primitive::convert(Op::Bitcast, x, dtype);
}

Array positive(const Operand& x) { return as_number("positive", x); }
Array real(const Operand& x) { return as_number("real", x); }
Array conj(const Operand& x) { return as_number("conj", x); }
Array reciprocal(const Operand& x) { return divide(1.0, x); }

Array square(const Operand& x) {
  const Array array = as_number("square", x);
  return multiply(array, array);
}

Array sign(const Operand& x) {
  const Array array = as_number("sign", x);
  if (is_unsigned_integer(array.dtype())) return minimum(array, 1);
  return where(greater(array, 0), 1, where(less(array, 0), -1, primitive::stop_gradient(array)));
}

Array clip(const Operand& x, const std::optional<Operand>& low, const std::optional<Operand>& high) {
  if (low && high) return minimum(maximum(x, *low), *high);
  if (low) return maximum(x, *low);
  return high ? minimum(x, *high) : as_array(x);
}

Array floor(const Operand& x) { return round_by(Op::Floor, x); }
Array ceil(const Operand& x) { return round_by(Op::Ceil, x); }
Array trunc(const Operand& x) { return round_by(Op::Trunc, x); }
Array round(const Operand& x) { return round_by(Op::Round, x); }

Array where(const Operand& condition, const Operand& a, const Operand& b) {
  return apply(Op::Where, {as_truth(condition), a, b});
}
Array logical_and(const Operand& a, const Operand& b) { return bitwise_and(as_truth(a), as_truth(b)); }
Array logical_or(const Operand& a, const Operand& b) { return bitwise_or(as_truth(a), as_truth(b)); }
Array logical_xor(const Operand& a, const Operand& b) { return bitwise_xor(as_truth(a), as_truth(b)); }
Array logical_not(const Operand& x) { return bitwise_invert(as_truth(x)); }

// The rest are rows of the table of operations, as they stand.

Array add(const Operand& a, const Operand& b) { return apply(Op::Add, {a, b}); }
Array subtract(const Operand& a, const Operand& b) { return apply(Op::Subtract, {a, b}); }
Array multiply(const Operand& a, const Operand& b) { return apply(Op::Multiply, {a, b}); }
Array negative(const Operand& x) { return apply(Op::Negative, {x}); }
Array abs(const Operand& x) { return apply(Op::Abs, {x}); }
Array minimum(const Operand& a, const Operand& b) { return apply(Op::Minimum, {a, b}); }
Array maximum(const Operand& a, const Operand& b) { return apply(Op::Maximum, {a, b}); }
Array floor_divide(const Operand& a, const Operand& b) { return apply(Op::FloorDivide, {a, b}); }
Array remainder(const Operand& a, const Operand& b) { return apply(Op::Remainder, {a, b}); }
Array pow(const Operand& a, const Operand& b) { return apply(Op::Pow, {a, b}); }
Array divide(const Operand& a, const Operand& b) { return apply(Op::Divide, {a, b}); }
Array sqrt(const Operand& x) { return apply(Op::Sqrt, {x}); }
Array fma(const Operand& a, const Operand& b, const Operand& c) { return apply(Op::Fma, {a, b, c}); }
Array equal(const Operand& a, const Operand& b) { return apply(Op::Equal, {a, b}); }
Array not_equal(const Operand& a, const Operand& b) { return apply(Op::NotEqual, {a, b}); }
Array less(const Operand& a, const Operand& b) { return apply(Op::Less, {a, b}); }
Array less_equal(const Operand& a, const Operand& b) { return apply(Op::LessEqual, {a, b}); }
Array greater(const Operand& a, const Operand& b) { return apply(Op::Greater, {a, b}); }
Array greater_equal(const Operand& a, const Operand& b) { return apply(Op::GreaterEqual, {a, b}); }
Array isnan(const Operand& x) { return apply(Op::IsNan, {x}); }
Array isinf(const Operand& x) { return apply(Op::IsInf, {x}); }
Array isfinite(const Operand& x) { return apply(Op::IsFinite, {x}); }
Array signbit(const Operand& x) { return apply(Op::SignBit, {x}); }
Array bitwise_and(const Operand& a, const Operand& b) { return apply(Op::And, {a, b}); }
Array bitwise_or(const Operand& a, const Operand& b) { return apply(Op::Or, {a, b}); }
Array bitwise_xor(const Operand& a, const Operand& b) { return apply(Op::Xor, {a, b}); }
Array bitwise_invert(const Operand& x) { return apply(Op::Not, {x}); }
Array bitwise_left_shift(const Operand& x, const Operand& count) { return apply(Op::ShiftLeft, {x, count}); }
Array bitwise_right_shift(const Operand& x, const Operand& count) {
  return apply(Op::ShiftRight, {x, count});
}
Array multiply_high(const Operand& a, const Operand& b) { return apply(Op::MultiplyHigh, {a, b}); }
Array rsqrt(const Operand& x) { return apply(Op::Rsqrt, {x}); }
Array exp(const Operand& x) { return apply(Op::Exp, {x}); }
Array expm1(const Operand& x) { return apply(Op::Expm1, {x}); }
Array log(const Operand& x) { return apply(Op::Log, {x}); }
Array log1p(const Operand& x) { return apply(Op::Log1p, {x}); }
Array log2(const Operand& x) { return apply(Op::Log2, {x}); }
Array log10(const Operand& x) { return apply(Op::Log10, {x}); }
Array sin(const Operand& x) { return apply(Op::Sin, {x}); }
Array cos(const Operand& x) { return apply(Op::Cos, {x}); }
Array tan(const Operand& x) { return apply(Op::Tan, {x}); }
Array asin(const Operand& x) { return apply(Op::Asin, {x}); }
Array acos(const Operand& x) { return apply(Op::Acos, {x}); }
Array atan(const Operand& x) { return apply(Op::Atan, {x}); }
Array sinh(const Operand& x) { return apply(Op::Sinh, {x}); }
Array cosh(const Operand& x) { return apply(Op::Cosh, {x}); }
Array tanh(const Operand& x) { return apply(Op::Tanh, {x}); }
Array asinh(const Operand& x) { return apply(Op::Asinh, {x}); }
Array acosh(const Operand& x) { return apply(Op::Acosh, {x}); }
Array atanh(const Operand& x) { return apply(Op::Atanh, {x}); }
Array erf(const Operand& x) { return apply(Op::Erf, {x}); }
Array erfinv(const Operand& x) { return apply(Op::Erfinv, {x}); }
Array sigmoid(const Operand& x) { return apply(Op::Sigmoid, {x}); }
Array atan2(const Operand& y, const Operand& x) { return apply(Op::Atan2, {y, x}); }
Array hypot(const Operand& a, const Operand& b) { return apply(Op::Hypot, {a, b}); }
Array logaddexp(const Operand& a, const Operand& b) { return apply(Op::LogAddExp, {a, b}); }
Array copysign(const Operand& magnitude, const Operand& sign) {
  return apply(Op::CopySign, {magnitude, sign});
}
Array nextafter(const Operand& from, const Operand& toward) { return apply(Op::NextAfter, {from, toward}); }

}  // namespace samebits
