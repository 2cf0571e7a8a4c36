#include <algorithm>
#include <utility>

#include "core/fail.h"
#include "host/lanes.h"

namespace samebits::host {
namespace {

// Every element fits with room to spare, so only products need care about overflow.
using Wide = __int128_t;
using UnsignedWide = __uint128_t;

Wide floor_divide(Wide a, Wide b) {
  if (b == 0) return 0;
  const bool was_rounded_up = a % b != 0 && (a < 0) != (b < 0);
  return a / b - (was_rounded_up ? 1 : 0);
}

Wide wrapping_product(Wide a, Wide b) {
  return static_cast<std::uint64_t>(a) * static_cast<std::uint64_t>(b);
}

Wide power(Wide base, Wide exponent) {
  if (exponent < 0) {
    if (base != 1 && base != -1) return 0;
    exponent = -exponent;
  }
  Wide result = 1;
  for (; exponent != 0; exponent /= 2) {
    if (exponent % 2 != 0) result = wrapping_product(result, base);
    base = wrapping_product(base, base);
  }
  return result;
}

}  // namespace

void evaluate_integers(Op op, DType operand, const Arguments& arguments, std::span<std::uint64_t> results) {
  const int width = bit_width(operand);
  const bool is_signed = is_signed_integer(operand);
  const std::uint64_t mask = operand == DType::Bool ? 1 : bit_mask(operand);
  const std::uint64_t* first = arguments[0];
  const std::uint64_t* second = arguments[info(op).arity - 1];

  const auto read = [=](std::uint64_t bits) {
    return is_signed ? Wide{sign_extend(bits, width)} : Wide{bits};
  };
  const auto each = [&](auto function) {
    for (std::size_t i = 0; i < results.size(); ++i) {
      results[i] = static_cast<std::uint64_t>(function(read(first[i]), read(second[i]))) & mask;
    }
  };
  const auto shift_count = [=](Wide count) {
    return count < 0 || count > width ? width : static_cast<int>(count);
  };

  switch (op) {
    case Op::Add: return each([](Wide a, Wide b) { return a + b; });
    case Op::Subtract: return each([](Wide a, Wide b) { return a - b; });
    case Op::Multiply: return each(wrapping_product);
    case Op::Negative: return each([](Wide a, Wide) { return -a; });
    case Op::Abs: return each([](Wide a, Wide) { return a < 0 ? -a : a; });
    case Op::Minimum: return each([](Wide a, Wide b) { return std::min(a, b); });
    case Op::Maximum: return each([](Wide a, Wide b) { return std::max(a, b); });
    case Op::FloorDivide: return each(floor_divide);
    case Op::Remainder: return each([](Wide a, Wide b) { return b == 0 ? 0 : a - b * floor_divide(a, b); });
    case Op::Pow: return each(power);
    case Op::Equal: return each([](Wide a, Wide b) { return a == b; });
    case Op::NotEqual: return each([](Wide a, Wide b) { return a != b; });
    case Op::Less: return each([](Wide a, Wide b) { return a < b; });
    case Op::LessEqual: return each([](Wide a, Wide b) { return a <= b; });
    case Op::Greater: return each([](Wide a, Wide b) { return a > b; });
    case Op::GreaterEqual: return each([](Wide a, Wide b) { return a >= b; });
    case Op::And: return each([](Wide a, Wide b) { return a & b; });
    case Op::Or: return each([](Wide a, Wide b) { return a | b; });
    case Op::Xor: return each([](Wide a, Wide b) { return a ^ b; });
    case Op::Not: return each([](Wide a, Wide) { return ~a; });
    case Op::ShiftLeft:
    case Op::RawShiftLeft:
      return each([&](Wide a, Wide b) { return static_cast<UnsignedWide>(a) << shift_count(b); });
    case Op::ShiftRight:
    case Op::RawShiftRight: return each([&](Wide a, Wide b) { return a >> shift_count(b); });
    case Op::MultiplyHigh:
      return each([=](Wide a, Wide b) {
        return (static_cast<UnsignedWide>(a) * static_cast<UnsignedWide>(b)) >> width;
      });
    // A zero divisor is outside their domain, but must not trap in a lane whose result is discarded.
    case Op::Quotient: return each([](Wide a, Wide b) { return b == 0 ? 0 : a / b; });
    case Op::Residue: return each([](Wide a, Wide b) { return b == 0 ? 0 : a % b; });
    default: fail<TypeError>(op, " does not take ", operand);
  }
}

}  // namespace samebits::host
