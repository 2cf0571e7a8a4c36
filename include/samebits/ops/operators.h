#pragma once

#include <concepts>

#include "samebits/array.h"
#include "samebits/ops/elementwise.h"

namespace samebits {

/// An operator needs an array on one side, so that arithmetic on Dim and Scalar stays on the host.
template <class A, class B>
concept ArrayOperands = (std::same_as<A, Array> && std::convertible_to<const B&, Operand>) ||
                        (std::same_as<B, Array> && std::convertible_to<const A&, Operand>);

#define SAMEBITS_OPERATOR(symbol, function)       \
  template <class A, class B>                     \
    requires ArrayOperands<A, B>                  \
  Array operator symbol(const A& a, const B& b) { \
    return function(a, b);                        \
  }

SAMEBITS_OPERATOR(+, add)
SAMEBITS_OPERATOR(-, subtract)
SAMEBITS_OPERATOR(*, multiply)
SAMEBITS_OPERATOR(/, divide)
SAMEBITS_OPERATOR(%, remainder)
SAMEBITS_OPERATOR(&, bitwise_and)
SAMEBITS_OPERATOR(|, bitwise_or)
SAMEBITS_OPERATOR(^, bitwise_xor)
SAMEBITS_OPERATOR(<<, bitwise_left_shift)
SAMEBITS_OPERATOR(>>, bitwise_right_shift)
SAMEBITS_OPERATOR(==, equal)
SAMEBITS_OPERATOR(!=, not_equal)
SAMEBITS_OPERATOR(<, less)
SAMEBITS_OPERATOR(<=, less_equal)
SAMEBITS_OPERATOR(>, greater)
SAMEBITS_OPERATOR(>=, greater_equal)

#undef SAMEBITS_OPERATOR

inline Array operator+(const Array& x) { return positive(x); }
inline Array operator-(const Array& x) { return negative(x); }
inline Array operator~(const Array& x) { return bitwise_invert(x); }

}  // namespace samebits
