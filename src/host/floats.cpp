#include <cmath>

#include "core/fail.h"
#include "host/lanes.h"
#include "host/scalar.h"
#include "math/functions.h"
#include "math/scalar.h"

namespace samebits::host {
namespace {

template <class T>
T minimum(T a, T b) {
  if (std::isnan(a) || std::isnan(b)) return a + b;
  return a < b || (a == b && std::signbit(a)) ? a : b;
}

template <class T>
T maximum(T a, T b) {
  return -minimum(-a, -b);
}

template <class T>
using Unary = math::Scalar<T> (*)(math::Scalar<T>);
template <class T>
using Binary = math::Scalar<T> (*)(math::Scalar<T>, math::Scalar<T>);

template <class T>
void apply(Unary<T> function, const Arguments& arguments, std::span<std::uint64_t> results) {
  for (std::size_t i = 0; i < results.size(); ++i)
    results[i] = to_bits(function(to_float<T>(arguments[0][i])).value());
}

template <class T>
void apply(Binary<T> function, const Arguments& arguments, std::span<std::uint64_t> results) {
  for (std::size_t i = 0; i < results.size(); ++i) {
    results[i] = to_bits(function(to_float<T>(arguments[0][i]), to_float<T>(arguments[1][i])).value());
  }
}

template <class T>
void evaluate_as(Op op, const Arguments& arguments, std::span<std::uint64_t> results) {
  const std::uint64_t* first = arguments[0];
  const std::uint64_t* last = arguments[info(op).arity - 1];
  const auto each = [&](auto function) {
    for (std::size_t i = 0; i < results.size(); ++i)
      results[i] = to_bits(function(to_float<T>(first[i]), to_float<T>(last[i])));
  };

  switch (op) {
    case Op::Add: return each([](T a, T b) { return a + b; });
    case Op::Subtract: return each([](T a, T b) { return a - b; });
    case Op::Multiply: return each([](T a, T b) { return a * b; });
    case Op::Divide: return each([](T a, T b) { return a / b; });
    case Op::Negative: return each([](T a, T) { return -a; });
    case Op::Abs: return each([](T a, T) { return std::fabs(a); });
    case Op::Minimum: return each([](T a, T b) { return minimum(a, b); });
    case Op::Maximum: return each([](T a, T b) { return maximum(a, b); });
    case Op::Sqrt: return each([](T a, T) { return std::sqrt(a); });
    case Op::Floor: return each([](T a, T) { return std::floor(a); });
    case Op::Ceil: return each([](T a, T) { return std::ceil(a); });
    case Op::Trunc: return each([](T a, T) { return std::trunc(a); });
    case Op::Round: return each([](T a, T) { return std::nearbyint(a); });
    case Op::Equal: return each([](T a, T b) { return a == b; });
    case Op::NotEqual: return each([](T a, T b) { return a != b; });
    case Op::Less: return each([](T a, T b) { return a < b; });
    case Op::LessEqual: return each([](T a, T b) { return a <= b; });
    case Op::Greater: return each([](T a, T b) { return a > b; });
    case Op::GreaterEqual: return each([](T a, T b) { return a >= b; });
    case Op::IsNan: return each([](T a, T) { return std::isnan(a); });
    case Op::IsInf: return each([](T a, T) { return std::isinf(a); });
    case Op::IsFinite: return each([](T a, T) { return std::isfinite(a); });
    case Op::SignBit: return each([](T a, T) { return std::signbit(a); });
    case Op::Fma:
      for (std::size_t i = 0; i < results.size(); ++i) {
        results[i] =
            to_bits(std::fma(to_float<T>(first[i]), to_float<T>(arguments[1][i]), to_float<T>(last[i])));
      }
      return;
    case Op::FloorDivide: return apply<T>(math::floor_divide<math::Scalar, T>, arguments, results);
    case Op::Remainder: return apply<T>(math::remainder<math::Scalar, T>, arguments, results);
    case Op::Pow: return apply<T>(math::pow<math::Scalar, T>, arguments, results);
#define FUNCTION(Id, name, ...) \
  case Op::Id: return apply<T>(math::name<math::Scalar, T>, arguments, results);
#include "core/ops.def"
    default: fail<TypeError>(op, " does not take ", dtype_of<T>);
  }
}

/// Neighbouring values of one sign have neighbouring codes.
std::uint64_t narrow_nextafter(std::uint64_t from_bits, std::uint64_t toward_bits, DType dtype) {
  const auto from = to_float<float>(cast(from_bits, dtype, DType::Float32));
  const auto toward = to_float<float>(cast(toward_bits, dtype, DType::Float32));
  if (std::isnan(from)) return from_bits;
  if (std::isnan(toward) || from == toward) return toward_bits;
  if (from == 0) return (toward_bits & (std::uint64_t{1} << (bit_width(dtype) - 1))) | 1;
  return (from < toward) == (from > 0) ? from_bits + 1 : from_bits - 1;
}

}  // namespace

void evaluate_floats(Op op, DType operand, const Arguments& arguments, std::span<std::uint64_t> results) {
  if (operand == DType::Float64) return evaluate_as<double>(op, arguments, results);
  if (operand == DType::Float32) return evaluate_as<float>(op, arguments, results);
  if (op == Op::NextAfter) {
    for (std::size_t i = 0; i < results.size(); ++i)
      results[i] = narrow_nextafter(arguments[0][i], arguments[1][i], operand);
    return;
  }

  std::array<Lanes, 3> widened;
  for (int i = 0; i < info(op).arity; ++i) {
    cast_lanes(operand, DType::Float32, arguments[i], std::span(widened[i]).first(results.size()));
  }
  evaluate_as<float>(op, {widened[0].data(), widened[1].data(), widened[2].data()}, results);
  if (result_of(op, operand) == operand) cast_lanes(DType::Float32, operand, results.data(), results);
}

}  // namespace samebits::host
