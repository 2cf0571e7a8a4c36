#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <type_traits>

#include "samebits/kernel/recording.h"

namespace samebits::lang {

template <class T, int N = 1>
class Value;

/// A Value, a Var or an element of memory.
template <class X>
concept Typed = requires(const X& x) {
  { x.get() } -> std::same_as<Value<typename X::Type, X::kLanes>>;
};

/// What an operation takes. A plain number is rounded to the type of the values that it meets.
template <class X>
concept Term = Typed<X> || std::is_arithmetic_v<X>;

/// Terms of which at least one has a type.
template <class... X>
concept Terms = (Term<X> && ...) && (Typed<X> || ...);

/// What one thread holds: an element of type T, or a short vector of N. It is fixed once computed. Assigning
/// to it only renames it, so what must change inside `if_` or a loop is a Var.
template <class T, int N>
class Value {
  static_assert(N == 1 || N == 2 || N == 4 || N == 8 || N == 16, "a vector has 2, 4, 8 or 16 lanes");

 public:
  using Type = T;
  static constexpr int kLanes = N;

  explicit Value(recording::Handle handle) : handle_(handle) {}

  /// A scalar is repeated in every lane. No type converts to another.
  template <Term X>
  Value(const X& x) : handle_(recording::splat(handle_of(x), N)) {}  // NOLINT(google-explicit-constructor)

  /// A vector from its lanes.
  template <Term... X>
    requires(N > 1 && sizeof...(X) == N)
  explicit Value(const X&... lanes) : handle_(recording::concat(std::array{Value<T>(lanes).handle()...})) {}

  Value(const Value&) = default;
  Value& operator=(const Value&) & = default;

  [[nodiscard]] Value get() const { return *this; }
  [[nodiscard]] recording::Handle handle() const { return handle_; }

  Value<T> operator[](int lane) const { return Value<T>(recording::extract(handle_, lane)); }

  explicit operator bool() const {
    static_assert(N == 0,
                  "C++ cannot branch on a kernel's value: use if_, while_ or where, and & | for && ||");
    return false;
  }

 private:
  template <Term X>
  static recording::Handle handle_of(const X& x) {
    if constexpr (Typed<X>) {
      static_assert(std::same_as<typename X::Type, T>,
                    "a kernel never mixes types: convert one with cast<T>()");
      static_assert(X::kLanes == N || X::kLanes == 1, "these vectors differ in length");
      return x.get().handle();
    } else {
      static_assert(!std::floating_point<X> || !std::integral<T>,
                    "a real number cannot meet an integer or a bool: convert the value with cast<T>()");
      return recording::constant(dtype_of<T>, x);
    }
  }

  recording::Handle handle_;
};

namespace recording {

template <class X, class... Others>
constexpr auto first_type() {
  if constexpr (Typed<X>) {
    return std::type_identity<typename X::Type>{};
  } else {
    return first_type<Others...>();
  }
}

template <class X>
inline constexpr int kLanesOf = 1;
template <Typed X>
inline constexpr int kLanesOf<X> = X::kLanes;

}  // namespace recording

/// The Value in which these terms meet.
template <class... X>
using Common =
    Value<typename decltype(recording::first_type<X...>())::type, std::max({recording::kLanesOf<X>...})>;

namespace recording {

template <class... X>
Common<X...> compute(std::string_view operation, const X&... x) {
  return Common<X...>(recording::apply(operation, {Common<X...>(x).handle()...}));
}

template <class... X>
auto test(std::string_view operation, const X&... x) {
  return Value<bool, Common<X...>::kLanes>(compute(operation, x...).handle());
}

}  // namespace recording

// Each operator means what it does on arrays. Both sides of & and | are always computed.
#define SAMEBITS_OPERATOR(symbol, form, operation) \
  template <class A, class B>                      \
    requires Terms<A, B>                           \
  auto operator symbol(const A& a, const B& b) {   \
    return recording::form(operation, a, b);       \
  }
SAMEBITS_OPERATOR(+, compute, "add")
SAMEBITS_OPERATOR(-, compute, "subtract")
SAMEBITS_OPERATOR(*, compute, "multiply")
// On integers, / rounds down and % takes the divisor's sign.
SAMEBITS_OPERATOR(/, compute, (std::integral<typename Common<A, B>::Type> ? "floor_divide" : "divide"))
SAMEBITS_OPERATOR(%, compute, "remainder")
SAMEBITS_OPERATOR(&, compute, "bitwise_and")
SAMEBITS_OPERATOR(|, compute, "bitwise_or")
SAMEBITS_OPERATOR(^, compute, "bitwise_xor")
SAMEBITS_OPERATOR(<<, compute, "bitwise_left_shift")
SAMEBITS_OPERATOR(>>, compute, "bitwise_right_shift")
SAMEBITS_OPERATOR(==, test, "equal")
SAMEBITS_OPERATOR(!=, test, "not_equal")
SAMEBITS_OPERATOR(<, test, "less")
SAMEBITS_OPERATOR(<=, test, "less_equal")
SAMEBITS_OPERATOR(>, test, "greater")
SAMEBITS_OPERATOR(>=, test, "greater_equal")
#undef SAMEBITS_OPERATOR

auto operator-(const Typed auto& x) { return recording::compute("negative", x); }
auto operator~(const Typed auto& x) { return recording::compute("bitwise_invert", x); }

template <Typed X>
auto operator!(const X& x) {
  return ~Value<bool, X::kLanes>(x);
}

/// A mutable local, which keeps what is assigned to it inside `if_` and loops.
template <class T, int N = 1>
class Var {
 public:
  using Type = T;
  static constexpr int kLanes = N;

  template <Term X>
  Var(const X& initial)  // NOLINT(google-explicit-constructor): `Var<float> sum = 0`
      : handle_(recording::variable(Value<T, N>(initial).handle())) {}
  /// A second variable, which starts with this one's value.
  Var(const Var& other) : Var(other.get()) {}

  [[nodiscard]] Value<T, N> get() const { return Value<T, N>(recording::read(handle_)); }
  Value<T> operator[](int lane) const { return get()[lane]; }

  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment): it reads, then writes
  Var& operator=(const Var& other) { return *this = other.get(); }
  template <Term X>
  Var& operator=(const X& x) {
    recording::write(handle_, Value<T, N>(x).handle());
    return *this;
  }

  Var& operator+=(const Term auto& x) { return *this = *this + x; }
  Var& operator-=(const Term auto& x) { return *this = *this - x; }
  Var& operator*=(const Term auto& x) { return *this = *this * x; }
  Var& operator/=(const Term auto& x) { return *this = *this / x; }
  Var& operator&=(const Term auto& x) { return *this = *this & x; }
  Var& operator|=(const Term auto& x) { return *this = *this | x; }
  Var& operator^=(const Term auto& x) { return *this = *this ^ x; }
  Var& operator<<=(const Term auto& x) { return *this = *this << x; }
  Var& operator>>=(const Term auto& x) { return *this = *this >> x; }

 private:
  recording::Handle handle_;
};

template <Typed X>
Var(const X&) -> Var<typename X::Type, X::kLanes>;

}  // namespace samebits::lang
