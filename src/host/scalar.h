#pragma once

#include <cstdint>
#include <span>

#include "core/op.h"
#include "symbolic/number.h"

/// The meaning of each operation on single elements, held as zero-extended bits. Callers set
/// StandardFloatMode.
namespace samebits::host {

/// `operand` is the operation's T. Covers the MACHINE operations too, where they are defined.
std::uint64_t evaluate(Op op, DType operand, DType result, std::span<const std::uint64_t> arguments);

std::uint64_t cast(std::uint64_t bits, DType from, DType to);

// A plain number in a dtype. An integer that an integer dtype cannot hold is a ValueError that names both.
std::uint64_t bits_of(std::int64_t integer, DType dtype);
std::uint64_t bits_of(std::uint64_t integer, DType dtype);
std::uint64_t bits_of(double real, DType dtype);
std::uint64_t bits_of(const symbolic::Number& number, symbolic::Bindings bindings, DType dtype);

/// The accumulator plus the four products of a's bytes with b's signed ones, wrapping at 32 bits.
std::uint32_t packed_dot(std::uint32_t a, bool is_signed, std::uint32_t b, std::uint32_t accumulator);

}  // namespace samebits::host
