#include "symbolic/guards.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "core/float_mode.h"
#include "core/hash.h"
#include "core/text.h"
#include "samebits/error.h"

namespace samebits::symbolic {

void collect_symbols(const Expr& expr, std::set<int>& symbols) {
  for (const Monomial& monomial : expr.monomials()) {
    for (const AtomRef& atom : monomial.factors) {
      if (atom->kind != Atom::Kind::Quotient) symbols.insert(atom->id);
      collect_symbols(atom->dividend, symbols);
      collect_symbols(atom->divisor, symbols);
    }
  }
}

Guards::IntegerGuard::IntegerGuard(Test test, const Expr& left, const Expr& right)
    : test(test),
      symbols(left.without_constant_term() - right.without_constant_term()),
      bound(WideInteger{right.constant_term()} - left.constant_term()) {}

bool Guards::IntegerGuard::ask(Bindings bindings) const {
  const WideInteger value = symbols.evaluate_wide(bindings);
  return test == Test::Equal ? value == bound : value < bound;
}

bool Guards::RealGuard::ask(Bindings bindings) const {
  const StandardFloatMode mode;
  const double x = a.evaluate(bindings);
  const double y = b.evaluate(bindings);
  if (relation == Relation::SameBits) return std::bit_cast<std::int64_t>(x) == std::bit_cast<std::int64_t>(y);
  if (relation == Relation::AtMost) return x <= y;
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

std::string to_string(const Condition& condition) {
  const auto& [relation, is_real, left, right, answer] = condition;
  if (relation == Condition::Relation::Less) return cat(left, answer ? " < " : " >= ", right);
  if (relation == Condition::Relation::AtMost) return cat(left, answer ? " <= " : " > ", right);
  return cat(left, answer ? " == " : " != ", right);
}

std::vector<Condition> Guards::list() const {
  std::vector<Condition> all;
  all.reserve(integers_.size() + reals_.size());
  for (const IntegerGuard& guard : integers_) {
    // The bound is the difference of two int64, so what does not fit on the right does on the left.
    const auto right = static_cast<std::int64_t>(std::clamp<WideInteger>(guard.bound, INT64_MIN, INT64_MAX));
    all.push_back({guard.test == Test::Less ? Relation::Less : Relation::Equal, false,
                   guard.symbols + static_cast<std::int64_t>(right - guard.bound), Expr(right),
                   guard.answer});
  }
  for (const RealGuard& guard : reals_) all.push_back({guard.relation, true, guard.a, guard.b, guard.answer});
  return all;
}

std::vector<std::string> Guards::conditions() const {
  std::vector<std::string> texts;
  for (const Condition& condition : list()) texts.push_back(to_string(condition));
  return texts;
}

bool Assumptions::holds(const Condition& condition) {
  const auto& [relation, is_real, left, right, answer] = condition;
  if (is_real) return ask(relation, left, right) == answer;
  const bool is_order = relation == Condition::Relation::Less;
  return (is_order ? less(*left.integer(), *right.integer()) : equal(*left.integer(), *right.integer())) ==
         answer;
}

bool Assumptions::ask(Guards::IntegerGuard guard) {
  guard.answer = guard.ask(bindings_);
  if (guard.symbols.constant()) return guard.answer;
  const std::size_t hash = hash_all(guard.symbols.hash(), static_cast<std::int64_t>(guard.bound));
  const auto [first, last] = guard_positions_.equal_range(hash);
  const bool is_recorded = std::any_of(first, last, [&](const auto& entry) {
    const Guards::IntegerGuard& other = guards_.integers_[entry.second];
    return other.test == guard.test && other.symbols == guard.symbols && other.bound == guard.bound;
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
  const Guards::IntegerGuard guard(Guards::Test::Equal, left, right);
  if (!ask(guard)) return false;
  const bool can_subtract = -INT64_MAX <= guard.bound && guard.bound <= INT64_MAX;
  if (can_subtract && !known_equal(left, right)) learn_equality(left, right);
  return true;
}

bool Assumptions::less(const Expr& a, const Expr& b) {
  if (a.constant() && b.constant()) return a.constant_term() < b.constant_term();
  const Guards::IntegerGuard guard(Guards::Test::Less, unify(a), unify(b));
  return !(guard.bound <= 0 && guard.symbols.is_non_negative()) && ask(guard);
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
  const Atom* left = a.as_symbol();
  const Atom* right = b.as_symbol();
  // Replacing the symbol with fewer dependents keeps the rewriting below near linear, as in union-find.
  const auto weight = [&](const Atom& atom) { return std::pair(dependents_[atom.id].size(), -atom.id); };
  const bool replaces_left = left != nullptr && (right == nullptr || weight(*left) < weight(*right));
  const Atom* symbol = replaces_left ? left : right;
  const Expr& replacement = replaces_left ? b : a;
  std::set<int> mentioned;
  collect_symbols(replacement, mentioned);
  if (symbol == nullptr || mentioned.contains(symbol->id)) {
    known_zeros_.push_back(a - b);
    return;
  }
  replacements_.emplace(symbol->id, replacement);
  std::set<int> changed = std::exchange(dependents_[symbol->id], {});
  for (const int id : changed) replacements_[id] = unify(replacements_[id]);
  changed.insert(symbol->id);
  for (const int id : mentioned) dependents_[id].insert(changed.begin(), changed.end());
}

Expr Assumptions::unify(const Expr& expr) const {
  if (replacements_.empty() || expr.constant()) return expr;
  return expr.substitute([&](const Atom& atom) -> std::optional<Expr> {
    const auto found = replacements_.find(atom.id);
    if (atom.kind == Atom::Kind::Variable || found == replacements_.end()) return std::nullopt;
    return found->second;
  });
}

}  // namespace samebits::symbolic
