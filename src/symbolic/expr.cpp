#include "symbolic/expr.h"

#include <algorithm>
#include <unordered_map>

#include "core/fail.h"
#include "core/hash.h"
#include "core/integers.h"

namespace samebits::symbolic {
namespace {

int compare(const Expr& a, const Expr& b);

template <class T>
int order(const T& a, const T& b) {
  return static_cast<int>(b < a) - static_cast<int>(a < b);
}

// Never by address: generated source must be the same in every process.
int compare(const AtomRef& a, const AtomRef& b) {
  if (a == b) return 0;
  if (a->kind != b->kind) return order(a->kind, b->kind);
  if (a->kind != Atom::Kind::Quotient) return order(a->id, b->id);
  if (a->hash != b->hash) return order(a->hash, b->hash);
  const int by_divisor = compare(a->divisor, b->divisor);
  return by_divisor != 0 ? by_divisor : compare(a->dividend, b->dividend);
}

int compare_factors(const Monomial& a, const Monomial& b) {
  if (a.factors.size() != b.factors.size()) return order(a.factors.size(), b.factors.size());
  for (std::size_t i = 0; i < a.factors.size(); ++i) {
    if (const int result = compare(a.factors[i], b.factors[i])) return result;
  }
  return 0;
}

int compare(const Expr& a, const Expr& b) {
  if (a.constant_term() != b.constant_term()) return order(a.constant_term(), b.constant_term());
  const auto left = a.monomials();
  const auto right = b.monomials();
  if (left.size() != right.size()) return order(left.size(), right.size());
  if (left.data() == right.data()) return 0;
  for (std::size_t i = 0; i < left.size(); ++i) {
    if (left[i].coefficient != right[i].coefficient) return order(left[i].coefficient, right[i].coefficient);
    if (const int result = compare_factors(left[i], right[i])) return result;
  }
  return 0;
}

Expr leaf(Atom::Kind kind, int id, const Expr& extent = 0) {
  Atom atom{.kind = kind, .id = id, .extent = extent, .hash = hash_all(static_cast<int>(kind), id)};
  if (kind == Atom::Kind::Variable) atom.variables = {id};
  return Expr(std::make_shared<const Atom>(std::move(atom)));
}

bool atom_uses(const Atom& atom, int variable) {
  return std::ranges::binary_search(atom.variables, variable);
}

template <class Predicate>
bool any_atom(const Expr& expr, const Predicate& predicate) {
  return std::ranges::any_of(expr.monomials(), [&](const Monomial& monomial) {
    return std::ranges::any_of(monomial.factors, [&](const AtomRef& atom) { return predicate(*atom); });
  });
}

[[noreturn]] void fail_for_overflow() { fail<ValueError>("a size or integer overflows 64 bits"); }

WideInteger value_of(const Atom& atom, Bindings bindings) {
  if (atom.kind != Atom::Kind::Quotient) return bindings[atom.id];
  const WideInteger dividend = atom.dividend.evaluate_wide(bindings);
  // A zero divisor comes from an empty array, where the result goes unused.
  const WideInteger divisor = std::max<WideInteger>(atom.divisor.evaluate_wide(bindings), 1);
  return divide_down<WideInteger>(dividend, divisor);
}

class Substitution {
 public:
  explicit Substitution(const Expr::Replacement& replacement) : replacement_(replacement) {}

  Expr operator()(const Expr& expr) {
    Expr sum = expr.constant_term();
    for (const Monomial& monomial : expr.monomials()) {
      Expr term = monomial.coefficient;
      for (const AtomRef& atom : monomial.factors) term = term * replace(atom);
      sum = sum + term;
    }
    return sum;
  }

 private:
  Expr replace(const AtomRef& atom) {
    if (atom->kind == Atom::Kind::Quotient) {
      if (const auto found = quotients_.find(atom.get()); found != quotients_.end()) return found->second;
      return quotients_[atom.get()] = (*this)(atom->dividend) / (*this)(atom->divisor);
    }
    if (auto replaced = replacement_(*atom)) return *replaced;
    if (atom->extent.constant()) return Expr(atom);
    return Expr::variable(atom->id, (*this)(atom->extent));
  }

  const Expr::Replacement& replacement_;
  std::unordered_map<const Atom*, Expr> quotients_;  // shared many times over in a nested index
};

}  // namespace

Expr::Expr(const AtomRef& atom) : Expr(0, {Monomial{1, {atom}}}) {}

Expr::Expr(std::int64_t constant, std::vector<Monomial> monomials) : constant_(constant) {
  std::ranges::sort(monomials,
                    [](const Monomial& a, const Monomial& b) { return compare_factors(a, b) < 0; });
  std::vector<Monomial> merged;
  merged.reserve(monomials.size());
  for (Monomial& monomial : monomials) {
    if (!merged.empty() && compare_factors(merged.back(), monomial) == 0) {
      merged.back().coefficient = checked_add(merged.back().coefficient, monomial.coefficient);
    } else {
      merged.push_back(std::move(monomial));
    }
  }
  std::erase_if(merged, [](const Monomial& monomial) { return monomial.coefficient == 0; });
  if (!merged.empty()) monomials_ = std::make_shared<const std::vector<Monomial>>(std::move(merged));
}

Expr Expr::size_symbol(int id) { return leaf(Atom::Kind::Size, id); }
Expr Expr::integer_symbol(int id) { return leaf(Atom::Kind::Integer, id); }
Expr Expr::variable(int id, const Expr& extent) {
  return extent == 1 ? 0 : leaf(Atom::Kind::Variable, id, extent);
}

const Atom* Expr::as_atom() const {
  if (constant_ != 0 || monomials().size() != 1) return nullptr;
  const Monomial& only = monomials().front();
  return only.coefficient == 1 && only.factors.size() == 1 ? only.factors.front().get() : nullptr;
}

const Atom* Expr::as_symbol() const {
  const Atom* atom = as_atom();
  return atom != nullptr && atom->kind != Atom::Kind::Quotient ? atom : nullptr;
}

WideInteger Expr::evaluate_wide(Bindings bindings) const {
  WideInteger sum = constant_;
  bool overflows = false;
  for (const Monomial& monomial : monomials()) {
    WideInteger term = monomial.coefficient;
    for (const AtomRef& atom : monomial.factors)
      overflows |= __builtin_mul_overflow(term, value_of(*atom, bindings), &term);
    overflows |= __builtin_add_overflow(sum, term, &sum);
  }
  if (overflows) fail_for_overflow();
  return sum;
}

std::int64_t Expr::evaluate_monomials(Bindings bindings) const {
  const WideInteger value = evaluate_wide(bindings);
  if (value != static_cast<std::int64_t>(value)) fail_for_overflow();
  return static_cast<std::int64_t>(value);
}

Expr Expr::substitute(const Replacement& replacement) const { return Substitution(replacement)(*this); }

std::vector<int> Expr::variables() const {
  std::vector<int> ids;
  for (const Monomial& monomial : monomials()) {
    for (const AtomRef& atom : monomial.factors)
      ids.insert(ids.end(), atom->variables.begin(), atom->variables.end());
  }
  std::ranges::sort(ids);
  ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
  return ids;
}

bool Expr::has_variables() const {
  return any_atom(*this, [](const Atom& atom) { return !atom.variables.empty(); });
}

bool Expr::uses(int variable) const {
  return any_atom(*this, [&](const Atom& atom) { return atom_uses(atom, variable); });
}

std::optional<Expr> Expr::stride_in(int variable) const {
  Expr stride = 0;
  for (const Monomial& monomial : monomials()) {
    Expr others = monomial.coefficient;
    int degree = 0;
    for (const AtomRef& atom : monomial.factors) {
      if (!atom_uses(*atom, variable)) {
        others = others * Expr(atom);
      } else if (atom->kind == Atom::Kind::Quotient || ++degree > 1) {
        return std::nullopt;
      }
    }
    if (degree == 1) stride = stride + others;
  }
  return stride;
}

bool Expr::is_multiple_of(std::int64_t divisor) const {
  return constant_ % divisor == 0 &&
         std::ranges::all_of(monomials(), [&](const Monomial& m) { return m.coefficient % divisor == 0; });
}

int Expr::depth() const {
  int deepest = 0;
  for (const Monomial& monomial : monomials()) {
    for (const AtomRef& atom : monomial.factors) deepest = std::max(deepest, atom->depth);
  }
  return deepest;
}

std::size_t Expr::hash() const {
  std::size_t seed = hash_all(constant_);
  for (const Monomial& monomial : monomials()) {
    seed = hash_all(seed, monomial.coefficient);
    for (const AtomRef& atom : monomial.factors) seed = hash_all(seed, atom->hash);
  }
  return seed;
}

Expr operator+(const Expr& a, const Expr& b) {
  const std::int64_t constant = checked_add(a.constant_, b.constant_);
  if (!a.monomials_ || !b.monomials_) {
    Expr sum = a.monomials_ ? a : b;
    sum.constant_ = constant;
    return sum;
  }
  std::vector<Monomial> monomials = *a.monomials_;
  monomials.insert(monomials.end(), b.monomials_->begin(), b.monomials_->end());
  return {constant, std::move(monomials)};
}

Expr operator-(const Expr& a, const Expr& b) {
  Expr difference = a + -b.without_constant_term();
  difference.constant_ = checked_subtract(a.constant_, b.constant_);
  return difference;
}

Expr operator*(const Expr& a, const Expr& b) {
  const std::int64_t constant = checked_multiply(a.constant_, b.constant_);
  if (!a.monomials_ && !b.monomials_) return constant;
  if (a.constant() == 1) return b;
  if (b.constant() == 1) return a;
  std::vector<Monomial> monomials;
  const auto add_scaled = [&](const Expr& expr, std::int64_t scale) {
    if (scale == 0) return;
    for (const Monomial& m : expr.monomials())
      monomials.push_back({checked_multiply(m.coefficient, scale), m.factors});
  };
  add_scaled(a, b.constant_);
  add_scaled(b, a.constant_);
  for (const Monomial& left : a.monomials()) {
    for (const Monomial& right : b.monomials()) {
      Monomial both{checked_multiply(left.coefficient, right.coefficient)};
      std::ranges::merge(left.factors, right.factors, std::back_inserter(both.factors),
                         [](const AtomRef& x, const AtomRef& y) { return compare(x, y) < 0; });
      monomials.push_back(std::move(both));
    }
  }
  return {constant, std::move(monomials)};
}

bool operator==(const Expr& a, const Expr& b) { return compare(a, b) == 0; }

Expr to_expr(const Monomial& monomial) {
  Expr result = monomial.coefficient;
  for (const AtomRef& atom : monomial.factors) result = result * Expr(atom);
  return result;
}

std::string to_string(const Expr& expr) {
  const auto grouped = [](const Expr& e) { return e.constant() || e.as_atom() ? cat(e) : cat('(', e, ')'); };
  std::vector<std::string> terms;
  for (const Monomial& monomial : expr.monomials()) {
    std::vector<std::string> factors;
    if (monomial.coefficient != 1) factors.push_back(cat(monomial.coefficient));
    for (const AtomRef& atom : monomial.factors) {
      factors.push_back(atom->kind == Atom::Kind::Quotient
                            ? cat('(', grouped(atom->dividend), " / ", grouped(atom->divisor), ')')
                            : cat(atom->kind == Atom::Kind::Variable ? 'i' : 's', atom->id));
    }
    terms.push_back(join(factors, "*"));
  }
  if (terms.empty() || expr.constant_term() != 0) terms.push_back(cat(expr.constant_term()));
  return join(terms, " + ");
}

Expr product(std::span<const Expr> factors) {
  Expr result = 1;
  for (const Expr& factor : factors) result = result * factor;
  return result;
}

std::vector<std::int64_t> evaluate(std::span<const Expr> exprs, Bindings bindings) {
  std::vector<std::int64_t> values;
  values.reserve(exprs.size());
  for (const Expr& expr : exprs) values.push_back(expr.evaluate(bindings));
  return values;
}

Exprs substitute(std::span<const Expr> exprs, const Expr::Replacement& replacement) {
  Substitution substitution(replacement);
  Exprs results;
  results.reserve(exprs.size());
  for (const Expr& expr : exprs) results.push_back(substitution(expr));
  return results;
}

}  // namespace samebits::symbolic
