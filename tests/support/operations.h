#pragma once

#include <span>
#include <string_view>

#include "samebits/array.h"

/// The public elementwise functions by name, for tests that sweep over them.
namespace samebits::test {

template <class... Operands>
struct Operation {
  std::string_view name;
  Array (*apply)(const Operands&...);
  /// An elementary function: long, and so slow to compile.
  bool is_elementary = false;
};

using UnaryOperation = Operation<Operand>;
using BinaryOperation = Operation<Operand, Operand>;

// `signbit` and `copysign` see every NaN as positive, since the sign of a computed NaN is unspecified.
std::span<const UnaryOperation> unary_operations();
std::span<const BinaryOperation> binary_operations();

}  // namespace samebits::test
