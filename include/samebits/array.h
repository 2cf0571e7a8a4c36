#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "samebits/device.h"
#include "samebits/dtype.h"
#include "samebits/error.h"
#include "samebits/export.h"
#include "samebits/scalar.h"

namespace samebits {

namespace detail {
struct ArrayData;
}

inline constexpr int kMaxRank = 32;

/// An immutable n-dimensional array; copying one copies a handle. Inside `compile` it is a traced value,
/// which has a dtype, a shape and a device but no elements.
class SAMEBITS_API Array {
 public:
  /// Copies row-major elements from the host.
  static Array from_bytes(std::span<const std::byte> bytes, DType dtype, const Shape& shape,
                          std::optional<Device> device = {});

  template <class T>
  static Array from(const std::vector<T>& values, const Shape& shape, std::optional<Device> device = {}) {
    if constexpr (std::same_as<T, bool>) {
      const std::vector<std::uint8_t> unpacked(values.begin(), values.end());
      return from_bytes(std::as_bytes(std::span(unpacked)), DType::Bool, shape, device);
    } else {
      return from_bytes(std::as_bytes(std::span(values)), dtype_of<T>, shape, device);
    }
  }

  /// Uses the caller's memory on `device` without a copy. `data` points at element (0, ..., 0), `strides`
  /// count elements (empty means row-major), and `owner` is held while the memory is in use.
  static Array wrap(void* data, DType dtype, const Shape& shape, std::span<const std::int64_t> strides = {},
                    Device device = {}, std::shared_ptr<void> owner = nullptr, bool read_only = false);

  [[nodiscard]] DType dtype() const;
  [[nodiscard]] const Shape& shape() const;
  /// A negative axis counts from the end.
  [[nodiscard]] const Dim& shape(int axis) const;
  [[nodiscard]] int ndim() const;
  [[nodiscard]] Dim size() const;
  [[nodiscard]] Device device() const;
  [[nodiscard]] bool is_traced() const;

  /// This array on `device`; a copy unless it is there already.
  [[nodiscard]] Array to(Device device) const;

  /// The same elements in fresh, writable, row-major memory. In a trace, only a result is copied.
  [[nodiscard]] Array copy() const;

  // The rest needs elements, and throws TraceError for a traced value.

  /// The address of element (0, ..., 0) on the device. Throws DeviceError where memory has no address.
  [[nodiscard]] void* data() const;
  [[nodiscard]] std::span<const std::int64_t> strides() const;
  /// Whether the elements lie in row-major order with no gaps.
  [[nodiscard]] bool is_contiguous() const;
  [[nodiscard]] bool is_read_only() const;

  /// Waits for the elements and copies them to the host in row-major order.
  void copy_to(std::span<std::byte> destination) const;

  /// As `copy_to`. `T` must match the dtype.
  template <class T>
  [[nodiscard]] std::vector<T> to_vector() const {
    require_elements(dtype_of<T>);
    std::vector<std::conditional_t<std::same_as<T, bool>, std::uint8_t, T>> values(size().value());
    copy_to(std::as_writable_bytes(std::span(values)));
    if constexpr (std::same_as<T, bool>) {
      return {values.begin(), values.end()};
    } else {
      return values;
    }
  }

  /// The value of a one-element array, exactly.
  [[nodiscard]] Scalar item() const;
  explicit operator bool() const { return item().value() != 0; }

 private:
  friend struct detail::Access;
  explicit Array(std::shared_ptr<const detail::ArrayData> data) : data_(std::move(data)) {}
  void require_elements(DType dtype) const;
  std::shared_ptr<const detail::ArrayData> data_;
};

/// A one-dimensional array of these values.
template <class T>
Array asarray(const std::vector<T>& values, std::optional<Device> device = {}) {
  return Array::from(values, {values.size()}, device);
}

template <class T>
Array asarray(std::initializer_list<T> values, std::optional<Device> device = {}) {
  return asarray(std::vector<T>(values), device);
}

/// The elements (abridged if many), dtype and device.
SAMEBITS_API std::string to_string(const Array& array);

/// An array or a plain number: what an elementwise operation or a compiled function takes.
class Operand {
 public:
  Operand(Array array) : value_(std::move(array)) {}
  template <std::convertible_to<Scalar> T>
  Operand(const T& number) : value_(Scalar(number)) {}

  [[nodiscard]] bool is_array() const { return value_.index() == 0; }
  [[nodiscard]] const Array& array() const {
    if (!is_array()) throw TypeError("expected an array, but got a plain number");
    return *std::get_if<Array>(&value_);
  }
  [[nodiscard]] const Scalar& scalar() const {
    if (is_array()) throw TypeError("expected a plain number, but got an array");
    return *std::get_if<Scalar>(&value_);
  }

 private:
  std::variant<Array, Scalar> value_;
};

}  // namespace samebits
