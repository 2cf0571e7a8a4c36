#pragma once

#include <compare>
#include <concepts>
#include <cstdint>
#include <memory>
#include <string>
#include <type_traits>
#include <vector>

#include "samebits/export.h"

namespace samebits {

namespace detail {
struct Access;
struct TracedNumber;
}  // namespace detail

/// A size, an index or an integer argument. Inside `compile` it may be symbolic: arithmetic keeps it so,
/// while a comparison or `value()` records a guard, and a call for which a guard fails is traced again.
class SAMEBITS_API Dim {
 public:
  Dim() = default;
  template <std::integral T>
  Dim(T value) : value_(static_cast<std::int64_t>(value)) {}

  [[nodiscard]] std::int64_t value() const;
  [[nodiscard]] bool is_symbolic() const { return traced_ != nullptr; }
  explicit operator std::int64_t() const { return value(); }

 private:
  friend struct detail::Access;
  std::int64_t value_ = 0;
  std::shared_ptr<const detail::TracedNumber> traced_;
};

SAMEBITS_API Dim operator+(const Dim& a, const Dim& b);
SAMEBITS_API Dim operator-(const Dim& a, const Dim& b);
SAMEBITS_API Dim operator-(const Dim& a);
SAMEBITS_API Dim operator*(const Dim& a, const Dim& b);
/// Division rounds down and the remainder takes the divisor's sign, as in Python.
SAMEBITS_API Dim operator/(const Dim& a, const Dim& b);
SAMEBITS_API Dim operator%(const Dim& a, const Dim& b);
SAMEBITS_API bool operator==(const Dim& a, const Dim& b);
SAMEBITS_API bool operator<(const Dim& a, const Dim& b);
inline bool operator>(const Dim& a, const Dim& b) { return b < a; }
inline bool operator<=(const Dim& a, const Dim& b) { return !(b < a); }
inline bool operator>=(const Dim& a, const Dim& b) { return !(a < b); }

using Shape = std::vector<Dim>;

/// For messages, such as "(2, 3)". Shows the sizes of the call being traced and records no guard.
SAMEBITS_API std::string to_string(const Dim& dim);
SAMEBITS_API std::string to_string(const Shape& shape);

/// A plain number. It has no dtype: it is rounded to that of the array it meets. As an argument of a compiled
/// function it is symbolic, like a Dim, so its value can change from call to call without a recompile.
class SAMEBITS_API Scalar {
 public:
  enum class Kind : std::uint8_t { Bool, Integer, Real };

  template <std::integral T>
  Scalar(T value)
      : kind_(std::is_same_v<T, bool> ? Kind::Bool : Kind::Integer),
        is_above_int64_(std::is_unsigned_v<T> && static_cast<std::int64_t>(value) < 0),
        integer_(static_cast<std::int64_t>(value)) {}
  template <std::floating_point T>
  Scalar(T value) : kind_(Kind::Real), real_(static_cast<double>(value)) {}
  Scalar(const Dim& dim);

  [[nodiscard]] Kind kind() const { return kind_; }
  [[nodiscard]] bool is_symbolic() const { return traced_ != nullptr; }
  /// The nearest double. Records a guard if symbolic.
  [[nodiscard]] double value() const;
  /// The integer, still symbolic. Throws TypeError for a real, ValueError above int64.
  [[nodiscard]] Dim to_dim() const;

 private:
  friend struct detail::Access;
  Kind kind_;
  bool is_above_int64_ = false;  // `integer_` then holds the bits of a uint64
  std::int64_t integer_ = 0;
  double real_ = 0;
  std::shared_ptr<const detail::TracedNumber> traced_;
};

// Arithmetic on the host, as Python does it: exact on integers, in double otherwise and for `/` and `pow`.
SAMEBITS_API Scalar operator+(const Scalar& a, const Scalar& b);
SAMEBITS_API Scalar operator-(const Scalar& a, const Scalar& b);
SAMEBITS_API Scalar operator-(const Scalar& a);
SAMEBITS_API Scalar operator*(const Scalar& a, const Scalar& b);
SAMEBITS_API Scalar operator/(const Scalar& a, const Scalar& b);
/// The host's `std::pow`, so that a traced scalar gives what a plain one does.
SAMEBITS_API Scalar scalar_pow(const Scalar& a, const Scalar& b);
SAMEBITS_API bool operator==(const Scalar& a, const Scalar& b);
SAMEBITS_API bool operator<(const Scalar& a, const Scalar& b);
SAMEBITS_API bool operator<=(const Scalar& a, const Scalar& b);
inline bool operator>(const Scalar& a, const Scalar& b) { return b < a; }
inline bool operator>=(const Scalar& a, const Scalar& b) { return b <= a; }

SAMEBITS_API std::string to_string(const Scalar& scalar);

}  // namespace samebits
