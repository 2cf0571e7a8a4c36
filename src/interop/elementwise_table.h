#pragma once

#include "samebits/ops/elementwise.h"

// The elementwise operations by name, for the C API and the Python module.
namespace samebits::interop {

template <class... Operands>
struct NamedOperation {
  const char* name;
  Array (*function)(const Operands&...);
};

#define SAMEBITS_NAMED(function) {#function, function}

inline constexpr NamedOperation<Operand> kUnaryOperations[] = {
    SAMEBITS_NAMED(negative),
    SAMEBITS_NAMED(positive),
    SAMEBITS_NAMED(abs),
    SAMEBITS_NAMED(square),
    SAMEBITS_NAMED(sign),
    SAMEBITS_NAMED(real),
    SAMEBITS_NAMED(conj),
    SAMEBITS_NAMED(floor),
    SAMEBITS_NAMED(ceil),
    SAMEBITS_NAMED(trunc),
    SAMEBITS_NAMED(round),
    SAMEBITS_NAMED(reciprocal),
    SAMEBITS_NAMED(sqrt),
    SAMEBITS_NAMED(rsqrt),
    SAMEBITS_NAMED(exp),
    SAMEBITS_NAMED(expm1),
    SAMEBITS_NAMED(log),
    SAMEBITS_NAMED(log1p),
    SAMEBITS_NAMED(log2),
    SAMEBITS_NAMED(log10),
    SAMEBITS_NAMED(sin),
    SAMEBITS_NAMED(cos),
    SAMEBITS_NAMED(tan),
    SAMEBITS_NAMED(asin),
    SAMEBITS_NAMED(acos),
    SAMEBITS_NAMED(atan),
    SAMEBITS_NAMED(sinh),
    SAMEBITS_NAMED(cosh),
    SAMEBITS_NAMED(tanh),
    SAMEBITS_NAMED(asinh),
    SAMEBITS_NAMED(acosh),
    SAMEBITS_NAMED(atanh),
    SAMEBITS_NAMED(erf),
    SAMEBITS_NAMED(erfinv),
    SAMEBITS_NAMED(sigmoid),
    SAMEBITS_NAMED(isnan),
    SAMEBITS_NAMED(isinf),
    SAMEBITS_NAMED(isfinite),
    SAMEBITS_NAMED(signbit),
    SAMEBITS_NAMED(logical_not),
    SAMEBITS_NAMED(bitwise_invert),
};

inline constexpr NamedOperation<Operand, Operand> kBinaryOperations[] = {
    SAMEBITS_NAMED(add),
    SAMEBITS_NAMED(subtract),
    SAMEBITS_NAMED(multiply),
    SAMEBITS_NAMED(floor_divide),
    SAMEBITS_NAMED(remainder),
    SAMEBITS_NAMED(pow),
    SAMEBITS_NAMED(minimum),
    SAMEBITS_NAMED(maximum),
    SAMEBITS_NAMED(divide),
    SAMEBITS_NAMED(atan2),
    SAMEBITS_NAMED(hypot),
    SAMEBITS_NAMED(logaddexp),
    SAMEBITS_NAMED(copysign),
    SAMEBITS_NAMED(nextafter),
    SAMEBITS_NAMED(equal),
    SAMEBITS_NAMED(not_equal),
    SAMEBITS_NAMED(less),
    SAMEBITS_NAMED(less_equal),
    SAMEBITS_NAMED(greater),
    SAMEBITS_NAMED(greater_equal),
    SAMEBITS_NAMED(logical_and),
    SAMEBITS_NAMED(logical_or),
    SAMEBITS_NAMED(logical_xor),
    SAMEBITS_NAMED(bitwise_and),
    SAMEBITS_NAMED(bitwise_or),
    SAMEBITS_NAMED(bitwise_xor),
    SAMEBITS_NAMED(bitwise_left_shift),
    SAMEBITS_NAMED(bitwise_right_shift),
    SAMEBITS_NAMED(multiply_high),
};

#undef SAMEBITS_NAMED

}  // namespace samebits::interop
