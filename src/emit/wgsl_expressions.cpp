#include "emit/wgsl_expressions.h"

#include <array>
#include <bit>
#include <charconv>

#include "core/fail.h"

namespace samebits::emit {
namespace {

using Arguments = std::span<const std::string>;

// The suffix of the library's functions.
std::string_view suffix(DType dtype) {
  if (dtype == DType::Float32) return "f32";
  return dtype == DType::Float64 ? "f64" : wgsl_type(dtype);
}

std::string hexadecimal(std::uint64_t bits) {
  std::array<char, 16> digits{};
  return "0x" + std::string(digits.data(), std::to_chars(digits.begin(), digits.end(), bits, 16).ptr);
}

template <class Float, class Bits>
std::string shortest(std::uint64_t bits) {
  std::array<char, 32> digits{};
  const auto value = std::bit_cast<Float>(static_cast<Bits>(bits));
  return {digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr};
}

std::string signed_constant(std::int64_t value, bool is_lowest, DType dtype) {
  // A literal has no sign, so the lowest value cannot be written as one.
  if (is_lowest) return cat(wgsl_type(dtype), '(', value + 1, " - 1)");
  const std::string literal = cat(value, dtype == DType::Int64 ? "li" : "i");
  return value < 0 ? cat('(', literal, ')') : literal;
}

// Changes the width first, which extends by the source's signedness, and then the signedness.
std::string integer_cast(DType from, DType to, std::string value) {
  if (from == DType::Bool)
    return cat("select(", wgsl_constant(to, 0), ", ", wgsl_constant(to, 1), ", ", value, ')');
  const DType resized = integer_dtype(bit_width(to), is_signed_integer(from));
  if (resized != from) value = cat(wgsl_type(resized), '(', value, ')');
  // Mesa 22 wrongly compares an int64 with a constant if it can see that the value was widened.
  if (bit_width(to) > bit_width(from)) value = wgsl_opaque(resized, value);
  return resized == to ? value : cat("bitcast<", wgsl_type(to), ">(", value, ')');
}

std::string conversion(Op op, DType from, DType to, const std::string& value) {
  if (op == Op::Bitcast) {
    return wgsl_type(from) == wgsl_type(to) ? value : cat("bitcast<", wgsl_type(to), ">(", value, ')');
  }
  if (op == Op::RawCast) return cat(wgsl_type(to), "(opaque_", suffix(from), '(', value, ", 0))");
  if (is_float(to)) return cat(suffix(to), "_from_", suffix(from), '(', value, ')');
  return integer_cast(from, to, value);
}

// Which of the library's versions of the operation suits the target.
std::string_view version(Op op, DType dtype, const Target& target) {
  const auto has = [&](DType wide) { return target.support(wide).arithmetic == Support::Native; };
  switch (op) {
    case Op::Add:
    case Op::Subtract:
    case Op::Multiply: return target.keeps_fma_chains ? "chained_" : "";
    case Op::Fma:
      if (target.has_exact_fma) return target.keeps_fma_chains ? "chained_" : "";
      return dtype == DType::Float32 && has(DType::Float64) ? "widened_" : "exact_";
    case Op::MultiplyHigh: return dtype == DType::UInt32 && has(DType::UInt64) ? "widened_" : "";
    default: return "";
  }
}

std::string library_call(Op op, DType dtype, Arguments arguments, const Target& target) {
  return cat(version(op, dtype, target), op, '_', suffix(dtype), '(', join(arguments), ')');
}

std::string_view infix(Op op, DType dtype) {
  switch (op) {
    case Op::Add: return "+";
    case Op::Subtract: return "-";
    case Op::Multiply: return "*";
    case Op::Quotient: return "/";
    case Op::And: return "&";
    case Op::Or: return "|";
    case Op::Xor: return dtype == DType::Bool ? "!=" : "^";
    case Op::Equal: return "==";
    case Op::NotEqual: return "!=";
    case Op::Less: return "<";
    case Op::LessEqual: return "<=";
    case Op::Greater: return ">";
    case Op::GreaterEqual: return ">=";
    default: fail<KernelError>("WGSL has no ", op, " on ", dtype);
  }
}

std::string integer_operation(Op op, DType dtype, Arguments x, const Target& target) {
  switch (op) {
    case Op::Negative: return cat("0 - ", x[0]);
    case Op::Not: return cat(dtype == DType::Bool ? '!' : '~', x[0]);
    case Op::Abs: return cat("abs(", x[0], ')');
    case Op::Minimum: return cat("min(", join(x), ')');
    case Op::Maximum: return cat("max(", join(x), ')');
    case Op::RawShiftLeft: return cat(x[0], " << ", x[1]);
    case Op::RawShiftRight: return cat(x[0], " >> ", x[1]);
    case Op::Residue:
    case Op::MultiplyHigh: return library_call(op, dtype, x, target);
    default: return cat(x[0], ' ', infix(op, dtype), ' ', x[1]);
  }
}

}  // namespace

std::string_view wgsl_type(DType dtype) {
  switch (dtype) {
    case DType::Bool: return "bool";
    case DType::Int32: return "i32";
    case DType::Int64: return "i64";
    case DType::UInt32:
    case DType::Float32: return "u32";
    case DType::UInt64:
    case DType::Float64: return "u64";
    default: fail<KernelError>("WGSL has no ", dtype);
  }
}

std::string wgsl_constant(DType dtype, std::uint64_t bits) {
  const auto decimal_if_small = [&] { return bits < 0x10000 ? cat(bits) : hexadecimal(bits); };
  switch (dtype) {
    case DType::Bool: return bits != 0 ? "true" : "false";
    case DType::Int32: return signed_constant(static_cast<std::int32_t>(bits), bits == 1ULL << 31, dtype);
    case DType::Int64: return signed_constant(static_cast<std::int64_t>(bits), bits == 1ULL << 63, dtype);
    case DType::UInt32: return decimal_if_small() + "u";
    case DType::UInt64: return decimal_if_small() + "lu";
    case DType::Float32: return cat(hexadecimal(bits), "u /* ", shortest<float, std::uint32_t>(bits), " */");
    case DType::Float64:
      return cat(hexadecimal(bits), "lu /* ", shortest<double, std::uint64_t>(bits), " */");
    default: fail<KernelError>("WGSL has no ", dtype);
  }
}

std::string wgsl_opaque(DType dtype, const std::string& value) {
  // A sum, since the library's own XOR with the same zero would undo another.
  return cat('(', value, " + ", wgsl_type(dtype), "(launch.zeros[0]))");
}

std::string wgsl_operation(Op op, DType operand, DType result, Arguments arguments, const Target& target) {
  if (op == Op::Where) return cat("select(", arguments[2], ", ", arguments[1], ", ", arguments[0], ')');
  if (names_its_result(op)) return conversion(op, operand, result, arguments[0]);
  if (is_float(operand)) return library_call(op, operand, arguments, target);
  return integer_operation(op, operand, arguments, target);
}

}  // namespace samebits::emit
