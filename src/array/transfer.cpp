#include "array/transfer.h"

#include "core/fail.h"
#include "host/tensor.h"

namespace samebits::array {

using detail::Access;

Array allocate(std::shared_ptr<const Geometry> geometry, detail::DeviceState* device, bool is_placed) {
  auto storage = device->backend().allocate(geometry->byte_count());
  return Access::array({.geometry = std::move(geometry),
                        .device = device,
                        .is_placed = is_placed,
                        .storage = std::move(storage)});
}

const detail::ArrayData& concrete(const Array& array, const char* purpose) {
  if (array.is_traced()) {
    fail<TraceError>(
        "cannot ", purpose, " a traced value (", array.dtype(), ", shape ", array.shape(),
        "): it has no elements while a function is being traced. Choose by value with where(), or pass the "
        "value as a plain number");
  }
  return Access::data(array);
}

host::Tensor to_tensor(const Array& array) {
  const Geometry& geometry = *concrete(array, "read").geometry;
  host::Tensor tensor = host::allocate(geometry.dtype, geometry.extents);
  array.copy_to(tensor.bytes);
  return tensor;
}

Array from_tensor(const host::Tensor& tensor, detail::DeviceState* device, bool is_placed) {
  Array array = allocate(Geometry::make(tensor.dtype, tensor.shape), device, is_placed);
  if (!tensor.bytes.empty()) device->backend().upload(tensor.bytes, *Access::data(array).storage);
  return array;
}

Array copy_through_host(const Array& array, detail::DeviceState* device, bool is_placed) {
  const detail::ArrayData& source = concrete(array, "copy");
  const Geometry& geometry = *source.geometry;
  const bool reads_in_place =
      source.device->backend().is_host() && geometry.is_contiguous && geometry.count > 0;
  if (!reads_in_place && !device->backend().is_host())
    return from_tensor(to_tensor(array), device, is_placed);

  Array copy = allocate(Geometry::make(geometry.dtype, geometry.extents), device, is_placed);
  if (reads_in_place) {
    device->backend().upload({source.first(), geometry.byte_count()}, *Access::data(copy).storage);
  } else {
    array.copy_to({Access::data(copy).first(), geometry.byte_count()});
  }
  return copy;
}

}  // namespace samebits::array
