#include "host/scalar.h"

#include <utility>

#include "core/fail.h"
#include "host/lanes.h"

namespace samebits::host {

void evaluate_lanes(Op op, DType operand, DType result, const Arguments& arguments,
                    std::span<std::uint64_t> results) {
  const auto [a, b, c] = arguments;
  switch (op) {
    case Op::Where:
      for (std::size_t i = 0; i < results.size(); ++i) results[i] = a[i] != 0 ? b[i] : c[i];
      return;
    case Op::Bitcast:
      for (std::size_t i = 0; i < results.size(); ++i) results[i] = a[i];
      return;
    case Op::SaturatingCast:
      for (std::size_t i = 0; i < results.size(); ++i) results[i] = saturating_cast(a[i], operand, result);
      return;
    case Op::Cast:
    case Op::RawCast: cast_lanes(operand, result, a, results); return;
    default: (is_float(operand) ? evaluate_floats : evaluate_integers)(op, operand, arguments, results);
  }
}

std::uint64_t evaluate(Op op, DType operand, DType result, std::span<const std::uint64_t> arguments) {
  Arguments pointers{};
  for (int i = 0; i < info(op).arity; ++i) pointers[i] = &arguments[i];
  std::uint64_t bits = 0;
  evaluate_lanes(op, operand, result, pointers, {&bits, 1});
  return bits;
}

std::uint64_t cast(std::uint64_t bits, DType from, DType to) {
  cast_lanes(from, to, &bits, {&bits, 1});
  return bits;
}

namespace {

template <class Integer>
std::uint64_t bits_of_integer(Integer integer, DType dtype) {
  if (is_integer(dtype) && (std::cmp_less(integer, sign_extend(lowest_bits(dtype), bit_width(dtype))) ||
                            std::cmp_greater(integer, highest_bits(dtype)))) {
    fail<ValueError>("the integer ", integer, " does not fit in ", dtype);
  }
  return cast(static_cast<std::uint64_t>(integer), dtype_of<Integer>, dtype);
}

}  // namespace

std::uint64_t bits_of(std::int64_t integer, DType dtype) { return bits_of_integer(integer, dtype); }
std::uint64_t bits_of(std::uint64_t integer, DType dtype) { return bits_of_integer(integer, dtype); }
std::uint64_t bits_of(double real, DType dtype) { return cast(to_bits(real), DType::Float64, dtype); }

std::uint64_t bits_of(const symbolic::Number& number, symbolic::Bindings bindings, DType dtype) {
  if (const symbolic::Expr* integer = number.integer()) return bits_of(integer->evaluate(bindings), dtype);
  return bits_of(number.evaluate(bindings), dtype);
}

std::uint32_t packed_dot(std::uint32_t a, bool is_signed, std::uint32_t b, std::uint32_t accumulator) {
  for (int i = 0; i < 4; ++i, a >>= 8U, b >>= 8U) {
    accumulator += (is_signed ? static_cast<std::int8_t>(a) : static_cast<std::uint8_t>(a)) *
                   static_cast<std::int8_t>(b);
  }
  return accumulator;
}

}  // namespace samebits::host
