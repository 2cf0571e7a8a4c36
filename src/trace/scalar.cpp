#include "samebits/scalar.h"

#include <tuple>

#include "core/float_mode.h"
#include "core/integers.h"
#include "trace/trace.h"

namespace samebits {
namespace {

using detail::Access;
using symbolic::Expr;
using Operator = symbolic::Number::Operator;
using trace::expr_of;
using trace::number_of;
using trace::Trace;

// A number whose formula outgrows these is guarded on its value, which keeps tracing linear.
constexpr std::size_t kMaxMonomials = 64;
constexpr std::size_t kMaxDegree = 32;
constexpr int kMaxQuotientDepth = 8;
constexpr int kMaxRealOperations = 256;
// So is one like `INT64_MAX % size`: it may become an index, whose constant would overflow when scaled.
constexpr std::int64_t kMaxCancelledConstant = std::int64_t{1} << 40;

template <class T>
bool are_plain(const T& a, const T& b) {
  return !a.is_symbolic() && !b.is_symbolic();
}

bool is_unwieldy(const Expr& expr, std::int64_t value) {
  const auto monomials = expr.monomials();
  const auto is_huge = [](std::int64_t x) { return x > kMaxCancelledConstant || x < -kMaxCancelledConstant; };
  return monomials.size() > kMaxMonomials || expr.depth() > kMaxQuotientDepth ||
         (!monomials.empty() && monomials.back().factors.size() > kMaxDegree) ||
         (is_huge(expr.constant_term()) && !is_huge(value));
}

/// The body may catch an overflow, so the trace is then tied to the operands' values.
std::int64_t exactly(std::int64_t (*checked)(std::int64_t, std::int64_t), const Dim& a, const Dim& b) {
  try {
    return checked(Access::integer(a), Access::integer(b));
  } catch (const ValueError&) {
    std::ignore = a.value();
    std::ignore = b.value();
    throw;
  }
}

template <class Formula>
Dim derive(const Dim& a, const Dim& b, std::int64_t value, const Formula& formula) {
  if (are_plain(a, b)) return value;
  try {
    const Expr expr = formula(expr_of(a), expr_of(b));
    const Dim result = Trace::current()->dim(expr, value);
    return is_unwieldy(expr, value) ? Dim(result.value()) : result;
  } catch (const ValueError&) {  // a coefficient overflows, although the value does not
    std::ignore = a.value();
    std::ignore = b.value();
    return value;
  }
}

/// The value in the call at hand, with no guard.
double peek(const Scalar& scalar) {
  if (scalar.kind() == Scalar::Kind::Real) return Access::real(scalar);
  const StandardFloatMode mode;
  const std::int64_t integer = Access::integer(scalar);
  return Access::is_above_int64(scalar) ? static_cast<double>(static_cast<std::uint64_t>(integer))
                                        : static_cast<double>(integer);
}

bool are_integers(const Scalar& a, const Scalar& b) {
  return a.kind() != Scalar::Kind::Real && b.kind() != Scalar::Kind::Real;
}

bool are_dims(const Scalar& a, const Scalar& b) {
  return are_integers(a, b) && !Access::is_above_int64(a) && !Access::is_above_int64(b);
}

Scalar combine(Operator op, const Scalar& a, const Scalar& b) {
  const StandardFloatMode mode;
  const double value = symbolic::apply(op, peek(a), peek(b));
  if (are_plain(a, b)) return value;
  const auto number = symbolic::Number::combine(op, number_of(a), number_of(b));
  const Scalar result = Trace::current()->real(number, value);
  return number.operation_count() > kMaxRealOperations ? Scalar(result.value()) : result;
}

}  // namespace

std::int64_t Dim::value() const {
  if (!is_symbolic()) return value_;
  const Expr expr = expr_of(*this);
  return Trace::current()->assumptions().value(expr);
}

Dim operator+(const Dim& a, const Dim& b) { return derive(a, b, exactly(checked_add, a, b), std::plus()); }

Dim operator*(const Dim& a, const Dim& b) {
  return derive(a, b, exactly(checked_multiply, a, b), std::multiplies());
}

Dim operator-(const Dim& a) { return a * Dim(-1); }

Dim operator-(const Dim& a, const Dim& b) {
  return derive(a, b, exactly(checked_subtract, a, b), std::minus());
}

Dim operator/(const Dim& a, const Dim& b) {
  const std::int64_t x = Access::integer(a);
  const std::int64_t y = Access::integer(b);
  if (Dim(0) < b) return derive(a, b, divide_down(x, y), std::divides());
  if (b == Dim(0)) fail<ValueError>("integer division of ", a, " by zero");
  const std::int64_t quotient = y == -1 ? exactly(checked_multiply, a, b) : x / y - (x % y > 0 ? 1 : 0);
  return derive(a, b, quotient,
                [](const Expr& dividend, const Expr& divisor) { return -dividend / -divisor; });
}

Dim operator%(const Dim& a, const Dim& b) {
  const Dim quotient = a / b;
  const auto remainder = static_cast<std::int64_t>(
      Access::integer(a) - symbolic::WideInteger{Access::integer(b)} * Access::integer(quotient));
  return derive(a, b, remainder, [&](const Expr& dividend, const Expr& divisor) {
    return dividend - divisor * expr_of(quotient);
  });
}

bool operator==(const Dim& a, const Dim& b) {
  if (are_plain(a, b)) return Access::integer(a) == Access::integer(b);
  const Expr left = expr_of(a);
  const Expr right = expr_of(b);
  return Trace::current()->assumptions().equal(left, right);
}

bool operator<(const Dim& a, const Dim& b) {
  if (are_plain(a, b)) return Access::integer(a) < Access::integer(b);
  const Expr left = expr_of(a);
  const Expr right = expr_of(b);
  return Trace::current()->assumptions().less(left, right);
}

std::string to_string(const Dim& dim) { return cat(Access::integer(dim)); }
std::string to_string(const Shape& shape) { return cat('(', join(shape), shape.size() == 1 ? ",)" : ")"); }

Scalar::Scalar(const Dim& dim)
    : kind_(Kind::Integer), integer_(Access::integer(dim)), traced_(Access::traced(dim)) {}

double Scalar::value() const {
  if (!is_symbolic()) return peek(*this);
  if (kind_ != Kind::Real) return peek(to_dim().value());
  const symbolic::Number number = number_of(*this);
  return Trace::current()->assumptions().real_value(number);
}

Dim Scalar::to_dim() const {
  if (kind_ == Kind::Real) fail<TypeError>("expected an integer, but got ", *this);
  if (is_above_int64_) fail<ValueError>(*this, " does not fit in int64");
  return Access::with_traced(Dim(integer_), traced_);
}

Scalar operator+(const Scalar& a, const Scalar& b) {
  return are_integers(a, b) ? a.to_dim() + b.to_dim() : combine(Operator::Add, a, b);
}

Scalar operator-(const Scalar& a, const Scalar& b) {
  return are_integers(a, b) ? a.to_dim() - b.to_dim() : combine(Operator::Subtract, a, b);
}

Scalar operator*(const Scalar& a, const Scalar& b) {
  return are_integers(a, b) ? a.to_dim() * b.to_dim() : combine(Operator::Multiply, a, b);
}

Scalar operator-(const Scalar& a) { return a * Scalar(-1); }
Scalar operator/(const Scalar& a, const Scalar& b) { return combine(Operator::Divide, a, b); }
Scalar scalar_pow(const Scalar& a, const Scalar& b) { return combine(Operator::Pow, a, b); }

bool operator==(const Scalar& a, const Scalar& b) {
  if (are_dims(a, b)) return a.to_dim() == b.to_dim();
  if (are_integers(a, b)) {
    return Access::is_above_int64(a) == Access::is_above_int64(b) && Access::integer(a) == Access::integer(b);
  }
  const StandardFloatMode mode;
  if (are_plain(a, b)) return peek(a) == peek(b);
  const symbolic::Number left = number_of(a);
  const symbolic::Number right = number_of(b);
  return Trace::current()->assumptions().equal_reals(left, right);
}

bool operator<(const Scalar& a, const Scalar& b) {
  if (are_dims(a, b)) return a.to_dim() < b.to_dim();
  if (are_integers(a, b)) {
    return Access::is_above_int64(b) &&
           (!Access::is_above_int64(a) || Access::integer(a) < Access::integer(b));
  }
  const StandardFloatMode mode;
  if (are_plain(a, b)) return peek(a) < peek(b);
  const symbolic::Number left = number_of(a);
  const symbolic::Number right = number_of(b);
  return Trace::current()->assumptions().less_reals(left, right);
}

bool operator<=(const Scalar& a, const Scalar& b) {
  if (are_integers(a, b)) return !(b < a);
  const StandardFloatMode mode;
  if (are_plain(a, b)) return peek(a) <= peek(b);
  const symbolic::Number left = number_of(a);
  const symbolic::Number right = number_of(b);
  return Trace::current()->assumptions().at_most_reals(left, right);
}

std::string to_string(const Scalar& scalar) {
  const std::int64_t integer = Access::integer(scalar);
  if (scalar.kind() == Scalar::Kind::Bool) return integer != 0 ? "true" : "false";
  if (scalar.kind() == Scalar::Kind::Real) return to_string(symbolic::Number::real(Access::real(scalar)));
  return Access::is_above_int64(scalar) ? cat(static_cast<std::uint64_t>(integer)) : cat(integer);
}

}  // namespace samebits
