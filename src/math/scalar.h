// The vocabulary in which src/math is written, and its plain evaluation on the host.
//
// Every function of src/math is a template over a value type V. Scalar computes at once; kernel::Staged
// records kernel IR. Each word below has one right answer, so both give the same bits.
//
// T is bool, int32_t, uint32_t, int64_t, uint64_t, float or double. A V<T> is copyable, assignable and
// implicitly made from a literal T. It never converts to bool: code cannot branch on a value. All operands
// of a word have the same T, and any but one of them may be a literal. Words are found by ADL.
//
//   + - * and unary -        integers wrap; floats round to nearest even and are never contracted
//   /                        floats
//   & | ^ ~                  integers; bool has & | ^ !
//   << >>                    integers, by a count in [0, width); >> of a signed type is arithmetic
//   == != < <= > >=          give V<bool>
//   select(condition, a, b)
//   fma sqrt abs floor ceil trunc rint is_nan    floats; rint rounds ties to even
//   minimum maximum          integers, and floats, where NaN propagates and -0 is below +0
//   mul_high                 the upper half of an unsigned product
//   convert<U>(v)            integers wrap; a float result rounds to nearest even; float to integer truncates
//                            and needs a value in range, also in lanes that are later discarded
//   bitcast<U>(v)
//   rarely(condition, slow, fast)
//                            select(condition, slow(), fast), as a branch taken only if some lane needs it;
//                            slow() must be harmless in the other lanes
//   rarely_by_lane(condition, slow, x, y, fast)
//                            select(condition, slow(x, y), fast), for a long `slow` that captures no value:
//                            it is compiled for one lane, and run for each lane that needs it
//   iterate(count, state, step)
//                            state = step(i, state) for each V<uint32_t> i in [0, count), as a loop; the
//                            state is an array of arrays of V<T>. Only within the `slow` of rarely_by_lane
//
// Code for float uses no 64-bit type, which some GPUs lack, and tests for NaN with is_nan alone, since some
// drivers fold x != x.
#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace samebits::math {

template <class T>
class Scalar {
  static constexpr bool kIsBool = std::same_as<T, bool>;
  static constexpr bool kIsFloat = std::floating_point<T>;
  static constexpr bool kIsInteger = !kIsBool && !kIsFloat;

 public:
  constexpr Scalar() = default;
  constexpr Scalar(T value) : value_(value) {}  // NOLINT(google-explicit-constructor): literals convert

  constexpr T value() const { return value_; }

  // clang-format off
  friend Scalar operator+(Scalar a, Scalar b) requires(!kIsBool) { return T(a.wrapping() + b.wrapping()); }
  friend Scalar operator-(Scalar a, Scalar b) requires(!kIsBool) { return T(a.wrapping() - b.wrapping()); }
  friend Scalar operator*(Scalar a, Scalar b) requires(!kIsBool) { return T(a.wrapping() * b.wrapping()); }
  friend Scalar operator/(Scalar a, Scalar b) requires kIsFloat { return a.value_ / b.value_; }
  friend Scalar operator-(Scalar a) requires(!kIsBool) { return T(-a.wrapping()); }

  friend Scalar operator&(Scalar a, Scalar b) requires(!kIsFloat) { return T(a.value_ & b.value_); }
  friend Scalar operator|(Scalar a, Scalar b) requires(!kIsFloat) { return T(a.value_ | b.value_); }
  friend Scalar operator^(Scalar a, Scalar b) requires(!kIsFloat) { return T(a.value_ ^ b.value_); }
  friend Scalar operator~(Scalar a) requires kIsInteger { return T(~a.value_); }
  friend Scalar operator!(Scalar a) requires kIsBool { return !a.value_; }
  friend Scalar operator<<(Scalar a, Scalar count) requires kIsInteger { return T(a.value_ << count.value_); }
  friend Scalar operator>>(Scalar a, Scalar count) requires kIsInteger { return T(a.value_ >> count.value_); }

  friend Scalar<bool> operator==(Scalar a, Scalar b) { return a.value_ == b.value_; }
  friend Scalar<bool> operator!=(Scalar a, Scalar b) { return a.value_ != b.value_; }
  friend Scalar<bool> operator<(Scalar a, Scalar b) { return a.value_ < b.value_; }
  friend Scalar<bool> operator<=(Scalar a, Scalar b) { return a.value_ <= b.value_; }
  friend Scalar<bool> operator>(Scalar a, Scalar b) { return a.value_ > b.value_; }
  friend Scalar<bool> operator>=(Scalar a, Scalar b) { return a.value_ >= b.value_; }

  friend Scalar fma(Scalar a, Scalar b, Scalar c) requires kIsFloat {
    return std::fma(a.value_, b.value_, c.value_);
  }
  friend Scalar sqrt(Scalar a) requires kIsFloat { return std::sqrt(a.value_); }
  friend Scalar abs(Scalar a) requires kIsFloat { return std::fabs(a.value_); }
  friend Scalar floor(Scalar a) requires kIsFloat { return std::floor(a.value_); }
  friend Scalar ceil(Scalar a) requires kIsFloat { return std::ceil(a.value_); }
  friend Scalar trunc(Scalar a) requires kIsFloat { return std::trunc(a.value_); }
  friend Scalar rint(Scalar a) requires kIsFloat { return std::rint(a.value_); }
  friend Scalar<bool> is_nan(Scalar a) requires kIsFloat { return std::isnan(a.value_); }
  // clang-format on

  friend Scalar minimum(Scalar a, Scalar b) { return a.is_unordered() || a.precedes(b) ? a : b; }
  friend Scalar maximum(Scalar a, Scalar b) { return a.is_unordered() || b.precedes(a) ? a : b; }

  friend Scalar mul_high(Scalar a, Scalar b)
    requires(kIsInteger && std::is_unsigned_v<T>)
  {
    return T((static_cast<__uint128_t>(a.value_) * b.value_) >> (8 * sizeof(T)));
  }

 private:
  // Signed overflow is undefined in C++, so integers compute as unsigned.
  auto wrapping() const {
    if constexpr (kIsInteger) {
      return static_cast<std::make_unsigned_t<T>>(value_);
    } else {
      return value_;
    }
  }

  bool is_unordered() const {
    if constexpr (kIsFloat) return std::isnan(value_);
    return false;
  }

  bool precedes(Scalar other) const {
    if constexpr (kIsFloat) {
      if (value_ == other.value_) return std::signbit(value_);
    }
    return value_ < other.value_;
  }

  T value_{};
};

template <class T>
Scalar<T> select(Scalar<bool> condition, Scalar<T> a, Scalar<T> b) {
  return condition.value() ? a : b;
}

template <class T>
Scalar<T> select(Scalar<bool> condition, Scalar<T> a, std::type_identity_t<T> b) {
  return select(condition, a, Scalar<T>(b));
}

template <class T>
Scalar<T> select(Scalar<bool> condition, std::type_identity_t<T> a, Scalar<T> b) {
  return select(condition, Scalar<T>(a), b);
}

template <class Slow, class T>
Scalar<T> rarely(Scalar<bool> condition, Slow slow, Scalar<T> fast) {
  return condition.value() ? slow() : fast;
}

template <class Slow, class T>
Scalar<T> rarely_by_lane(Scalar<bool> condition, Slow slow, Scalar<T> x, Scalar<T> y, Scalar<T> fast) {
  return condition.value() ? slow(x, y) : fast;
}

template <class T, std::size_t kRows, std::size_t kColumns, class Step>
auto iterate(uint32_t count, std::array<std::array<Scalar<T>, kColumns>, kRows> state, Step step) {
  for (uint32_t i = 0; i < count; ++i) state = step(Scalar<uint32_t>(i), state);
  return state;
}

template <class U, class T>
Scalar<U> convert(Scalar<T> a) {
  return static_cast<U>(a.value());
}

template <class U, class T>
Scalar<U> bitcast(Scalar<T> a) {
  return std::bit_cast<U>(a.value());
}

}  // namespace samebits::math
