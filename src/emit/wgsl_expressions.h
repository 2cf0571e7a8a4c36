#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "core/op.h"
#include "core/target.h"

/// WGSL for scalar types, constants and operations. A float is held as its bits, where drivers leave it
/// alone.
namespace samebits::emit {

std::string_view wgsl_type(DType dtype);
std::string wgsl_constant(DType dtype, std::uint64_t bits);
/// The same value, XORed with a zero that arrives at run time, so that a driver knows nothing about it.
std::string wgsl_opaque(DType dtype, const std::string& value);

/// `operand` is the operation's T. The arguments are names or constants, and a shift's count is a u32.
std::string wgsl_operation(Op op, DType operand, DType result, std::span<const std::string> arguments,
                           const Target& target);

}  // namespace samebits::emit
