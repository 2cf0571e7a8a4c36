// Bounds of expressions, and the rules that use them to take a division apart.

#include <algorithm>
#include <numeric>

#include "core/hash.h"
#include "core/integers.h"
#include "symbolic/expr.h"

namespace samebits::symbolic {
namespace {

bool is_non_negative(const AtomRef& atom) {
  if (atom->kind != Atom::Kind::Quotient) return atom->kind != Atom::Kind::Integer;
  return !atom->variables.empty() || atom->dividend.is_non_negative();
}

/// A bound from above that has no variables.
std::optional<Expr> upper_bound(const Expr& expr) {
  Expr bound = expr.constant_term();
  for (const Monomial& monomial : expr.monomials()) {
    if (std::ranges::all_of(monomial.factors, [](const AtomRef& atom) { return atom->variables.empty(); })) {
      bound = bound + to_expr(monomial);
      continue;
    }
    if (!std::ranges::all_of(monomial.factors, is_non_negative)) return std::nullopt;
    if (monomial.coefficient < 0) continue;
    Expr largest = monomial.coefficient;
    for (const AtomRef& atom : monomial.factors) {
      if (atom->variables.empty()) {
        largest = largest * Expr(atom);
      } else if (atom->kind == Atom::Kind::Variable) {
        largest = largest * (atom->extent - 1);
      } else if (const auto dividend = upper_bound(atom->dividend)) {
        largest = largest * (*dividend / atom->divisor);
      } else {
        return std::nullopt;
      }
    }
    bound = bound + largest;
  }
  return bound;
}

bool is_below(const Expr& expr, const Expr& limit) { return (limit - 1 - expr).is_non_negative(); }

std::optional<Expr> exact_quotient(const Monomial& dividend, const Monomial& divisor) {
  if (dividend.coefficient % divisor.coefficient != 0) return std::nullopt;
  Monomial rest{dividend.coefficient / divisor.coefficient, dividend.factors};
  for (const AtomRef& factor : divisor.factors) {
    const auto found =
        std::ranges::find_if(rest.factors, [&](const AtomRef& a) { return Expr(a) == Expr(factor); });
    if (found == rest.factors.end()) return std::nullopt;
    rest.factors.erase(found);
  }
  return to_expr(rest);
}

/// One step of long division: what the monomials that the divisor's leading one divides contribute.
Expr whole_part(const Expr& dividend, const Expr& divisor) {
  const auto constant = divisor.constant();
  const Monomial leading = constant ? Monomial{*constant} : divisor.monomials().back();
  Expr whole = constant ? divide_down(dividend.constant_term(), *constant) : 0;
  for (const Monomial& monomial : dividend.monomials()) {
    if (const auto part = exact_quotient(monomial, leading)) whole = whole + *part;
  }
  return whole;
}

/// (f*a + r) / (f*b) is a / b if r is in [0, f). This is what frees a quotient from the lane of a vector.
std::optional<Expr> cancel_common_factor(const Expr& dividend, const Expr& divisor) {
  std::int64_t content = divisor.constant_term();
  for (const Monomial& monomial : divisor.monomials()) content = std::gcd(content, monomial.coefficient);
  for (const Monomial& monomial : dividend.monomials()) {
    const std::int64_t factor = std::gcd(content, monomial.coefficient);
    if (factor == 1) continue;
    const Expr whole = whole_part(dividend, factor);
    const Expr rest = dividend - whole * factor;
    if (rest.is_non_negative() && is_below(rest, factor)) return whole / whole_part(divisor, factor);
  }
  return std::nullopt;
}

Expr quotient_atom(const Expr& dividend, const Expr& divisor) {
  return Expr(std::make_shared<const Atom>(Atom{
      .kind = Atom::Kind::Quotient,
      .dividend = dividend,
      .divisor = divisor,
      .variables = dividend.variables(),
      .depth = std::max(dividend.depth(), divisor.depth()) + 1,
      .hash = hash_all(dividend.hash(), divisor.hash()),
  }));
}

/// For a dividend that has no whole part left to take.
Expr divide_rest(const Expr& dividend, const Expr& divisor) {
  if (dividend == 0 || dividend == -1) return dividend;
  if (dividend.is_non_negative() && is_below(dividend, divisor)) return 0;
  if (auto reduced = cancel_common_factor(dividend, divisor)) return *reduced;
  if (const Atom* inner = dividend.as_atom(); inner != nullptr && inner->kind == Atom::Kind::Quotient) {
    return inner->dividend / (inner->divisor * divisor);
  }
  return quotient_atom(dividend, divisor);
}

}  // namespace

bool Expr::is_non_negative() const {
  const auto negated_bound = upper_bound(-*this);
  return negated_bound && negated_bound->constant_term() <= 0 &&
         std::ranges::all_of(negated_bound->monomials(), [](const Monomial& monomial) {
           return monomial.coefficient < 0 &&
                  std::ranges::all_of(monomial.factors, symbolic::is_non_negative);
         });
}

Expr operator/(const Expr& dividend, const Expr& divisor) {
  // A divisor of 0 is the size of an empty array, which has no index to divide.
  if (const auto constant = divisor.constant(); constant && *constant <= 1) return dividend;
  const Expr whole = whole_part(dividend, divisor);
  const Expr rest = dividend - whole * divisor;
  // Kernels divide without a sign, so what is left of an index must stay non-negative.
  if (dividend.has_variables() && !rest.is_non_negative()) return divide_rest(dividend, divisor);
  return whole + divide_rest(rest, divisor);
}

}  // namespace samebits::symbolic
