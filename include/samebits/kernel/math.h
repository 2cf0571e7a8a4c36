#pragma once

#include <cstdint>

#include "samebits/kernel/value.h"

/// Casts and elementwise functions. Each gives the bits that the array operation of its name does.
namespace samebits::lang {

template <class U, Typed X>
Value<U, X::kLanes> cast(const X& x) {
  return Value<U, X::kLanes>(recording::convert("astype", x.get().handle(), dtype_of<U>));
}

/// Clamps to the finite range of U.
template <class U, Typed X>
Value<U, X::kLanes> saturating_cast(const X& x) {
  return Value<U, X::kLanes>(recording::convert("saturating_astype", x.get().handle(), dtype_of<U>));
}

template <class U, Typed X>
Value<U, X::kLanes> bitcast(const X& x) {
  static_assert(sizeof(U) == sizeof(typename X::Type), "a bitcast keeps the width");
  return Value<U, X::kLanes>(recording::convert("bitcast", x.get().handle(), dtype_of<U>));
}

/// Computes both branches, and picks one for each lane.
template <Typed Condition, class A, class B>
  requires Terms<A, B>
auto where(const Condition& condition, const A& a, const B& b) {
  constexpr int kLanes = std::max(Condition::kLanes, Common<A, B>::kLanes);
  using Result = Value<typename Common<A, B>::Type, kLanes>;
  return Result(recording::apply(
      "where", {Value<bool, kLanes>(condition).handle(), Result(a).handle(), Result(b).handle()}));
}

template <class A, class B, class C>
  requires Terms<A, B, C>
auto fma(const A& a, const B& b, const C& c) {
  return recording::compute("fma", a, b, c);
}

#define SAMEBITS_UNARY(name, form) \
  auto name(const Typed auto& x) { return recording::form(#name, x); }
#define SAMEBITS_BINARY(name)               \
  template <class A, class B>               \
    requires Terms<A, B>                    \
  auto name(const A& a, const B& b) {       \
    return recording::compute(#name, a, b); \
  }
SAMEBITS_UNARY(abs, compute)
SAMEBITS_UNARY(sqrt, compute)
SAMEBITS_UNARY(floor, compute)
SAMEBITS_UNARY(ceil, compute)
SAMEBITS_UNARY(trunc, compute)
SAMEBITS_UNARY(round, compute)
SAMEBITS_UNARY(rsqrt, compute)
SAMEBITS_UNARY(exp, compute)
SAMEBITS_UNARY(expm1, compute)
SAMEBITS_UNARY(log, compute)
SAMEBITS_UNARY(log1p, compute)
SAMEBITS_UNARY(log2, compute)
SAMEBITS_UNARY(log10, compute)
SAMEBITS_UNARY(sin, compute)
SAMEBITS_UNARY(cos, compute)
SAMEBITS_UNARY(tan, compute)
SAMEBITS_UNARY(asin, compute)
SAMEBITS_UNARY(acos, compute)
SAMEBITS_UNARY(atan, compute)
SAMEBITS_UNARY(sinh, compute)
SAMEBITS_UNARY(cosh, compute)
SAMEBITS_UNARY(tanh, compute)
SAMEBITS_UNARY(asinh, compute)
SAMEBITS_UNARY(acosh, compute)
SAMEBITS_UNARY(atanh, compute)
SAMEBITS_UNARY(erf, compute)
SAMEBITS_UNARY(erfinv, compute)
SAMEBITS_UNARY(sigmoid, compute)
SAMEBITS_UNARY(isnan, test)
SAMEBITS_UNARY(isinf, test)
SAMEBITS_UNARY(isfinite, test)
SAMEBITS_UNARY(signbit, test)
SAMEBITS_BINARY(minimum)
SAMEBITS_BINARY(maximum)
SAMEBITS_BINARY(floor_divide)
SAMEBITS_BINARY(remainder)
SAMEBITS_BINARY(pow)
SAMEBITS_BINARY(atan2)
SAMEBITS_BINARY(hypot)
SAMEBITS_BINARY(logaddexp)
SAMEBITS_BINARY(copysign)
SAMEBITS_BINARY(nextafter)
SAMEBITS_BINARY(multiply_high)
#undef SAMEBITS_UNARY
#undef SAMEBITS_BINARY

/// `sum` plus the four products of the bytes in `a` with those in `b`, lane by lane. The words are uint32 and
/// the sum is int32, which wraps. `Byte` is what `a` holds, int8_t or uint8_t; `b` holds int8_t.
template <class Byte, class A, class B, class Sum>
  requires Terms<A, B, Sum>
auto packed_dot(const A& a, const B& b, const Sum& sum) {
  static_assert(std::same_as<Byte, std::int8_t> || std::same_as<Byte, std::uint8_t>,
                "packed bytes are int8_t or uint8_t");
  constexpr int kLanes = Common<A, B, Sum>::kLanes;
  using Words = Value<std::uint32_t, kLanes>;
  using Result = Value<std::int32_t, kLanes>;
  const std::array operands{Words(a).handle(), Words(b).handle(), Result(sum).handle()};
  return Result(recording::packed_dot(operands[0], std::is_signed_v<Byte>, operands[1], operands[2]));
}

/// The number of bits that are set, as in a ballot.
inline Value<std::int32_t> popcount(Value<std::uint32_t> bits) {
  const auto pairs = bits - (bits >> 1 & 0x5555'5555);
  const auto nibbles = (pairs & 0x3333'3333) + (pairs >> 2 & 0x3333'3333);
  const auto bytes = (nibbles + (nibbles >> 4)) & 0x0F0F'0F0F;
  return cast<std::int32_t>(bytes * 0x0101'0101 >> 24);
}

}  // namespace samebits::lang
