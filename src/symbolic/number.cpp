#include "symbolic/number.h"

#include <array>
#include <bit>
#include <charconv>
#include <cmath>

#include "core/fail.h"
#include "core/overloaded.h"
#include "symbolic/guards.h"

namespace samebits::symbolic {

double apply(Number::Operator op, double a, double b) {
  switch (op) {
    case Number::Operator::Add: return a + b;
    case Number::Operator::Subtract: return a - b;
    case Number::Operator::Multiply: return a * b;
    case Number::Operator::Divide: return a / b;
    case Number::Operator::Pow: break;
  }
  return std::pow(a, b);
}

Number Number::combine(Operator op, const Number& a, const Number& b) {
  const int count = a.operation_count() + b.operation_count() + 1;
  return Number(Variant(std::make_shared<const Combination>(Combination{op, a, b, count})));
}

int Number::operation_count() const {
  const auto* combination = std::get_if<std::shared_ptr<const Combination>>(&value_);
  return combination != nullptr ? (*combination)->operation_count : 0;
}

Exprs Number::integers() const {
  if (const Expr* own = integer()) return {*own};
  const auto* combination = std::get_if<std::shared_ptr<const Combination>>(&value_);
  if (combination == nullptr) return {};
  Exprs all = (*combination)->a.integers();
  for (const Expr& more : (*combination)->b.integers()) all.push_back(more);
  return all;
}

void Number::collect_symbols(std::set<int>& symbols) const {
  if (const Expr* own = integer()) symbolic::collect_symbols(*own, symbols);
  if (const auto* symbol = std::get_if<Symbol>(&value_)) symbols.insert(symbol->id);
  if (const auto* combination = std::get_if<std::shared_ptr<const Combination>>(&value_)) {
    (*combination)->a.collect_symbols(symbols);
    (*combination)->b.collect_symbols(symbols);
  }
}

Number Number::substitute(std::span<const Number> symbols) const {
  const auto replace = [&](const Atom& atom) { return std::optional(*symbols[atom.id].integer()); };
  return std::visit(Overloaded{
                        [&](const Expr& integer) {
                          return Number(integer.constant() ? integer : integer.substitute(replace));
                        },
                        [](double value) { return real(value); },
                        [&](Symbol symbol) { return symbols[symbol.id]; },
                        [&](const std::shared_ptr<const Combination>& c) {
                          return combine(c->op, c->a.substitute(symbols), c->b.substitute(symbols));
                        },
                    },
                    value_);
}

double Number::evaluate(Bindings bindings) const {
  return std::visit(Overloaded{
                        [&](const Expr& integer) { return static_cast<double>(integer.evaluate(bindings)); },
                        [](double real) { return real; },
                        [&](Symbol symbol) { return std::bit_cast<double>(bindings[symbol.id]); },
                        [&](const std::shared_ptr<const Combination>& c) {
                          return apply(c->op, c->a.evaluate(bindings), c->b.evaluate(bindings));
                        },
                    },
                    value_);
}

bool operator==(const Number& a, const Number& b) {
  using Combination = std::shared_ptr<const Number::Combination>;
  return std::visit(Overloaded{
                        [](const Expr& x, const Expr& y) { return x == y; },
                        [](const double& x, const double& y) {
                          return std::bit_cast<std::int64_t>(x) == std::bit_cast<std::int64_t>(y);
                        },
                        [](const Number::Symbol& x, const Number::Symbol& y) { return x.id == y.id; },
                        [](const Combination& x, const Combination& y) {
                          return x->op == y->op && x->a == y->a && x->b == y->b;
                        },
                        [](const auto&, const auto&) { return false; },
                    },
                    a.value_, b.value_);
}

std::string to_string(const Number& number) {
  return std::visit(Overloaded{
                        [](const Expr& integer) { return to_string(integer); },
                        [](double real) {
                          std::array<char, 32> digits{};
                          return std::string(digits.data(),
                                             std::to_chars(digits.begin(), digits.end(), real).ptr);
                        },
                        [](Number::Symbol symbol) { return cat('s', symbol.id); },
                        [](const std::shared_ptr<const Number::Combination>& c) {
                          constexpr std::array kSigns{" + ", " - ", " * ", " / ", " ** "};
                          return cat('(', c->a, kSigns[static_cast<int>(c->op)], c->b, ')');
                        },
                    },
                    number.value_);
}

}  // namespace samebits::symbolic
