#pragma once

#include <optional>
#include <span>

#include "symbolic/expr.h"

namespace samebits::symbolic {

/// The integers from `low` to `high`, both included.
struct Interval {
  WideInteger low = 0;
  WideInteger high = 0;

  [[nodiscard]] WideInteger width() const { return high - low; }
};

/// Holds every value of the expression while each symbol stays in its interval, and is exact if they are
/// single values. None on overflow.
std::optional<Interval> interval_of(const Expr& expr, std::span<const Interval> symbols);

}  // namespace samebits::symbolic
