#pragma once

#include <limits>
#include <numbers>
#include <optional>

#include "samebits/array.h"
#include "samebits/export.h"

// Operands broadcast against each other and are converted to their common type.
namespace samebits {

inline constexpr double inf = std::numeric_limits<double>::infinity();
inline constexpr double nan = std::numeric_limits<double>::quiet_NaN();
inline constexpr double pi = std::numbers::pi;
inline constexpr double e = std::numbers::e;

/// With `saturate`, a value beyond the finite range of `dtype` becomes the nearest one within it.
SAMEBITS_API Array astype(const Array& x, DType dtype, bool saturate = false);
/// The same bits as another dtype of the same width.
SAMEBITS_API Array bitcast(const Array& x, DType dtype);

// Arithmetic on integers, which wrap, and on floats.
SAMEBITS_API Array add(const Operand& a, const Operand& b);
SAMEBITS_API Array subtract(const Operand& a, const Operand& b);
SAMEBITS_API Array multiply(const Operand& a, const Operand& b);
SAMEBITS_API Array floor_divide(const Operand& a, const Operand& b);
SAMEBITS_API Array remainder(const Operand& a, const Operand& b);
SAMEBITS_API Array pow(const Operand& a, const Operand& b);
SAMEBITS_API Array negative(const Operand& x);
SAMEBITS_API Array positive(const Operand& x);
SAMEBITS_API Array abs(const Operand& x);
SAMEBITS_API Array square(const Operand& x);
/// -1, 0 or 1. A zero keeps its sign, and NaN stays NaN.
SAMEBITS_API Array sign(const Operand& x);
/// There are no complex dtypes, so these two return `x`.
SAMEBITS_API Array real(const Operand& x);
SAMEBITS_API Array conj(const Operand& x);

// These leave an integer as it is. `round` takes ties to even.
SAMEBITS_API Array floor(const Operand& x);
SAMEBITS_API Array ceil(const Operand& x);
SAMEBITS_API Array trunc(const Operand& x);
SAMEBITS_API Array round(const Operand& x);

// NaN propagates, and -0 is below +0.
SAMEBITS_API Array minimum(const Operand& a, const Operand& b);
SAMEBITS_API Array maximum(const Operand& a, const Operand& b);
/// `minimum(maximum(x, low), high)`, without the bounds that are absent.
SAMEBITS_API Array clip(const Operand& x, const std::optional<Operand>& low = {},
                        const std::optional<Operand>& high = {});

// Functions of floats. Integers and bools become float32.
SAMEBITS_API Array divide(const Operand& a, const Operand& b);
/// `a * b + c`, rounded once.
SAMEBITS_API Array fma(const Operand& a, const Operand& b, const Operand& c);
SAMEBITS_API Array reciprocal(const Operand& x);
SAMEBITS_API Array sqrt(const Operand& x);
SAMEBITS_API Array rsqrt(const Operand& x);
SAMEBITS_API Array exp(const Operand& x);
SAMEBITS_API Array expm1(const Operand& x);
SAMEBITS_API Array log(const Operand& x);
SAMEBITS_API Array log1p(const Operand& x);
SAMEBITS_API Array log2(const Operand& x);
SAMEBITS_API Array log10(const Operand& x);
SAMEBITS_API Array sin(const Operand& x);
SAMEBITS_API Array cos(const Operand& x);
SAMEBITS_API Array tan(const Operand& x);
SAMEBITS_API Array asin(const Operand& x);
SAMEBITS_API Array acos(const Operand& x);
SAMEBITS_API Array atan(const Operand& x);
SAMEBITS_API Array sinh(const Operand& x);
SAMEBITS_API Array cosh(const Operand& x);
SAMEBITS_API Array tanh(const Operand& x);
SAMEBITS_API Array asinh(const Operand& x);
SAMEBITS_API Array acosh(const Operand& x);
SAMEBITS_API Array atanh(const Operand& x);
SAMEBITS_API Array erf(const Operand& x);
SAMEBITS_API Array erfinv(const Operand& x);
SAMEBITS_API Array sigmoid(const Operand& x);
SAMEBITS_API Array atan2(const Operand& y, const Operand& x);
SAMEBITS_API Array hypot(const Operand& a, const Operand& b);
SAMEBITS_API Array logaddexp(const Operand& a, const Operand& b);
SAMEBITS_API Array copysign(const Operand& magnitude, const Operand& sign);
SAMEBITS_API Array nextafter(const Operand& from, const Operand& toward);

// Tests, which give bool.
SAMEBITS_API Array equal(const Operand& a, const Operand& b);
SAMEBITS_API Array not_equal(const Operand& a, const Operand& b);
SAMEBITS_API Array less(const Operand& a, const Operand& b);
SAMEBITS_API Array less_equal(const Operand& a, const Operand& b);
SAMEBITS_API Array greater(const Operand& a, const Operand& b);
SAMEBITS_API Array greater_equal(const Operand& a, const Operand& b);
SAMEBITS_API Array isnan(const Operand& x);
SAMEBITS_API Array isinf(const Operand& x);
SAMEBITS_API Array isfinite(const Operand& x);
SAMEBITS_API Array signbit(const Operand& x);

/// `a` where the condition holds, else `b`. Only `a` and `b` are promoted.
SAMEBITS_API Array where(const Operand& condition, const Operand& a, const Operand& b);

// Any value but zero counts as true.
SAMEBITS_API Array logical_and(const Operand& a, const Operand& b);
SAMEBITS_API Array logical_or(const Operand& a, const Operand& b);
SAMEBITS_API Array logical_xor(const Operand& a, const Operand& b);
SAMEBITS_API Array logical_not(const Operand& x);

// On integers; the first four also on bools.
SAMEBITS_API Array bitwise_and(const Operand& a, const Operand& b);
SAMEBITS_API Array bitwise_or(const Operand& a, const Operand& b);
SAMEBITS_API Array bitwise_xor(const Operand& a, const Operand& b);
SAMEBITS_API Array bitwise_invert(const Operand& x);
SAMEBITS_API Array bitwise_left_shift(const Operand& x, const Operand& count);
SAMEBITS_API Array bitwise_right_shift(const Operand& x, const Operand& count);
/// The upper half of the full product, for uint32 and uint64.
SAMEBITS_API Array multiply_high(const Operand& a, const Operand& b);

}  // namespace samebits
