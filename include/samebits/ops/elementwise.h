#pragma once

#include <limits>
#include <numbers>
#include <optional>

#include "samebits/array.h"
#include "samebits/export.h"

/// # Elementwise
///
/// Operands broadcast against each other and are converted to their common type. Any of them may be a plain
/// number.
namespace samebits {

inline constexpr double inf = std::numeric_limits<double>::infinity();
inline constexpr double nan = std::numeric_limits<double>::quiet_NaN();
inline constexpr double pi = std::numbers::pi;
inline constexpr double e = std::numbers::e;

/// ## Casts

/// The values of `x` in another dtype. To a float they are rounded once, to nearest even. From a float to an
/// integer they are truncated and clamped, and NaN gives 0. Between integers they wrap.
/// @param saturate Whether a value beyond the finite range of `dtype` becomes the nearest one within it.
/// @python astype(x, dtype, /, *, saturate=False, copy=True, device=None) adapted
/// @python Array.astype(dtype, *, saturate=False, copy=True, device=None) adapted
/// @pyparam copy If false, the result shares the memory of the array when nothing has to change.
/// @pyparam device Where the result lives; by default where the array does.
/// >>> x = sb.asarray([100, 300])
/// >>> x.astype(sb.uint8).tolist(), sb.astype(x, sb.uint8, saturate=True).tolist()
/// ([100, 44], [100, 255])
SAMEBITS_API Array astype(const Array& x, DType dtype, bool saturate = false);

/// The same bits as another dtype of the same width.
/// >>> hex(sb.bitcast(sb.asarray(1.0), sb.uint32))
/// '0x3f800000'
SAMEBITS_API Array bitcast(const Array& x, DType dtype);

/// ## Arithmetic
///
/// Takes integers, which wrap, and floats.

/// The sum `a + b`.
SAMEBITS_API Array add(const Operand& a, const Operand& b);
/// The difference `a - b`.
SAMEBITS_API Array subtract(const Operand& a, const Operand& b);
/// The product `a * b`.
SAMEBITS_API Array multiply(const Operand& a, const Operand& b);
/// The quotient of `a` and `b`, rounded down. An integer divided by 0 gives 0.
/// >>> sb.floor_divide(sb.asarray([7, -7]), 2).tolist()
/// [3, -4]
SAMEBITS_API Array floor_divide(const Operand& a, const Operand& b);
/// What `floor_divide` leaves over, which has the sign of `b`. An integer divided by 0 leaves 0.
/// >>> sb.remainder(sb.asarray([7, -7]), 3).tolist()
/// [1, 2]
SAMEBITS_API Array remainder(const Operand& a, const Operand& b);
/// `a` to the power `b`. An integer to a negative power gives 0, unless it is 1 or -1.
SAMEBITS_API Array pow(const Operand& a, const Operand& b);
/// The negation `-x`.
SAMEBITS_API Array negative(const Operand& x);
/// `x` itself, as `+x` gives it.
SAMEBITS_API Array positive(const Operand& x);
/// The magnitude of `x`.
SAMEBITS_API Array abs(const Operand& x);
/// The product `x * x`.
SAMEBITS_API Array square(const Operand& x);
/// -1, 0 or 1, as `x` is negative, zero or positive. A zero keeps its sign, and NaN stays NaN.
SAMEBITS_API Array sign(const Operand& x);
/// The real part, which is `x` itself, since there are no complex dtypes.
SAMEBITS_API Array real(const Operand& x);
/// The complex conjugate, which is `x` itself, since there are no complex dtypes.
SAMEBITS_API Array conj(const Operand& x);

/// ## Rounding
///
/// Takes any dtype and keeps it, so an integer stays as it is.

/// Rounds down to a whole number.
SAMEBITS_API Array floor(const Operand& x);
/// Rounds up to a whole number.
SAMEBITS_API Array ceil(const Operand& x);
/// Rounds toward zero to a whole number.
SAMEBITS_API Array trunc(const Operand& x);
/// Rounds to the nearest whole number, and a tie to the even one.
/// >>> sb.round(sb.asarray([0.5, 1.5, 2.5])).tolist()
/// [0.0, 2.0, 2.0]
SAMEBITS_API Array round(const Operand& x);

/// ## Extremes
///
/// Takes any dtype. NaN propagates, and -0 is below +0.

/// The lesser of `a` and `b`.
SAMEBITS_API Array minimum(const Operand& a, const Operand& b);
/// The greater of `a` and `b`.
SAMEBITS_API Array maximum(const Operand& a, const Operand& b);
/// Holds `x` within bounds: `minimum(maximum(x, low), high)`, without the bounds that are absent.
/// @python clip(x, /, min=None, max=None)
/// >>> sb.clip(sb.asarray([-2, 0, 5]), max=3).tolist()
/// [-2, 0, 3]
SAMEBITS_API Array clip(const Operand& x, const std::optional<Operand>& low = {},
                        const std::optional<Operand>& high = {});

/// ## Functions of floats
///
/// Integers and bools become float32.

/// The quotient `a / b`.
SAMEBITS_API Array divide(const Operand& a, const Operand& b);
/// `a * b + c`, rounded once.
/// >>> x = sb.asarray(1 + 2**-12)
/// >>> sb.fma(x, x, -(x * x)).item() == 2**-24  # what the product's rounding lost
/// True
SAMEBITS_API Array fma(const Operand& a, const Operand& b, const Operand& c);
/// The quotient `1 / x`.
SAMEBITS_API Array reciprocal(const Operand& x);
/// The square root.
SAMEBITS_API Array sqrt(const Operand& x);
/// The reciprocal of the square root.
SAMEBITS_API Array rsqrt(const Operand& x);
/// e to the power `x`.
SAMEBITS_API Array exp(const Operand& x);
/// `exp(x) - 1`, which stays accurate where `x` is near 0.
SAMEBITS_API Array expm1(const Operand& x);
/// The natural logarithm.
SAMEBITS_API Array log(const Operand& x);
/// `log(1 + x)`, which stays accurate where `x` is near 0.
SAMEBITS_API Array log1p(const Operand& x);
/// The logarithm to base 2.
SAMEBITS_API Array log2(const Operand& x);
/// The logarithm to base 10.
SAMEBITS_API Array log10(const Operand& x);
/// The sine of an angle in radians.
SAMEBITS_API Array sin(const Operand& x);
/// The cosine of an angle in radians.
SAMEBITS_API Array cos(const Operand& x);
/// The tangent of an angle in radians.
SAMEBITS_API Array tan(const Operand& x);
/// The inverse sine, in [-pi/2, pi/2].
SAMEBITS_API Array asin(const Operand& x);
/// The inverse cosine, in [0, pi].
SAMEBITS_API Array acos(const Operand& x);
/// The inverse tangent, in [-pi/2, pi/2].
SAMEBITS_API Array atan(const Operand& x);
/// The hyperbolic sine.
SAMEBITS_API Array sinh(const Operand& x);
/// The hyperbolic cosine.
SAMEBITS_API Array cosh(const Operand& x);
/// The hyperbolic tangent.
SAMEBITS_API Array tanh(const Operand& x);
/// The inverse hyperbolic sine.
SAMEBITS_API Array asinh(const Operand& x);
/// The inverse hyperbolic cosine.
SAMEBITS_API Array acosh(const Operand& x);
/// The inverse hyperbolic tangent.
SAMEBITS_API Array atanh(const Operand& x);
/// The error function.
SAMEBITS_API Array erf(const Operand& x);
/// The inverse of the error function.
SAMEBITS_API Array erfinv(const Operand& x);
/// The logistic function, `1 / (1 + exp(-x))`.
SAMEBITS_API Array sigmoid(const Operand& x);
/// The angle of the point (`x`, `y`), in [-pi, pi].
/// @python atan2(x1, x2, /)
SAMEBITS_API Array atan2(const Operand& y, const Operand& x);
/// `sqrt(a * a + b * b)`, without overflow or underflow on the way.
SAMEBITS_API Array hypot(const Operand& a, const Operand& b);
/// `log(exp(a) + exp(b))`, without overflow or underflow on the way.
SAMEBITS_API Array logaddexp(const Operand& a, const Operand& b);
/// The magnitude of `magnitude` with the sign bit of `sign`.
/// @python copysign(x1, x2, /)
SAMEBITS_API Array copysign(const Operand& magnitude, const Operand& sign);
/// The float next to `from` in the direction of `toward`.
/// @python nextafter(x1, x2, /)
/// >>> sb.nextafter(sb.asarray(1, dtype=sb.bfloat16), 2).item()
/// 1.0078125
SAMEBITS_API Array nextafter(const Operand& from, const Operand& toward);

/// ## Comparisons and tests
///
/// Takes any dtype, and gives bool.

/// Whether `a == b`. NaN equals nothing, and -0 equals +0.
SAMEBITS_API Array equal(const Operand& a, const Operand& b);
/// Whether `a != b`, which holds if either is NaN.
SAMEBITS_API Array not_equal(const Operand& a, const Operand& b);
/// Whether `a < b`.
SAMEBITS_API Array less(const Operand& a, const Operand& b);
/// Whether `a <= b`.
SAMEBITS_API Array less_equal(const Operand& a, const Operand& b);
/// Whether `a > b`.
SAMEBITS_API Array greater(const Operand& a, const Operand& b);
/// Whether `a >= b`.
SAMEBITS_API Array greater_equal(const Operand& a, const Operand& b);
/// Whether `x` is NaN.
SAMEBITS_API Array isnan(const Operand& x);
/// Whether `x` is an infinity of either sign.
SAMEBITS_API Array isinf(const Operand& x);
/// Whether `x` is neither an infinity nor NaN.
SAMEBITS_API Array isfinite(const Operand& x);
/// Whether the sign bit of `x` is set, as it is for -0.
SAMEBITS_API Array signbit(const Operand& x);

/// ## Logic
///
/// Any value but zero counts as true.

/// `a` where the condition holds, else `b`. Only `a` and `b` are promoted.
/// >>> x = sb.asarray([-1.5, 2.0])
/// >>> sb.where(x < 0, 0, x).tolist()
/// [0.0, 2.0]
SAMEBITS_API Array where(const Operand& condition, const Operand& a, const Operand& b);
/// Whether both operands are true.
SAMEBITS_API Array logical_and(const Operand& a, const Operand& b);
/// Whether either operand is true.
SAMEBITS_API Array logical_or(const Operand& a, const Operand& b);
/// Whether exactly one operand is true.
SAMEBITS_API Array logical_xor(const Operand& a, const Operand& b);
/// Whether `x` is false.
SAMEBITS_API Array logical_not(const Operand& x);

/// ## Bits

/// The bits that are set in both operands, which are integers or bools.
SAMEBITS_API Array bitwise_and(const Operand& a, const Operand& b);
/// The bits that are set in either operand, which are integers or bools.
SAMEBITS_API Array bitwise_or(const Operand& a, const Operand& b);
/// The bits that are set in exactly one of the operands, which are integers or bools.
SAMEBITS_API Array bitwise_xor(const Operand& a, const Operand& b);
/// An integer or a bool with each bit flipped.
SAMEBITS_API Array bitwise_invert(const Operand& x);
/// The integer `x` shifted left by `count` bits. A negative count, or the width or more, gives 0.
/// @python bitwise_left_shift(x1, x2, /)
SAMEBITS_API Array bitwise_left_shift(const Operand& x, const Operand& count);
/// The integer `x` shifted right by `count` bits, keeping its sign. A negative count, or the width or more,
/// gives 0, or -1 if `x` is negative.
/// @python bitwise_right_shift(x1, x2, /)
SAMEBITS_API Array bitwise_right_shift(const Operand& x, const Operand& count);
/// The upper half of the full product, for uint32 and uint64.
/// >>> sb.multiply_high(sb.asarray(2**31, dtype=sb.uint32), 6).item()
/// 3
SAMEBITS_API Array multiply_high(const Operand& a, const Operand& b);

}  // namespace samebits
