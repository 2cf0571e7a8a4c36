#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <type_traits>

#include "kernel/builder.h"

namespace samebits::kernel {

/// While it lives, Staged values on this thread record into `builder`.
class Staging {
 public:
  explicit Staging(Builder& builder);
  ~Staging();
  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;

  static Builder& builder();
  /// Applies `op` after splatting the scalar operands to the lanes of the others.
  static Value apply(Op op, std::initializer_list<Value> operands);
  /// `values`, but with the scalar `compute(x, y)` in each lane where `condition` holds.
  static Value replace_lanes(Value condition, const std::function<Value(Value, Value)>& compute, Value x,
                             Value y, Value values);

 private:
  Builder* outer_;
};

/// An IR value of any lane count, with the vocabulary of math/scalar.h.
template <class T>
class Staged {
  static constexpr bool kIsBool = std::same_as<T, bool>;
  static constexpr bool kIsFloat = std::floating_point<T>;
  static constexpr bool kIsInteger = !kIsBool && !kIsFloat;

 public:
  Staged() : Staged(T{}) {}
  // NOLINTNEXTLINE(google-explicit-constructor): literals convert
  Staged(T literal) : value_(Staging::builder().constant({dtype_of<T>}, bits_of(literal))) {}
  explicit Staged(Value value) : value_(value) {}

  [[nodiscard]] Value value() const { return value_; }

  // clang-format off
  friend Staged operator+(Staged a, Staged b) requires(!kIsBool) { return apply(Op::Add, a, b); }
  friend Staged operator-(Staged a, Staged b) requires(!kIsBool) { return apply(Op::Subtract, a, b); }
  friend Staged operator*(Staged a, Staged b) requires(!kIsBool) { return apply(Op::Multiply, a, b); }
  friend Staged operator/(Staged a, Staged b) requires kIsFloat { return apply(Op::Divide, a, b); }
  friend Staged operator-(Staged a) requires(!kIsBool) { return apply(Op::Negative, a); }

  friend Staged operator&(Staged a, Staged b) requires(!kIsFloat) { return apply(Op::And, a, b); }
  friend Staged operator|(Staged a, Staged b) requires(!kIsFloat) { return apply(Op::Or, a, b); }
  friend Staged operator^(Staged a, Staged b) requires(!kIsFloat) { return apply(Op::Xor, a, b); }
  friend Staged operator~(Staged a) requires kIsInteger { return apply(Op::Not, a); }
  friend Staged operator!(Staged a) requires kIsBool { return apply(Op::Not, a); }
  friend Staged operator<<(Staged a, Staged n) requires kIsInteger { return apply(Op::RawShiftLeft, a, n); }
  friend Staged operator>>(Staged a, Staged n) requires kIsInteger { return apply(Op::RawShiftRight, a, n); }

  friend Staged<bool> operator==(Staged a, Staged b) { return apply<bool>(Op::Equal, a, b); }
  friend Staged<bool> operator!=(Staged a, Staged b) { return apply<bool>(Op::NotEqual, a, b); }
  friend Staged<bool> operator<(Staged a, Staged b) { return apply<bool>(Op::Less, a, b); }
  friend Staged<bool> operator<=(Staged a, Staged b) { return apply<bool>(Op::LessEqual, a, b); }
  friend Staged<bool> operator>(Staged a, Staged b) { return apply<bool>(Op::Greater, a, b); }
  friend Staged<bool> operator>=(Staged a, Staged b) { return apply<bool>(Op::GreaterEqual, a, b); }

  friend Staged fma(Staged a, Staged b, Staged c) requires kIsFloat { return apply(Op::Fma, a, b, c); }
  friend Staged sqrt(Staged a) requires kIsFloat { return apply(Op::Sqrt, a); }
  friend Staged abs(Staged a) requires kIsFloat { return apply(Op::Abs, a); }
  friend Staged floor(Staged a) requires kIsFloat { return apply(Op::Floor, a); }
  friend Staged ceil(Staged a) requires kIsFloat { return apply(Op::Ceil, a); }
  friend Staged trunc(Staged a) requires kIsFloat { return apply(Op::Trunc, a); }
  friend Staged rint(Staged a) requires kIsFloat { return apply(Op::Round, a); }
  friend Staged<bool> is_nan(Staged a) requires kIsFloat { return apply<bool>(Op::IsNan, a); }

  friend Staged minimum(Staged a, Staged b) { return apply(Op::Minimum, a, b); }
  friend Staged maximum(Staged a, Staged b) { return apply(Op::Maximum, a, b); }
  friend Staged mul_high(Staged a, Staged b) requires(kIsInteger && std::is_unsigned_v<T>) {
    return apply(Op::MultiplyHigh, a, b);
  }
  // clang-format on

 private:
  template <class Result = T, class... Operands>
  static Staged<Result> apply(Op op, Operands... operands) {
    return Staged<Result>(Staging::apply(op, {operands.value()...}));
  }

  static std::uint64_t bits_of(T literal) {
    if constexpr (kIsBool) {
      return literal ? 1 : 0;
    } else if constexpr (kIsFloat) {
      return std::bit_cast<std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>>(literal);
    } else {
      return static_cast<std::make_unsigned_t<T>>(literal);
    }
  }

  Value value_;
};

template <class T>
Staged<T> select(Staged<bool> condition, Staged<T> a, Staged<T> b) {
  return Staged<T>(Staging::apply(Op::Where, {condition.value(), a.value(), b.value()}));
}

template <class T>
Staged<T> select(Staged<bool> condition, Staged<T> a, std::type_identity_t<T> b) {
  return select(condition, a, Staged<T>(b));
}

template <class T>
Staged<T> select(Staged<bool> condition, std::type_identity_t<T> a, Staged<T> b) {
  return select(condition, Staged<T>(a), b);
}

/// `slow()` has no more lanes than `condition` or `fast`.
template <class Slow, class T>
Staged<T> rarely(Staged<bool> condition, Slow slow, Staged<T> fast) {
  Builder& builder = Staging::builder();
  const int lanes = std::max(builder.type(condition.value()).lanes, builder.type(fast.value()).lanes);
  const Value result = builder.variable(builder.splat(fast.value(), lanes));
  builder.when(builder.any_lane(condition.value()),
               [&] { builder.write(result, select(condition, Staged<T>(slow()), fast).value()); });
  return Staged<T>(builder.read(result));
}

template <class Slow, class T>
Staged<T> rarely_by_lane(Staged<bool> condition, Slow slow, Staged<T> x, Staged<T> y, Staged<T> fast) {
  const auto slow_lane = [&](Value a, Value b) { return slow(Staged<T>(a), Staged<T>(b)).value(); };
  return Staged<T>(Staging::replace_lanes(condition.value(), slow_lane, x.value(), y.value(), fast.value()));
}

template <class T, std::size_t kRows, std::size_t kColumns, class Step>
auto iterate(std::uint32_t count, std::array<std::array<Staged<T>, kColumns>, kRows> state, Step step) {
  using Counter = Staged<std::uint32_t>;
  Builder& builder = Staging::builder();
  std::array<Value, kRows * kColumns> variables;
  const auto for_each_variable = [&](const auto& visit) {
    for (std::size_t i = 0; i < variables.size(); ++i) visit(variables[i], state[i / kColumns][i % kColumns]);
  };
  const auto read = [&](Value variable, Staged<T>& word) { word = Staged<T>(builder.read(variable)); };

  for_each_variable([&](Value& variable, Staged<T> word) { variable = builder.variable(word.value()); });
  const std::array<Counter, 3> range{0, count, 1};
  builder.repeat(range[0].value(), range[1].value(), range[2].value(), [&](Value counter) {
    for_each_variable(read);
    state = step(Counter(counter), state);
    for_each_variable([&](Value variable, Staged<T> word) { builder.write(variable, word.value()); });
  });
  for_each_variable(read);
  return state;
}

template <class U, class T>
Staged<U> convert(Staged<T> a) {
  constexpr bool kTruncates = std::floating_point<T> && std::integral<U> && !std::same_as<U, bool>;
  return Staged<U>(Staging::builder().convert(kTruncates ? Op::RawCast : Op::Cast, a.value(), dtype_of<U>));
}

template <class U, class T>
Staged<U> bitcast(Staged<T> a) {
  return Staged<U>(Staging::builder().bitcast(a.value(), dtype_of<U>));
}

}  // namespace samebits::kernel
