#include "samebits/dlpack.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "core/dtypes.h"
#include "core/fail.h"
#include "interop/dlpack_abi.h"

namespace samebits {
namespace {

using dlpack::LegacyTensor;
using dlpack::TypeCode;
using dlpack::VersionedTensor;

TypeCode type_code(DType dtype) {
  switch (dtype) {
    case DType::Bool: return TypeCode::Bool;
    case DType::BFloat16: return TypeCode::BFloat;
    case DType::Float8E4M3FN: return TypeCode::Float8E4M3FN;
    case DType::Float8E5M2: return TypeCode::Float8E5M2;
    default:
      return is_float(dtype) ? TypeCode::Float : is_signed_integer(dtype) ? TypeCode::Int : TypeCode::UInt;
  }
}

dlpack::DataType data_type(DType dtype) {
  return {type_code(dtype), static_cast<std::uint8_t>(bit_width(dtype)), 1};
}

DType dtype_from(dlpack::DataType type) {
  const auto* found = std::ranges::find(kAllDTypes, type, data_type);
  if (found == kAllDTypes.end()) {
    fail<TypeError>("samebits has no dtype for DLPack's type code ", static_cast<int>(type.code), " with ",
                    int{type.bits}, " bits and ", type.lanes, " lanes");
  }
  return *found;
}

Array view(const dlpack::Tensor& tensor, std::shared_ptr<void> owner, bool read_only) {
  if (tensor.ndim < 0 || tensor.ndim > kMaxRank) {
    fail<ValueError>("a DLPack tensor has rank ", tensor.ndim, ", but the limit is ", kMaxRank);
  }
  if (tensor.ndim > 0 && tensor.shape == nullptr) fail<ValueError>("a DLPack tensor has no shape");
  const std::span<const std::int64_t> strides(tensor.strides, tensor.strides != nullptr ? tensor.ndim : 0);
  void* first = tensor.data != nullptr ? static_cast<std::byte*>(tensor.data) + tensor.byte_offset : nullptr;
  return Array::wrap(first, dtype_from(tensor.dtype), Shape(tensor.shape, tensor.shape + tensor.ndim),
                     strides, to_device(tensor.device), std::move(owner), read_only);
}

template <class Layout, class Opaque>
const Layout& open(const Opaque* tensor) {
  if (tensor == nullptr) fail<ValueError>("a DLPack tensor is null");
  return *reinterpret_cast<const Layout*>(tensor);
}

template <class Opaque>
Array take_over(Opaque* tensor) {
  return view_dlpack(tensor, std::shared_ptr<Opaque>(tensor, [](Opaque* done) { delete_dlpack(done); }));
}

template <class Layout>
void run_deleter(void* tensor) {
  auto* managed = static_cast<Layout*>(tensor);
  if (managed != nullptr && managed->deleter != nullptr) managed->deleter(managed);
}

template <class Layout>
Layout* share(const Array& array) {
  struct Manager {
    Layout managed{};
    Array array;
    std::vector<std::int64_t> shape{};
    std::vector<std::int64_t> strides{};
  };
  auto manager = std::make_unique<Manager>(Manager{.array = array});
  manager->strides.assign(array.strides().begin(), array.strides().end());
  for (const Dim& size : array.shape()) manager->shape.push_back(size.value());
  manager->managed.tensor = {.data = array.data(),
                             .device = dlpack_device(array.device()),
                             .ndim = array.ndim(),
                             .dtype = data_type(array.dtype()),
                             .shape = manager->shape.data(),
                             .strides = manager->strides.data(),
                             .byte_offset = 0};
  manager->managed.manager = manager.get();
  manager->managed.deleter = [](Layout* managed) { delete static_cast<Manager*>(managed->manager); };
  return &manager.release()->managed;
}

}  // namespace

Array from_dlpack(DLManagedTensorVersioned* tensor) { return take_over(tensor); }
Array from_dlpack(DLManagedTensor* tensor) { return take_over(tensor); }

Array view_dlpack(const DLManagedTensorVersioned* tensor, std::shared_ptr<void> owner) {
  const auto& managed = open<VersionedTensor>(tensor);
  if (managed.major != 1)
    fail<ValueError>("samebits reads DLPack 1, but got a tensor of version ", managed.major);
  return view(managed.tensor, std::move(owner), (managed.flags & VersionedTensor::kReadOnly) != 0);
}

Array view_dlpack(const DLManagedTensor* tensor, std::shared_ptr<void> owner) {
  return view(open<LegacyTensor>(tensor).tensor, std::move(owner), true);
}

DLManagedTensorVersioned* to_dlpack(const Array& array) {
  auto* managed = share<VersionedTensor>(array);
  managed->flags = array.is_read_only() ? VersionedTensor::kReadOnly : 0;
  return reinterpret_cast<DLManagedTensorVersioned*>(managed);
}

DLManagedTensor* to_legacy_dlpack(const Array& array) {
  return reinterpret_cast<DLManagedTensor*>(share<LegacyTensor>(array));
}

void mark_as_copied(DLManagedTensorVersioned* tensor) {
  if (tensor == nullptr) fail<ValueError>("a DLPack tensor is null");
  reinterpret_cast<VersionedTensor*>(tensor)->flags |= VersionedTensor::kIsCopied;
}

void delete_dlpack(DLManagedTensorVersioned* tensor) { run_deleter<VersionedTensor>(tensor); }
void delete_dlpack(DLManagedTensor* tensor) { run_deleter<LegacyTensor>(tensor); }

DLPackDevice dlpack_device(Device device) {
  const std::string& name = device.name();
  const std::size_t colon = name.find(':');
  const int id = colon == std::string::npos ? 0 : std::stoi(name.substr(colon + 1));
  if (name.starts_with("cuda")) return {DLPackDevice::kCuda, id};
  if (name.starts_with("hip")) return {DLPackDevice::kRocm, id};
  if (name.starts_with("metal")) return {DLPackDevice::kMetal, id};
  if (name.starts_with("webgpu")) return {DLPackDevice::kWebGpu, id};
  return {};
}

Device to_device(DLPackDevice device) {
  switch (device.type) {
    case DLPackDevice::kCpu:
    case DLPackDevice::kCudaHost:
    case DLPackDevice::kRocmHost: return {};
    case DLPackDevice::kCuda:
    case DLPackDevice::kCudaManaged: return cat("cuda:", device.id);
    case DLPackDevice::kRocm: return cat("hip:", device.id);
    default: fail<DeviceError>("samebits cannot share the memory of DLPack's device type ", device.type);
  }
}

}  // namespace samebits
