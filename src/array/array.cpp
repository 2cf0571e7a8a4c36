#include "samebits/array.h"

#include <cstring>

#include "array/array_data.h"
#include "array/donation.h"
#include "array/transfer.h"
#include "core/dtypes.h"
#include "core/integers.h"
#include "host/tensor.h"
#include "samebits/detail/binding.h"

namespace samebits {

using array::concrete;
using array::Geometry;
using detail::Access;

Array Array::wrap(void* data, DType dtype, const Shape& shape, std::span<const std::int64_t> strides,
                  Device device, std::shared_ptr<void> owner, bool read_only) {
  auto geometry = Geometry::make(dtype, array::extents_of(shape), {strides.begin(), strides.end()});
  detail::DeviceState* state = Access::state(device);
  if (geometry->count == 0) return array::allocate(std::move(geometry), state);
  if (data == nullptr) fail<ValueError>("an array of shape ", shape, " cannot be at a null address");

  const auto item = static_cast<std::int64_t>(item_size(dtype));
  std::int64_t offset = -geometry->lowest;
  if (!state->backend().is_host()) {
    // A GPU's storage starts where its widest access may.
    constexpr std::uintptr_t kAlignment = 16;
    const auto address = reinterpret_cast<std::uintptr_t>(data);
    if (address % item != 0)
      fail<ValueError>(dtype, " elements on a GPU must be aligned to ", item, " bytes");
    offset += static_cast<std::int64_t>((address - offset * item) % kAlignment) / item;
  }
  const std::int64_t size = checked_multiply(checked_add(offset, geometry->highest) + 1, item);
  return Access::array({
      .geometry = std::move(geometry),
      .device = state,
      .storage =
          state->backend().adopt(static_cast<std::byte*>(data) - offset * item, size, std::move(owner)),
      .offset = offset,
      .is_read_only = read_only,
  });
}

DType Array::dtype() const { return data_->geometry->dtype; }
const Shape& Array::shape() const { return data_->geometry->shape; }
int Array::ndim() const { return static_cast<int>(shape().size()); }
Device Array::device() const { return Access::device(data_->device); }
bool Array::is_traced() const { return data_->trace != 0; }

const Dim& Array::shape(int axis) const {
  if (axis < -ndim() || axis >= ndim())
    fail<AxisError>("axis ", axis, " is out of range for shape ", shape());
  return shape()[axis < 0 ? axis + ndim() : axis];
}

void* Array::data() const {
  const detail::ArrayData& data = concrete(*this, "take the address of");
  if (data.storage->address == nullptr && data.geometry->count > 0) {
    fail<DeviceError>("memory on '", data.device->name(), "' has no address; copy the array to the host");
  }
  return data.first();
}

std::span<const std::int64_t> Array::strides() const {
  return concrete(*this, "read the strides of").geometry->strides;
}

bool Array::is_contiguous() const { return concrete(*this, "read the layout of").geometry->is_contiguous; }
bool Array::is_read_only() const { return data_->is_read_only; }

void Array::copy_to(std::span<std::byte> destination) const {
  const detail::ArrayData& data = concrete(*this, "read");
  const Geometry& geometry = *data.geometry;
  if (destination.size() != geometry.byte_count()) {
    fail<ValueError>("the array takes ", geometry.byte_count(), " bytes, but the destination has ",
                     destination.size());
  }
  device::Backend& backend = data.device->backend();
  const std::size_t item = item_size(geometry.dtype);
  if (geometry.count == 0) return backend.synchronize();
  if (geometry.is_contiguous) return backend.download(*data.storage, data.offset * item, destination);

  std::vector<std::byte> span;
  if (!backend.is_host()) {
    span = host::allocate(geometry.dtype, std::array{geometry.highest - geometry.lowest + 1}).bytes;
    backend.download(*data.storage, (data.offset + geometry.lowest) * item, span);
  }
  const std::byte* first = backend.is_host() ? data.first() : &span[-geometry.lowest * item];
  const auto tensor = host::gather_strided(first, geometry.dtype, geometry.extents, geometry.strides);
  std::memcpy(destination.data(), tensor.bytes.data(), destination.size());
}

bool detail::is_same_array(const Array& a, const Array& b) { return &Access::data(a) == &Access::data(b); }

bool detail::is_overwritten(const Array& array) { return array::is_overwritten(Access::data(array)); }

void Array::require_elements(DType dtype) const {
  concrete(*this, "read");
  if (dtype != this->dtype())
    fail<TypeError>("cannot read ", this->dtype(), " elements as ", dtype, "; use astype");
}

}  // namespace samebits
