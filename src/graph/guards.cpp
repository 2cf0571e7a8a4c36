#include "graph/guards.h"

#include <algorithm>
#include <bit>

#include "core/float_mode.h"
#include "samebits/error.h"

namespace samebits::graph {
namespace {

const Atom* as_symbol(const Expr& expr) {
  const Atom* atom = expr.as_atom();
  return atom != nullptr && atom->kind != Atom::Kind::Quotient ? atom : nullptr;
}

bool mentions(const Expr& expr, int symbol) {
  return std::ranges::any_of(expr.monomials(), [&](const Monomial& monomial) {
    return std::ranges::any_of(monomial.factors, [&](const AtomRef& atom) {
      if (atom->kind != Atom::Kind::Quotient) return atom->id == symbol;
      return mentions(atom->dividend, symbol) || mentions(atom->divisor, symbol);
    });
  });
}

}  // namespace

bool Guards::IntegerGuard::ask(Bindings bindings) const {
  const std::int64_t value = expr.evaluate(bindings);
  return test == Test::IsZero ? value == 0 : value < 0;
}

bool Guards::RealGuard::ask(Bindings bindings) const {
  const StandardFloatMode mode;
  const double x = a.evaluate(bindings);
  const double y = b.evaluate(bindings);
  if (relation == Relation::SameBits) return std::bit_cast<std::int64_t>(x) == std::bit_cast<std::int64_t>(y);
  return relation == Relation::Equal ? x == y : x < y;
}

bool Guards::hold(Bindings bindings) const {
  const auto holds = [&](const auto& guard) { return guard.ask(bindings) == guard.answer; };
  try {
    return std::ranges::all_of(integers_, holds) && std::ranges::all_of(reals_, holds);
  } catch (const ValueError&) {
    return false;  // an overflow, which a new trace meets only if the program does
  }
}

bool Assumptions::ask(Guards::Test test, const Expr& expr) {
  Guards::IntegerGuard guard{test, expr, false};
  guard.answer = guard.ask(bindings_);
  if (expr.constant()) return guard.answer;
  const std::size_t hash = expr.hash();
  const auto [first, last] = guard_positions_.equal_range(hash);
  const bool is_recorded = std::any_of(first, last, [&](const auto& entry) {
    return guards_.integers_[entry.second].test == test && guards_.integers_[entry.second].expr == expr;
  });
  if (!is_recorded) {
    guard_positions_.emplace(hash, guards_.integers_.size());
    guards_.integers_.push_back(guard);
  }
  return guard.answer;
}

bool Assumptions::ask(Guards::Relation relation, const Number& a, const Number& b) {
  Guards::RealGuard guard{relation, a, b, false};
  guard.answer = guard.ask(bindings_);
  guards_.reals_.push_back(guard);
  return guard.answer;
}

bool Assumptions::equal(const Expr& a, const Expr& b) {
  if (a.constant() && b.constant()) return a == b;
  const Expr left = unify(a);
  const Expr right = unify(b);
  if (!ask(Guards::Test::IsZero, left - right)) return false;
  if (!known_equal(left, right)) learn_equality(left, right);
  return true;
}

bool Assumptions::less(const Expr& a, const Expr& b) {
  if (a.constant() && b.constant()) return a.constant_term() < b.constant_term();
  const Expr difference = unify(a - b);
  return !difference.is_non_negative() && ask(Guards::Test::IsNegative, difference);
}

std::int64_t Assumptions::value(const Expr& expr) {
  const std::int64_t result = expr.evaluate(bindings_);
  equal(expr, result);
  return result;
}

double Assumptions::real_value(const Number& number) {
  const StandardFloatMode mode;
  const double result = number.evaluate(bindings_);
  ask(Guards::Relation::SameBits, number, Number::real(result));
  return result;
}

bool Assumptions::known_equal(const Expr& a, const Expr& b) const {
  const Expr difference = a - b;
  if (const auto constant = difference.constant()) return *constant == 0;
  const Expr negated = -difference;
  return std::ranges::any_of(known_zeros_,
                             [&](const Expr& zero) { return zero == difference || zero == negated; });
}

void Assumptions::inherit_equalities(const Assumptions& earlier) {
  for (const Expr& zero : earlier.known_zeros_) known_zeros_.push_back(earlier.unify(zero));
}

void Assumptions::learn_equality(const Expr& a, const Expr& b) {
  const Atom* left = as_symbol(a);
  const Atom* right = as_symbol(b);
  const bool replaces_left = left != nullptr && (right == nullptr || right->id < left->id);
  const Atom* symbol = replaces_left ? left : right;
  const Expr& replacement = replaces_left ? b : a;
  if (symbol == nullptr || mentions(replacement, symbol->id)) {
    known_zeros_.push_back(a - b);
    return;
  }
  replacements_.emplace(symbol->id, replacement);
  for (auto& [id, earlier] : replacements_) {
    if (mentions(earlier, symbol->id)) earlier = unify(earlier);
  }
}

Expr Assumptions::unify(const Expr& expr) const {
  if (replacements_.empty() || expr.constant()) return expr;
  return expr.substitute([&](const Atom& atom) -> std::optional<Expr> {
    const auto found = replacements_.find(atom.id);
    if (atom.kind == Atom::Kind::Variable || found == replacements_.end()) return std::nullopt;
    return found->second;
  });
}

}  // namespace samebits::graph
