#include "emit/c_family/syntax.h"

#include <algorithm>
#include <bit>
#include <charconv>

#include "core/fail.h"
#include "core/float_mode.h"
#include "math/narrow_dtypes.h"
#include "math/scalar.h"

namespace samebits::emit::c_family {
namespace {

template <class... Format>
std::string characters(Format... format) {
  std::array<char, 32> digits{};
  return {digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), format...).ptr};
}

std::string hexadecimal(std::uint64_t bits) { return "0x" + characters(bits, 16); }

bool is_plain_number(const std::string& text) {
  return std::ranges::all_of(text, [](char c) { return c >= '0' && c <= '9'; });
}

[[noreturn]] void reject(Op op, DType dtype) {
  fail<KernelError>(op, " on ", dtype, " has no spelling; the kernel was not legalised for this target");
}

/// The operations that read the same for every type.
std::string_view common_pattern(Op op) {
  switch (op) {
    case Op::Equal: return "$0 == $1";
    case Op::NotEqual: return "$0 != $1";
    case Op::Less: return "$0 < $1";
    case Op::LessEqual: return "$0 <= $1";
    case Op::Greater: return "$0 > $1";
    case Op::GreaterEqual: return "$0 >= $1";
    case Op::Where: return "$0 ? $1 : $2";
    default: return {};
  }
}

std::string on_bools(Op op, std::span<const std::string> operands) {
  switch (op) {
    case Op::And: return expand("$0 && $1", operands);
    case Op::Or: return expand("$0 || $1", operands);
    case Op::Xor: return expand("$0 != $1", operands);
    case Op::Not: return expand("!$0", operands);
    default: reject(op, DType::Bool);
  }
}

}  // namespace

std::string Syntax::type(DType dtype, int lanes) const {
  const std::string_view scalar = dialect_.types[static_cast<int>(dtype)];
  if (scalar.empty()) fail<KernelError>(dialect_.name, " has no type for ", dtype);
  return lanes == 1 ? cat(scalar) : cat(scalar, 'x', lanes);
}

std::string Syntax::chunk(int bytes) const {
  const auto size = static_cast<unsigned>(bytes);
  if (size < 2 || size > 16 || !std::has_single_bit(size)) {
    fail<KernelError>(dialect_.name, " has no access of ", bytes, " bytes");
  }
  return cat(dialect_.chunks[std::countr_zero(size) - 1]);
}

std::string Syntax::literal(DType dtype, std::uint64_t bits) const {
  if (dtype == DType::Bool) return bits != 0 ? "true" : "false";
  const int width = bit_width(dtype);
  const std::string_view size_suffix = width == 64 ? dialect_.int64_suffix : "";
  const auto typed = [&](DType as, const std::string& number) {
    if (width < 32) return cat(type(as), '(', number, ')');
    return cat(number, is_unsigned_integer(as) ? "u" : "", size_suffix);
  };
  const DType twin = unsigned_twin(dtype);
  if (is_float(dtype)) return bitcast(dtype, twin, typed(twin, hexadecimal(bits)));
  if (dtype == twin) return typed(dtype, bits < 0xFFF ? cat(bits) : hexadecimal(bits));
  // C has no literal for the least integer: it reads as the negation of one that is too large.
  if (bits == lowest_bits(dtype)) return cast(dtype, twin, typed(twin, hexadecimal(bits)));
  return typed(dtype, cat(static_cast<std::int64_t>(bits << (64 - width)) >> (64 - width)));
}

std::string Syntax::cast(DType to, DType from, const std::string& value) const {
  if (to == from) return value;
  if (to == DType::UInt32 && is_plain_number(value)) return value + 'u';
  return cat(type(to), '(', value, ')');
}

std::string Syntax::bitcast(DType to, DType from, const std::string& value) const {
  if (is_integer(to) && is_integer(from)) return cast(to, from, value);
  return bitcast(type(to), type(from), value);
}

std::string Syntax::bitcast(const std::string& to, const std::string& from, const std::string& value) const {
  return to == from ? value : fill(dialect_.bitcast, to, value);
}

std::string Syntax::from_low_bits(DType to, DType from, const std::string& value) const {
  if (!is_float(to)) return cast(to, from, value);
  return bitcast(to, unsigned_twin(to), cast(unsigned_twin(to), from, value));
}

std::string Syntax::operation(Op op, DType operand, DType result,
                              std::span<const std::string> operands) const {
  for (const Spelling& spelling : dialect_.spellings) {
    if (spelling.op == op && spelling.result == result) return expand(spelling.pattern, operands);
  }
  if (op == Op::Cast || op == Op::RawCast) return cast(result, operand, operands[0]);
  if (op == Op::Bitcast) return bitcast(result, operand, operands[0]);
  if (const std::string_view pattern = common_pattern(op); !pattern.empty()) return expand(pattern, operands);
  if (operand == DType::Bool) return on_bools(op, operands);
  return is_float(operand) ? on_floats(op, operand, operands) : on_integers(op, operand, operands);
}

std::string Syntax::on_floats(Op op, DType dtype, std::span<const std::string> operands) const {
  const auto call = [&](std::string_view function) {
    if (is_narrow_float(dtype)) reject(op, dtype);
    return cat(fill(dtype == DType::Float32 ? dialect_.float32_math : dialect_.float64_math, function), '(',
               join(operands), ')');
  };
  switch (op) {
    case Op::Add: return expand("$0 + $1", operands);
    case Op::Subtract: return expand("$0 - $1", operands);
    case Op::Multiply: return expand("$0 * $1", operands);
    case Op::Divide: return expand("$0 / $1", operands);
    case Op::Negative: return expand("-$0", operands);
    case Op::IsNan: return expand("$0 != $0", operands);
    case Op::Abs: return call("fabs");
    case Op::Sqrt: return call("sqrt");
    case Op::Fma: return call("fma");
    case Op::Floor: return call("floor");
    case Op::Ceil: return call("ceil");
    case Op::Trunc: return call("trunc");
    case Op::Round: return call("rint");
    default: reject(op, dtype);
  }
}

std::string Syntax::on_integers(Op op, DType dtype, std::span<const std::string> operands) const {
  // What can overflow is computed unsigned, and wide enough that C does not promote it to a signed int.
  const auto wrapping = [&](std::string_view pattern) {
    const DType wide = bit_width(dtype) == 64 ? DType::UInt64 : DType::UInt32;
    std::vector<std::string> converted;
    for (const std::string& operand : operands) converted.push_back(cast(wide, dtype, operand));
    return cast(dtype, wide, expand(pattern, converted));
  };
  const auto exact = [&](std::string_view pattern) {
    return cast(dtype, bit_width(dtype) < 32 ? DType::Int32 : dtype, expand(pattern, operands));
  };
  switch (op) {
    case Op::Add: return wrapping("$0 + $1");
    case Op::Subtract: return wrapping("$0 - $1");
    case Op::Multiply: return wrapping("$0 * $1");
    case Op::Negative: return wrapping("0u - $0");
    case Op::RawShiftLeft: return wrapping("$0 << $1");
    case Op::Abs:
      if (is_unsigned_integer(dtype)) return operands[0];
      return fill("$0 < 0 ? $1 : $0", operands[0], wrapping("0u - $0"));
    case Op::Minimum: return expand("$0 < $1 ? $0 : $1", operands);
    case Op::Maximum: return expand("$0 > $1 ? $0 : $1", operands);
    case Op::And: return exact("$0 & $1");
    case Op::Or: return exact("$0 | $1");
    case Op::Xor: return exact("$0 ^ $1");
    case Op::Not: return exact("~$0");
    case Op::RawShiftRight: return exact("$0 >> $1");
    case Op::Quotient: return exact("$0 / $1");
    case Op::Residue: return exact("$0 % $1");
    default: reject(op, dtype);
  }
}

std::string decimal(DType dtype, std::uint64_t bits) {
  const StandardFloatMode mode;
  if (dtype == DType::Float64) return characters(std::bit_cast<double>(bits));
  const auto code = static_cast<std::uint32_t>(bits);
  if (dtype == DType::Float32) return characters(std::bit_cast<float>(code));
  return characters(math::widen(math::Scalar<std::uint32_t>(code), math::format_of(dtype)).value());
}

}  // namespace samebits::emit::c_family
