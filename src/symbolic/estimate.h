#pragma once

#include <algorithm>

#include "symbolic/expr.h"

namespace samebits::symbolic {

/// The value if every symbol were a typical size. It reads no call's sizes, and so needs no guard. It is for
/// choices that only affect speed, and that are harmless where the sizes are far from typical.
inline double estimate(const Expr& expr) {
  constexpr double kTypicalSize = 1024;
  auto sum = static_cast<double>(expr.constant_term());
  for (const Monomial& monomial : expr.monomials()) {
    auto term = static_cast<double>(monomial.coefficient);
    for (const AtomRef& atom : monomial.factors) {
      const bool divides = atom->kind == Atom::Kind::Quotient;
      term *= divides ? estimate(atom->dividend) / std::max(estimate(atom->divisor), 1.0) : kTypicalSize;
    }
    sum += term;
  }
  return sum;
}

}  // namespace samebits::symbolic
