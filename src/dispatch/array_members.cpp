// The members of Array that behave differently in a trace, or run a kernel.
#include <array>
#include <bit>

#include "array/transfer.h"
#include "core/dtypes.h"
#include "core/fail.h"
#include "core/float_mode.h"
#include "dispatch/eager.h"
#include "host/scalar.h"
#include "samebits/array.h"

namespace samebits {

using array::Geometry;
using detail::Access;

Array Array::from_bytes(std::span<const std::byte> bytes, DType dtype, const Shape& shape,
                        std::optional<Device> device) {
  const auto geometry = Geometry::make(dtype, array::extents_of(shape));
  if (bytes.size() != geometry->byte_count()) {
    fail<ShapeError>("a ", dtype, " array of shape ", shape, " takes ", geometry->byte_count(),
                     " bytes, not ", bytes.size());
  }
  // A table made inside a compiled function belongs wherever that function runs.
  const bool is_placed = device || !is_tracing();
  Array array = array::allocate(geometry, Access::state(device ? *device : Device()), is_placed);
  if (!bytes.empty()) array.data_->device->backend().upload(bytes, *array.data_->storage);
  return array;
}

Dim Array::size() const {
  if (!is_traced()) return data_->geometry->count;
  Dim count = 1;
  for (const Dim& extent : shape()) count = count * extent;
  return count;
}

Scalar Array::item() const {
  // Not a float, whose derivative would be lost unnoticed.
  if (is_traced() && !is_float(dtype())) {
    if (const std::optional<Array> value = trace::Trace::value_now(*this)) return value->item();
  }
  if (array::concrete(*this, "branch on or read").geometry->count != 1) {
    fail<ValueError>("only an array of one element is a single value, but this one has shape ", shape());
  }
  std::uint64_t bits = 0;
  copy_to(std::as_writable_bytes(std::span(&bits, 1)).first(item_size(dtype())));
  if (dtype() == DType::Bool) return bits != 0;
  if (is_unsigned_integer(dtype())) return bits;
  if (is_integer(dtype())) return static_cast<std::int64_t>(host::cast(bits, dtype(), DType::Int64));
  const StandardFloatMode mode;
  return std::bit_cast<double>(host::cast(bits, dtype(), DType::Float64));
}

Array Array::to(Device device) const {
  if (is_traced()) return trace::Trace::owner_of(data_->trace).place(*this, device);
  if (device != this->device()) return array::copy_through_host(*this, Access::state(device));
  if (data_->is_placed) return *this;
  detail::ArrayData placed = *data_;
  placed.is_placed = true;
  return Access::array(std::move(placed));
}

Array Array::copy() const {
  if (is_traced()) {
    // Free inside the function; but as a result, it is no longer the argument itself.
    return trace::Trace::owner_of(data_->trace).add(graph::Reshape{}, dtype(), shape(), {this, 1});
  }
  Array result =
      array::allocate(Geometry::make(dtype(), data_->geometry->extents), data_->device, data_->is_placed);
  const auto identity = [](std::span<const Operand> operands) {
    return Function::Results{{operands[0].array()}};
  };
  dispatch::run_eagerly("copy", std::array<Operand, 1>{*this}, identity, {&result, 1});
  return result;
}

}  // namespace samebits
