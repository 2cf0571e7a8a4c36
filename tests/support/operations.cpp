#include "support/operations.h"

#include "samebits/ops.h"

namespace samebits::test {
namespace {

Operand without_nan(const Operand& x) {
  if (x.is_array()) return where(isnan(x), true, x);
  return x.scalar() == x.scalar() ? x : Operand(1.0);  // NOLINT(misc-redundant-expression): a test for NaN
}

constexpr UnaryOperation kUnary[] = {
    {"signbit", [](const Operand& x) { return signbit(without_nan(x)); }},
    {"negative", negative},
    {"positive", positive},
    {"abs", abs},
    {"square", square},
    {"sign", sign},
    {"floor", floor},
    {"ceil", ceil},
    {"trunc", trunc},
    {"round", round},
    {"reciprocal", reciprocal},
    {"sqrt", sqrt},
    {"isnan", isnan},
    {"isinf", isinf},
    {"isfinite", isfinite},
    {"logical_not", logical_not},
    {"bitwise_invert", bitwise_invert},
    {"rsqrt", rsqrt, true},
    {"exp", exp, true},
    {"expm1", expm1, true},
    {"log", log, true},
    {"log1p", log1p, true},
    {"log2", log2, true},
    {"log10", log10, true},
    {"sin", sin, true},
    {"cos", cos, true},
    {"tan", tan, true},
    {"asin", asin, true},
    {"acos", acos, true},
    {"atan", atan, true},
    {"sinh", sinh, true},
    {"cosh", cosh, true},
    {"tanh", tanh, true},
    {"asinh", asinh, true},
    {"acosh", acosh, true},
    {"atanh", atanh, true},
    {"erf", erf, true},
    {"erfinv", erfinv, true},
    {"sigmoid", sigmoid, true},
};

constexpr BinaryOperation kBinary[] = {
    {"copysign", [](const Operand& a, const Operand& b) { return copysign(a, without_nan(b)); }},
    {"add", add},
    {"subtract", subtract},
    {"multiply", multiply},
    {"divide", divide},
    {"minimum", minimum},
    {"maximum", maximum},
    {"nextafter", nextafter},
    {"equal", equal},
    {"not_equal", not_equal},
    {"less", less},
    {"less_equal", less_equal},
    {"greater", greater},
    {"greater_equal", greater_equal},
    {"logical_and", logical_and},
    {"logical_or", logical_or},
    {"logical_xor", logical_xor},
    {"bitwise_and", bitwise_and},
    {"bitwise_or", bitwise_or},
    {"bitwise_xor", bitwise_xor},
    {"bitwise_left_shift", bitwise_left_shift},
    {"bitwise_right_shift", bitwise_right_shift},
    {"multiply_high", multiply_high},
    {"floor_divide", floor_divide, true},
    {"remainder", remainder, true},
    {"pow", pow, true},
    {"atan2", atan2, true},
    {"hypot", hypot, true},
    {"logaddexp", logaddexp, true},
};

}  // namespace

std::span<const UnaryOperation> unary_operations() { return kUnary; }
std::span<const BinaryOperation> binary_operations() { return kBinary; }

}  // namespace samebits::test
