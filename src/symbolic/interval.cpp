#include "symbolic/interval.h"

#include <algorithm>

#include "core/integers.h"

namespace samebits::symbolic {
namespace {

/// For an operation whose extremes lie at the corners. It returns whether it overflowed.
template <class Operation>
std::optional<Interval> at_corners(Interval a, Interval b, const Operation& operation) {
  std::optional<Interval> result;
  for (const WideInteger x : {a.low, a.high}) {
    for (const WideInteger y : {b.low, b.high}) {
      WideInteger value = 0;
      if (operation(x, y, value)) return std::nullopt;
      result = result ? Interval{std::min(result->low, value), std::max(result->high, value)}
                      : Interval{value, value};
    }
  }
  return result;
}

std::optional<Interval> interval_of_atom(const Atom& atom, std::span<const Interval> symbols) {
  if (atom.kind != Atom::Kind::Quotient) return symbols[atom.id];
  const auto dividend = interval_of(atom.dividend, symbols);
  const auto divisor = interval_of(atom.divisor, symbols);
  if (!dividend || !divisor) return std::nullopt;
  return at_corners(*dividend, *divisor, [](WideInteger x, WideInteger y, WideInteger& quotient) {
    quotient = divide_down<WideInteger>(x, std::max<WideInteger>(y, 1));
    return false;
  });
}

}  // namespace

std::optional<Interval> interval_of(const Expr& expr, std::span<const Interval> symbols) {
  const auto multiply = [](WideInteger x, WideInteger y, WideInteger& product) {
    return __builtin_mul_overflow(x, y, &product);
  };
  Interval sum{expr.constant_term(), expr.constant_term()};
  for (const Monomial& monomial : expr.monomials()) {
    Interval term{monomial.coefficient, monomial.coefficient};
    for (const AtomRef& atom : monomial.factors) {
      const auto factor = interval_of_atom(*atom, symbols);
      const auto product = factor ? at_corners(term, *factor, multiply) : std::nullopt;
      if (!product) return std::nullopt;
      term = *product;
    }
    if (__builtin_add_overflow(sum.low, term.low, &sum.low) ||
        __builtin_add_overflow(sum.high, term.high, &sum.high))
      return std::nullopt;
  }
  return sum;
}

}  // namespace samebits::symbolic
