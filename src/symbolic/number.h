#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <variant>

#include "symbolic/expr.h"

namespace samebits::symbolic {

/// A plain number that depends on a call's scalar arguments and sizes. The host works it out before each
/// call, in double as an eager program would, so no kernel needs float64 for it.
class Number {
 public:
  enum class Operator : std::uint8_t { Add, Subtract, Multiply, Divide, Pow };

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

  friend bool operator==(const Number& a, const Number& b);
  friend std::string to_string(const Number& number);

 private:
  struct Symbol {
    int id;
  };
  struct Combination;
  using Variant = std::variant<Expr, double, Symbol, std::shared_ptr<const Combination>>;

  explicit Number(Variant value) : value_(std::move(value)) {}
  Variant value_;
};

double apply(Number::Operator op, double a, double b);

}  // namespace samebits::symbolic
