#pragma once

#include <memory>

#include "array/array_data.h"
#include "host/tensor.h"

/// Making arrays, and moving their elements between the host and devices.
namespace samebits::array {

/// A row-major array whose elements are not set yet.
Array allocate(std::shared_ptr<const Geometry> geometry, detail::DeviceState* device, bool is_placed = true);

/// The array's data, or a TraceError that says what could not be done with a traced value.
const detail::ArrayData& concrete(const Array& array, const char* purpose);

/// A row-major copy on `device`, made through the host.
Array copy_through_host(const Array& array, detail::DeviceState* device, bool is_placed = true);

host::Tensor to_tensor(const Array& array);
Array from_tensor(const host::Tensor& tensor, detail::DeviceState* device, bool is_placed = true);

}  // namespace samebits::array
