#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace samebits::symbolic {

/// The values of a call's symbols, by id. A real symbol's slot holds the bits of a double.
using Bindings = std::span<const std::int64_t>;

/// Holds the steps of a formula, which may leave 64 bits although its value does not.
using WideInteger = __int128;

struct Atom;
using AtomRef = std::shared_ptr<const Atom>;

struct Monomial {
  std::int64_t coefficient = 1;
  std::vector<AtomRef> factors{};  ///< sorted, never empty
};

/// An integer polynomial in canonical form: the one algebra behind symbolic sizes and kernel indices. A
/// remainder is held as `a - b * (a / b)`, so an index that is split and flattened again cancels by itself.
class Expr {
 public:
  Expr(std::int64_t constant = 0) : constant_(constant) {}
  explicit Expr(const AtomRef& atom);

  /// Fixed for the length of a call, and never negative.
  static Expr size_symbol(int id);
  /// Fixed for the length of a call.
  static Expr integer_symbol(int id);
  /// Ranges over [0, extent) inside a kernel.
  static Expr variable(int id, const Expr& extent);

  [[nodiscard]] std::optional<std::int64_t> constant() const {
    return monomials_ ? std::nullopt : std::optional(constant_);
  }
  [[nodiscard]] std::int64_t constant_term() const { return constant_; }
  [[nodiscard]] std::span<const Monomial> monomials() const {
    return monomials_ ? std::span<const Monomial>(*monomials_) : std::span<const Monomial>();
  }
  /// The atom, if the expression is nothing more.
  [[nodiscard]] const Atom* as_atom() const;
  /// The same, unless that atom is a quotient.
  [[nodiscard]] const Atom* as_symbol() const;

  [[nodiscard]] Expr without_constant_term() const {
    Expr rest = *this;
    rest.constant_ = 0;
    return rest;
  }

  // These throw ValueError on overflow. The expression must have no variable.
  [[nodiscard]] std::int64_t evaluate(Bindings bindings) const {
    return monomials_ ? evaluate_monomials(bindings) : constant_;
  }
  [[nodiscard]] WideInteger evaluate_wide(Bindings bindings) const;

  /// Replaces each symbol and variable for which `replacement` has an answer, and simplifies again.
  using Replacement = std::function<std::optional<Expr>(const Atom&)>;
  [[nodiscard]] Expr substitute(const Replacement& replacement) const;

  /// The ids of the variables that occur, sorted.
  [[nodiscard]] std::vector<int> variables() const;
  [[nodiscard]] bool has_variables() const;
  [[nodiscard]] bool uses(int variable) const;
  /// The step that the expression takes when `variable` grows by one, if that is always the same.
  [[nodiscard]] std::optional<Expr> stride_in(int variable) const;

  // These prove what they can; false means unknown.
  [[nodiscard]] bool is_non_negative() const;
  [[nodiscard]] bool is_multiple_of(std::int64_t divisor) const;

  /// How deeply quotients nest.
  [[nodiscard]] int depth() const;
  [[nodiscard]] std::size_t hash() const;

  friend Expr operator+(const Expr& a, const Expr& b);
  friend Expr operator-(const Expr& a, const Expr& b);
  friend Expr operator*(const Expr& a, const Expr& b);
  /// The same polynomial; expressions that differ here may still have equal values.
  friend bool operator==(const Expr& a, const Expr& b);

 private:
  Expr(std::int64_t constant, std::vector<Monomial> monomials);
  [[nodiscard]] std::int64_t evaluate_monomials(Bindings bindings) const;

  std::int64_t constant_ = 0;
  std::shared_ptr<const std::vector<Monomial>> monomials_;  // sorted; null in place of empty
};

struct Atom {
  enum class Kind : std::uint8_t { Size, Integer, Variable, Quotient };

  Kind kind = Kind::Size;
  int id = 0;
  Expr extent{};  ///< of a variable
  /// Of a quotient, which rounds down. The divisor is positive and has no variable; a dividend that has one
  /// is an index, and so not negative.
  Expr dividend{};
  Expr divisor{};

  // Summaries, fixed when the atom is made.
  std::vector<int> variables{};
  int depth = 0;
  std::size_t hash = 0;
};

inline Expr operator-(const Expr& a) { return a * -1; }
/// Rounds down. The divisor must be positive wherever the result is used.
Expr operator/(const Expr& dividend, const Expr& divisor);
inline Expr operator%(const Expr& a, const Expr& b) { return a - b * (a / b); }
inline Expr divide_up(const Expr& a, const Expr& b) { return (a + b - 1) / b; }

/// The monomial as an expression.
Expr to_expr(const Monomial& monomial);
std::string to_string(const Expr& expr);

using Exprs = std::vector<Expr>;

Expr product(std::span<const Expr> factors);
std::vector<std::int64_t> evaluate(std::span<const Expr> exprs, Bindings bindings);
Exprs substitute(std::span<const Expr> exprs, const Expr::Replacement& replacement);

}  // namespace samebits::symbolic
