#pragma once

#include <memory>
#include <utility>

#include "samebits/function.h"

namespace samebits::detail {

/// The library's way into the private parts of the public handles.
struct Access {
  static Device device(DeviceState* state) { return Device(state); }
  static DeviceState* state(Device device) { return device.state_; }
  static FunctionState& state(const Function& function) { return *function.state_; }

  static Array array(ArrayData data);  // in array/array_data.h
  static const ArrayData& data(const Array& array) { return *array.data_; }
  static bool is_shared(const Array& array) { return array.data_.use_count() > 1; }

  // For a symbolic number, the plain fields hold its value in the call being traced. Reading them records no
  // guard, so they are for messages and for deriving other such values.
  static std::int64_t integer(const Dim& dim) { return dim.value_; }
  static std::int64_t integer(const Scalar& scalar) { return scalar.integer_; }
  static double real(const Scalar& scalar) { return scalar.real_; }
  static bool is_above_int64(const Scalar& scalar) { return scalar.is_above_int64_; }

  template <class Number>
  static const std::shared_ptr<const TracedNumber>& traced(const Number& number) {
    return number.traced_;
  }
  template <class Number>
  static Number with_traced(Number number, const std::shared_ptr<const TracedNumber>& traced) {
    number.traced_ = traced;
    return number;
  }
};

}  // namespace samebits::detail
