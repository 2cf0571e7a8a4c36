#pragma once

#include <cstdint>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <variant>

#include "symbolic/expr.h"

namespace samebits::symbolic {

/// A plain number that depends on a call's scalar arguments and sizes. The host works it out before each
/// call, in double as an eager program would, so no kernel needs float64 for it.
class Number {
 public:
  enum class Operator : std::uint8_t { Add, Subtract, Multiply, Divide, Pow };
  /// A real one.
  struct Symbol {
    int id;
  };
  struct Combination;
  using Variant = std::variant<Expr, double, Symbol, std::shared_ptr<const Combination>>;

  Number(Expr integer) : value_(std::move(integer)) {}
  static Number real(double value) { return Number(Variant(value)); }
  static Number real_symbol(int id) { return Number(Variant(Symbol{id})); }
  /// A real, whatever the operands are.
  static Number combine(Operator op, const Number& a, const Number& b);

  /// Null for a real.
  [[nodiscard]] const Expr* integer() const { return std::get_if<Expr>(&value_); }
  [[nodiscard]] double evaluate(Bindings bindings) const;
  [[nodiscard]] int operation_count() const;
  /// The integers that it is made from.
  [[nodiscard]] Exprs integers() const;
  [[nodiscard]] const Variant& value() const { return value_; }
  /// Adds the ids of those that occur.
  void collect_symbols(std::set<int>& symbols) const;
  /// Replaces each symbol by the number at its id, which is an integer where the symbol is.
  [[nodiscard]] Number substitute(std::span<const Number> symbols) const;

  friend bool operator==(const Number& a, const Number& b);
  friend std::string to_string(const Number& number);

 private:
  explicit Number(Variant value) : value_(std::move(value)) {}
  Variant value_;
};

struct Number::Combination {
  Operator op;
  Number a;
  Number b;
  int operation_count;
};

double apply(Number::Operator op, double a, double b);

}  // namespace samebits::symbolic
