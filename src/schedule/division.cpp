#include "schedule/division.h"

#include <algorithm>

#include "schedule/reducer.h"

namespace samebits::schedule {
namespace {

/// Whether no step of the division through a reciprocal can overflow or underflow, in any lane.
Value is_in_safe_range(Writer& w, Value dividend, Value divisor) {
  const auto real = [&](double value) { return w.real({DType::Float32}, value); };
  const auto scaled = [&](double factor) { return w.apply(Op::Multiply, {divisor, real(factor)}); };
  const Value is_tame =
      w.both(w.apply(Op::Greater, {divisor, real(0x1p-120)}), w.apply(Op::Less, {divisor, real(0x1p120)}));
  const Value floor = w.apply(Op::Maximum, {scaled(0x1p-120), real(0x1p-100)});
  const Value ceiling = w.apply(Op::Minimum, {scaled(0x1p120), real(0x1p126)});

  // Doubling the bits drops the sign. Zero is a safe dividend, so the test against the floor subtracts one,
  // which wraps zero round to the largest value.
  const auto doubled = [&](Value x) {
    return w.apply(Op::Add, {w.bitcast(x, DType::UInt32), w.bitcast(x, DType::UInt32)});
  };
  const auto rank = [&](Value x) { return w.map(Op::Subtract, {doubled(x), w.integer({DType::UInt32}, 1)}); };
  const Value least = Reducer(w, Op::Minimum, DType::UInt32).lanes(rank(dividend));
  const Value greatest = Reducer(w, Op::Maximum, DType::UInt32).lanes(doubled(dividend));
  return w.both(is_tame, w.both(w.apply(Op::Greater, {least, rank(floor)}),
                                w.apply(Op::Less, {greatest, doubled(ceiling)})));
}

/// A loop that rotates the variable's lanes past one division. This path is rarely taken, and a division for
/// each lane would be a quarter of the time that the kernel takes to compile.
void divide_lane_by_lane(Writer& w, Value variable, Value divisor) {
  const int lanes = w.type(w.read(variable)).lanes;
  w.rolled_loop(lanes, [&](const Expr&) {
    const Value vector = w.read(variable);
    std::vector<Value> rotated(lanes);
    for (int lane = 1; lane < lanes; ++lane) rotated[lane - 1] = w.extract(vector, lane);
    rotated.back() = w.apply(Op::Divide, {w.extract(vector, 0), divisor});
    w.write(variable, w.concat(std::move(rotated)));
  });
}

}  // namespace

int choose_reciprocal_lanes(const fusion::Fusion& fusion, Planner& p) {
  // With fewer, the reciprocal and the range check cost as much as the divisions that they save.
  constexpr int kFewestLanes = 4;
  const auto is_float_division = [](const fusion::Term& term) {
    return term.kind == fusion::Term::Kind::Elementwise && term.op == Op::Divide &&
           term.dtype == DType::Float32;
  };
  const Target& target = p.target();
  const bool is_possible = target.is_gpu() && target.has_float_minimum && target.has_exact_fma;
  if (!is_possible || std::ranges::none_of(fusion.terms, is_float_division)) return 0;
  return p.choose("reciprocal_lanes", kFewestLanes, {0, 2});
}

// With r the correctly rounded 1/b and q the rounded a*r, one correction of q by its exact residual gives the
// correctly rounded a/b (Brisebarre, Muller and Raina, "Accelerating correctly rounded floating-point
// division when the divisor is known in advance", 2004).
Value divide(Writer& w, Value dividend, Value divisor) {
  const Type type = w.type(dividend);
  const bool is_wide = w.reciprocal_lanes() != 0 && type.lanes >= w.reciprocal_lanes();
  if (!is_wide || type.dtype != DType::Float32 || w.type(divisor).lanes > 1)
    return w.map(Op::Divide, {dividend, divisor});

  const Value reciprocal = w.apply(Op::Divide, {w.real({DType::Float32}, 1), divisor});
  const Value estimate = w.map(Op::Multiply, {dividend, reciprocal});
  // The residual is taken with this sign so that a zero keeps its own.
  const Value excess = w.map(Op::Fma, {estimate, divisor, w.apply(Op::Negative, {dividend})});
  const Value quotient = w.variable(w.map(Op::Fma, {w.apply(Op::Negative, {excess}), reciprocal, estimate}));
  w.when(w.apply(Op::Not, {is_in_safe_range(w, dividend, divisor)}), [&] {
    // With its registers capped, a kernel runs a tenth slower for having the loop.
    if (w.kernel().resident_groups > 0) return w.write(quotient, w.map(Op::Divide, {dividend, divisor}));
    w.write(quotient, dividend);
    divide_lane_by_lane(w, quotient, divisor);
  });
  return w.read(quotient);
}

}  // namespace samebits::schedule
